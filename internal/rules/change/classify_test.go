package change_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pinion/internal/platform/mask"
	"pinion/internal/rules/change"
	"pinion/internal/testbed/tofuroot"
)

// data declares a terraform_data.
func data(name string, lines ...string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n%s\n}\n", name, strings.Join(lines, "\n"))
}

func moved(name string) string {
	return fmt.Sprintf("moved {\n from = terraform_data.old_%s\n to = terraform_data.%[1]s\n}\n", name)
}

func imported(name string) string {
	return fmt.Sprintf("import {\n id = %q\n to = terraform_data.%[1]s\n}\n", name)
}

func applied(t *testing.T, configuration string) tofuroot.Root {
	t.Helper()
	t.Parallel()
	r := tofuroot.Root{T: t, Dir: t.TempDir()}
	r.Write("main.tf", configuration)
	r.Tofu(0, "apply", "-auto-approve")
	return r
}

func plan(r tofuroot.Root, configuration string) []byte {
	r.T.Helper()
	r.Write("main.tf", configuration)
	r.Tofu(0, "plan", "-out=saved")
	return r.Tofu(0, "show", "-json", "saved")
}

func classified(t testing.TB, shown []byte) (change.Plan, map[string]change.Forecast) {
	t.Helper()
	raw, err := change.Parse(shown)
	must(t, err)
	var secrets mask.Set
	plan, err := change.Classify(raw, &secrets)
	must(t, err)
	return plan, change.Forecasts(raw, &secrets)
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

const createFirst = "lifecycle { create_before_destroy = true }"

func TestEveryVerbAndCombination(t *testing.T) {
	r := applied(t, data("same")+data("update")+data("replace")+data("create_first")+data("destroy")+data("forget")+
		data("old_move")+data("old_move_update")+data("old_move_replace")+data("old_move_destroy"))
	plan, _ := classified(t, plan(r, data("same")+data("create")+data("update", "input = 1")+
		data("replace", "triggers_replace = 1")+data("create_first", "triggers_replace = 1", createFirst)+
		"removed {\n from = terraform_data.forget\n lifecycle { destroy = false }\n}\n"+
		moved("move")+data("move")+moved("move_update")+data("move_update", "input = 1")+
		moved("move_replace")+data("move_replace", "triggers_replace = 1")+moved("move_destroy")+
		imported("import")+data("import")+imported("import_update")+data("import_update", "input = 1")+
		imported("import_replace")+data("import_replace", "triggers_replace = 1")+
		"data \"terraform_remote_state\" \"read\" {\n backend = \"local\"\n config = { path = terraform_data.create.id }\n}\n"))

	var lines []string
	for _, c := range plan.Changes {
		line := fmt.Sprintln(c.Address, c.Verbs, c.PreviousAddress, c.ReplaceOrder, map[bool]string{true: "forget"}[c.Forget])
		lines = append(lines, strings.Join(strings.Fields(strings.ReplaceAll(line, "terraform_data.", "")), " "))
	}
	same(t, lines, []string{
		"create [Create]",
		"create_first [Replace] create-then-destroy",
		"destroy [Destroy]",
		"forget [] forget",
		"import [Import]",
		"import_replace [Import Replace] destroy-then-create",
		"import_update [Import Update]",
		"move [Move] old_move",
		"move_destroy [Move Destroy] old_move_destroy",
		"move_replace [Move Replace] old_move_replace destroy-then-create",
		"move_update [Move Update] old_move_update",
		"replace [Replace] destroy-then-create",
		"update [Update]",
	})
	same(t, strings.ReplaceAll(fmt.Sprint(plan.Destructive), "terraform_data.", ""),
		"[Replace create_first Destroy destroy Forget forget Replace import_replace Destroy move_destroy Replace move_replace Replace replace]")
	same(t, len(plan.Addresses(change.Change.Destructive)), len(plan.Destructive))
	same(t, plan.Tally(), "3 Import, 1 Create, 3 Update, 4 Move, 4 Replace, 2 Destroy, 1 to forget")
}

func TestAttributes(t *testing.T) {
	r := applied(t, data("a", `triggers_replace = {kept = 1, list = [1, 2], "a b" = "<", gone = true, big = 9007199254740992}`))
	plan, _ := classified(t, plan(r, data("a", `triggers_replace = {kept = 1, list = [1, 3], "a b" = [], big = 9007199254740993}`)))
	got := plan.Changes[0].Attributes
	same(t, []string{got[0].Path, got[0].After}, []string{"id", "(known after apply)"})
	same(t, got[1:], []change.Attribute{
		{Path: `triggers_replace["a b"]`, Before: `"<"`, After: "[]", ForcesReplacement: true},
		{Path: "triggers_replace.big", Before: "9007199254740992", After: "9007199254740993", ForcesReplacement: true},
		{Path: "triggers_replace.gone", Before: "true", ForcesReplacement: true},
		{Path: "triggers_replace.list[1]", Before: "2", After: "3", ForcesReplacement: true},
	})
}

func output(name, value string) string { return fmt.Sprintf("output %q { value = %s }\n", name, value) }

func TestOnlyOutputsChange(t *testing.T) {
	before := data("a") + output("kept", "1") + output("edited", `"old"`) + output("gone", "1")
	r := applied(t, before)
	clean, _ := classified(t, plan(r, before))
	same(t, []any{clean.Empty(), clean.Refreshed, clean.Tally()}, []any{true, false, "no changes"})

	plan, forecasts := classified(t, plan(r, data("a")+output("kept", "1")+output("edited", `"new"`)+output("later", "[timestamp()]")))
	same(t, []any{plan.Empty(), plan.Changes, plan.Tally()}, []any{false, []change.Change{}, "3 outputs"})
	same(t, plan.Outputs, []change.Output{{Name: "edited", Before: `"old"`, After: `"new"`}, {Name: "gone", Before: "1"}, {Name: "later", After: "(known after apply)"}})
	same(t, forecasts, map[string]change.Forecast{
		"kept": {Value: []byte("1")}, "edited": {Changed: true, Value: []byte(`"new"`)}, "later": {Changed: true},
		"gone": {Changed: true, Value: []byte("null")},
	})
}

func TestADeposedObjectIsAnOperationOfItsOwn(t *testing.T) {
	r := applied(t, data("a", createFirst))
	replacement := data("a", createFirst, "triggers_replace = 1", `provisioner "local-exec" { command = "exit 1" }`)
	first, _ := classified(t, plan(r, replacement))
	again, _ := classified(t, plan(r, replacement))
	same(t, again.Outline(), first.Outline())
	r.Tofu(1, "apply", "saved")

	second, _ := classified(t, plan(r, replacement))
	same(t, fmt.Sprint(second.Destructive), "[Replace terraform_data.a Destroy terraform_data.a (deposed "+second.Destructive[1].Object.Deposed+")]")
	original, tainted, deposed := first.Destructive[0].Object, second.Destructive[0].Object, second.Destructive[1].Object
	if tainted.Identity == original.Identity || deposed.Identity != original.Identity || deposed.Deposed == "" || second.Outline() == first.Outline() {
		t.Errorf("the original is %v, its successor %v, and the deposed one %v", original, tainted, deposed)
	}
}

func TestARotatedSecretNeverShows(t *testing.T) {
	configuration := func(secret, unmarked string) string {
		return fmt.Sprintf("variable \"secret\" {\n default = %q\n sensitive = true\n}\n", secret) +
			data("direct", "input = var.secret") + data("nested", `input = {list = [var.secret], name = "public"}`) +
			data("copy", "input = terraform_data.direct.output") + data("encoded", "input = base64encode(nonsensitive(var.secret))") +
			data("newly_marked", "input = "+unmarked) + output("unmarked", `"is ${nonsensitive(var.secret)}"`) +
			"output \"marked\" {\n value = upper(var.secret)\n sensitive = true\n}\n"
	}
	r := applied(t, configuration(`old"hunter<1`, `"hunter-once-plain"`))
	plan, forecasts := classified(t, plan(r, configuration(`new"hunter<2`, "var.secret")+data("created", `input = {list = [var.secret], name = "public"}`)))
	shown, err := json.Marshal([]any{plan, forecasts})
	must(t, err)
	for _, secret := range []string{"hunter", "HUNTER", "b2xkImh1", "bmV3Imh1"} {
		if strings.Contains(string(shown), secret) {
			t.Errorf("%s is in %s", secret, shown)
		}
	}
	same(t, plan.Tally(), "1 Create, 5 Update, 2 outputs")
	same(t, plan.Changes[1].Attributes[1:3], []change.Attribute{{Path: "input.list[0]", After: mask.Placeholder}, {Path: "input.name", After: `"public"`}})
}

func TestAHugeAttributeLeavesTheDestroyVisible(t *testing.T) {
	r := applied(t, data("z"))
	r.Write("big", strings.Repeat("0123456789", 300_000))
	plan, _ := classified(t, plan(r, data("a", `input = file("big")`)))
	shown, err := json.Marshal(plan)
	must(t, err)
	if len(shown) > 70<<10 || !strings.Contains(string(shown), "… (3000002 bytes, digest ") {
		t.Errorf("the plan takes %d bytes", len(shown))
	}
	same(t, change.Foremost(plan.Changes, 1)[0].Verbs, []change.Verb{change.Destroy})
}

func TestForemostKeepsTheOrder(t *testing.T) {
	changes := []change.Change{{Address: "a"}, {Address: "b", Forget: true}, {Address: "c"}, {Address: "d", Verbs: []change.Verb{change.Replace}}}
	for limit, want := range []string{"[]", "[b]", "[b d]", "[a b d]", "[a b c d]", "[a b c d]"} {
		same(t, fmt.Sprint(change.Plan{Changes: change.Foremost(changes, limit)}.Addresses(func(change.Change) bool { return true })), want)
	}
}

func TestWhatIsNotKnownIsRefused(t *testing.T) {
	r := applied(t, data("a")+output("o", "1"))
	shown := string(plan(r, output("o", "2")))
	edited := func(old, replacement string) []byte { return []byte(strings.ReplaceAll(shown, old, replacement)) }
	judge := func(text []byte) error {
		raw, err := change.Parse(text)
		if err == nil {
			_, err = change.Classify(raw, &mask.Set{})
		}
		return err
	}
	for name, text := range map[string][]byte{
		"an action":       edited(`["delete"]`, `["archive"]`),
		"a pair":          edited(`["delete"]`, `["update","delete"]`),
		"no action":       edited(`["delete"]`, `[]`),
		"a format":        edited(`"format_version":"1.`, `"format_version":"2.`),
		"an empty entry":  edited(`"resource_changes":[`, `"resource_changes":[null,`),
		"an empty output": edited(`"output_changes":{`, `"output_changes":{"x":null,`),
	} {
		if err := judge(text); !errors.Is(err, change.ErrUnsupported) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for want, text := range map[string][]byte{
		"this JSON is not a plan":                                   r.Tofu(0, "show", "-json"),
		"this JSON holds no plan":                                   []byte(`{"format_version": "1.0"}`),
		"this is not a plan's JSON":                                 []byte(shown[:len(shown)/2]),
		"this is a saved plan":                                      []byte("PK\x03\x04"),
		"this plan is incomplete, since planning ended in an error": edited(`"errored":false`, `"errored":true`),
	} {
		if err := judge(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}

	// OpenTofu 1.12 forgets an object in place of a Replace's destroy.
	plan, _ := classified(t, edited(`["delete"]`, `["forget","create"]`))
	same(t, []any{fmt.Sprint(plan.Destructive), plan.Changes[0].Verbs}, []any{"[Forget terraform_data.a]", []change.Verb{change.Create}})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
