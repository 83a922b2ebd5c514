package fingerprint_test

import (
	"errors"
	"io/fs"
	"slices"
	"testing"

	"pinion/internal/rules/fingerprint"
	"pinion/internal/rules/registry"
	"pinion/internal/testbed/treetest"
)

type files = treetest.Files

const (
	mainFile   = "targets/app/main.tf"
	ownFile    = "targets/app/target.yaml"
	permission = "change: c\ntarget: app\nreason: Gone.\ndestroy: [a.b, a.c]\n"
)

var base = files{
	"pinion.yaml": "project: shop", "README.md": "", mainFile: "", "targets/other/main.tf": "",
	"data/x": "", "spare/x": "",
}

func try(t *testing.T, f files) (fingerprint.Coverage, error) {
	t.Helper()
	r, err := registry.Read(f, "")
	if err != nil {
		return fingerprint.Coverage{}, err
	}
	app, _ := r.Target("app")
	return fingerprint.NewTaker(f).Take(app)
}

func take(t *testing.T, f files) fingerprint.Coverage {
	t.Helper()
	c, err := try(t, f)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// covers reports whether editing or adding the file changes the fingerprint.
func covers(t *testing.T, f files, name string) bool {
	t.Helper()
	before, after := take(t, f), take(t, f.With(files{name: f[name] + "\n"}))
	if before.Equal(after.Fingerprint) != (before.Sum() == after.Sum()) {
		t.Errorf("%s: Equal and Sum disagree", name)
	}
	return !before.Equal(after.Fingerprint)
}

func local(expression string) files { return files{mainFile: "locals {\n a = " + expression + "\n}"} }

func module(source string) string { return `module "m" { source = "` + source + `" }` + "\n" }

func TestCoversWhatIsReadAndNothingElse(t *testing.T) {
	elsewhere := files{ownFile: "root: alias", "alias": treetest.Link("roots/deep/app"), "roots/deep/app/main.tf": ""}
	for name, c := range map[string]struct {
		files files
		read  string
	}{
		"the root":             {nil, "targets/app/any/file"},
		"nested modules":       {files{mainFile: module("../../m/a"), "m/a/a.tf": module("../b"), "m/b/b.tofu": module("../a")}, "m/b/b.tofu"},
		"a module in JSON":     {files{"targets/app/x.tofu.json": `{"module": {"m": {"source": "../../m"}}}`, "m/m.tf": `locals { a = file("${path.module}/../data/x") }`}, "data/x"},
		"a missing module":     {files{mainFile: module("../../m")}, "m/main.tf"},
		"a linked module":      {files{mainFile: module("./m"), "targets/app/m": treetest.Link("../../m/a"), "m/a/a.tf": module("../b"), "m/b/b.tf": ""}, "m/b/b.tf"},
		"main.tofu alone":      {files{mainFile: module("../../spare"), "targets/app/main.tofu": module("../../data")}, "data/x"},
		"file":                 {local(`file("../../data/x")`), "data/x"},
		"a file in JSON":       {files{"targets/app/x.tf.json": `{"locals": {"a": "${filesha256(\"../../data/x\")}"}}`}, "data/x"},
		"fileexists":           {local(`fileexists("${path.root}/../../data/new")`), "data/new"},
		"fileset":              {local(`fileset(path.module, "../../data/**/*.sql")`), "data/deep/new.sql"},
		"through locals":       {local("core::filebase64(local.b)\n b = format(\"%s/x\", local.c)\n c = join(\"/\", [path.cwd, \"../../data\"])"), "data/x"},
		"abspath":              {local(`file("${abspath(path.module)}/../../data/x")`), "data/x"},
		"a template's file":    {local(`templatefile("../../t", {})`).With(files{"t": `${file("../../data/x")}${templatefile("../../t", {})}`}), "data/x"},
		"templatestring":       {local(`templatestring(file("t"), {})`).With(files{"targets/app/t": `${file("../../data/x")}`}), "data/x"},
		"a command":            {local(`"sh ${path.module}/../../data/x --id=${var.id}"`), "data/x"},
		"a varying name":       {local(`"../../data/${var.name}.zip"`), "data/new.zip"},
		"a quoted path":        {local(`"sh '../../my data/x' now"`), "my data/x"},
		"a link":               {files{"targets/app/l": treetest.Link("../../hop"), "hop": treetest.Link("data")}, "data/x"},
		"a dangling link":      {files{"targets/app/l": treetest.Link("../../data/new")}, "data/new"},
		"links in a circle":    {files{"targets/app/l": treetest.Link("../../data"), "data/back": treetest.Link("../targets/app"), "data/l": treetest.Link("l")}, "data/x"},
		"a submodule":          {files{mainFile: module("../../vendor/m"), "vendor": treetest.Submodule("1")}, "vendor"},
		"tfvars":               {files{"targets/app/a.auto.tfvars": `dir = "../../my data"`}, "my data/x"},
		"var_files":            {files{ownFile: "var_files: data/x"}, "data/x"},
		"a path in var_files":  {files{ownFile: "var_files: v", "v": `a = "../../data/*"`}, "data/x"},
		"a path in variables":  {files{ownFile: "variables: {a: [../../R&D data/x]}"}, "R&D data/x"},
		"from a linked root":   {elsewhere.With(files{"roots/deep/app/main.tf": module("../m")}), "roots/deep/m/m.tf"},
		"a linked root's path": {elsewhere.With(files{ownFile: "root: alias\nvariables: {a: ../x}"}), "roots/deep/x"},
		"a check":              {files{ownFile: "verify: {command: [sh, -c, sh data/x .]}"}, "data/x"},
		"a playbook's file":    {files{ownFile: "playbooks: site.yml", "site.yml": "- {hosts: all, tasks: [{copy: {src: data/x, dest: /x}}]}"}, "data/x"},
	} {
		t.Run(name, func(t *testing.T) {
			f := base.With(c.files)
			if !covers(t, f, c.read) {
				t.Errorf("%s is not among %v", c.read, take(t, f).Needs)
			}
			for _, unread := range []string{"README.md", "pinion.yaml", "spare/x", "targets/other/main.tf"} {
				if covers(t, f, unread) {
					t.Errorf("%s is covered: %+v", unread, take(t, f))
				}
			}
		})
	}
}

func TestWhatCannotBeResolvedSelectsMore(t *testing.T) {
	for want, extra := range map[string]files{
		mainFile + ":2": local("file(var.name)"),
		mainFile + ":1": {mainFile: "locals {"},
		"":              {"targets/app/top": treetest.Link("../.."), "self": treetest.Link(".")},
	} {
		f := base.With(extra)
		if got := take(t, f).Unresolved; got != want || !covers(t, f, "spare/x") || !covers(t, f, "new") || covers(t, f, "permissions/README.md") {
			t.Errorf("%q: got %+v", want, take(t, f))
		}
	}
}

func TestALinkOutOfTheRepositoryIsNamed(t *testing.T) {
	got := take(t, base.With(files{"targets/app/out": treetest.Link("/etc"), "spare/out": treetest.Link("/etc")}))
	if !slices.Equal(got.Escapes, []string{"targets/app/out"}) {
		t.Errorf("got %q", got.Escapes)
	}
}

func TestAFailureToReadIsAnError(t *testing.T) {
	if _, err := try(t, base.With(files{ownFile: "var_files: v", "v": treetest.Unreadable})); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
}

func TestPermissionsCountByTheirGrants(t *testing.T) {
	for _, root := range []files{nil, local("file(var.name)")} {
		bare := base.With(root)
		none, granted := take(t, bare), take(t, bare.With(files{"permissions/a.yaml": permission}))
		moved := take(t, bare.With(files{
			"permissions/2027/b.yml": "# Moved.\r\n{destroy: ['a.c', \"a.b\"], reason: Reworded., target: app, change: c}",
			"permissions/other.yaml": "{change: d, target: other, reason: r, destroy: [a.b]}",
		}))
		if !moved.Equal(granted.Fingerprint) || moved.Sum() != granted.Sum() {
			t.Errorf("%s", moved.Explain(granted.Fingerprint, nil, nil))
		}
		if none.Equal(granted.Fingerprint) || !granted.BringsChange(none.Fingerprint) || none.BringsChange(granted.Fingerprint) {
			t.Error("a new grant brings a change, and a deleted one only differs")
		}
	}
}

func TestExplain(t *testing.T) {
	then := base.With(files{mainFile: module("../../data")})
	for want, edit := range map[string]files{
		"data/x changed": {"data/x": "new"},
		"data/a, data/b, data/c and 1 more changed": {"data/a": "", "data/b": "", "data/c": "", "data/d": ""},
		mainFile + " changed":                       {mainFile: ""},
		ownFile + " changed":                        {ownFile: "retire: true"},
		"its declaration changed":                   {"pinion.yaml": "project: shop\nencryption: {key: a#b}"},
		"data/x and its permissions changed":        {"data/x": "new", "permissions/a.yaml": permission},
		"data/x changed, as did its declaration and its permissions": {
			"data/x": "new", "pinion.yaml": "project: shop\nencryption: {key: a#b}", "permissions/a.yaml": permission,
		},
	} {
		now := then.With(edit)
		if got := take(t, now).Explain(take(t, then).Fingerprint, now, then); got != want || !take(t, now).BringsChange(take(t, then).Fingerprint) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := take(t, then.With(files{"data/x": "new"})).Explain(take(t, then).Fingerprint, nil, nil); got != "data changed" {
		t.Errorf("without trees: got %q", got)
	}
}
