package registry_test

import (
	"strings"
	"testing"
)

func permission(change, name, environment, rest string) string {
	return "change: " + change + "\ntarget: " + name + "\nenvironment: " + environment + "\nreason: Gone.\n" + rest
}

func TestGrantsReachOnlyTheirTargetAndEnvironment(t *testing.T) {
	keyID := "AKIA" + strings.Repeat("A", 16)
	r := read(t, withRows("namespace: network, "+placed, "namespace: app, "+placed).With(files{
		"topology/dev/resource-matrix.yaml": matrix(), "permissions/README.md": "[",
		"permissions/z.yaml":     permission("a", "app", "prod", "replace: [x.y]\ndestroy: [x.y, x.y]"),
		"permissions/copy.yaml":  permission("a", "app", "prod", "destroy: [x.y]\nreplace: [x.y]"),
		"permissions/2027/b.yml": permission("b", "app", "prod", `forget: ['x.key["`+keyID+`"]']`),
		"permissions/dev.yaml":   permission("a", "app", "dev", "destroy: [x.dev]"),
		"permissions/typo1.yaml": permission("c", "ap", "prod", "destroy: [x.y]"),
		"permissions/typo2.yaml": permission("c", "app", "prd", "destroy: [x.y]"),
	}))
	sameJSON(t, []any{r.Targets[0].Grants, r.Targets[1].Grants}, `[null, [
		{"change": "a", "action": "destroy", "address": "x.y"}, {"change": "a", "action": "replace", "address": "x.y"},
		{"change": "b", "action": "forget", "address": "x.key[\"`+keyID+`\"]"}]]`)
	const want = "permissions/typo1.yaml:2: There is no Target ap, so the file permits nothing. Set target to a name that starter validate lists, or delete the file.\n" +
		"permissions/typo2.yaml:3: There is no environment prd, so the file permits nothing. Set environment to one that exists, or delete the file."
	if got := r.Warnings.String(); got != want {
		t.Errorf("got the warnings:\n%s", got)
	}
}

func TestAFaultyPermissionFileStopsTheRun(t *testing.T) {
	first := directories.With(files{"permissions/a.yaml": permission("a", "app", "default", "destroy: [x.y]")})
	for text, want := range map[string]string{
		permission("a", "app", "default", "destroy: [x.z]"):    "1: The change a is already used at permissions/a.yaml:1. A change is never reused",
		permission("b", "app", "default", "destroy: ['x.*']"):  `5: "x.*" is not the address of one object. There are no wildcards`,
		permission("b", "app", "default", "destroy: ['x.y]\n"): "5: This is not valid YAML",
		"[x.y]": "1: This must be a mapping.",
		"change: b\ntarget: app\nreason: pg://u:S3cr3t@db is gone\ndestroy: [x.y]": "3: This value looks like a URL with a password.",
	} {
		refused(t, first.With(files{"permissions/b.yaml": text}), "permissions/b.yaml:"+want)
	}
}
