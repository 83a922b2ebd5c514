package markdown_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pinion/internal/app/markdown"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

const page = "https://pinion.example.com/runs/abc.def"

func section(op result.Operation, env target.Environment, targets ...result.Target) forge.Section {
	run := result.Run{Operation: op, Scope: target.Scope{Project: "shop", Environment: env}, Targets: targets}
	run.Conclude()
	return forge.Section{Run: run, Page: page}
}

func report(sections ...forge.Section) forge.Report {
	return forge.Report{Operation: sections[0].Operation, Revision: "4f1c2d9e7ab04f1c2d9e7ab04f1c2d9e7ab04f1c", Verdict: sections[0].Verdict, Sections: sections}
}

// planned is a Target with so many changes, and the tool's text of them.
func planned(name target.Name, outcome result.Outcome, verb change.Verb, n int) result.Target {
	t := result.Target{Target: name, Verdict: result.Verdict{Outcome: outcome}}
	sign := map[change.Verb]string{change.Create: "  +", change.Destroy: "  -", change.Replace: "-/+"}[verb]
	var text strings.Builder
	for i := range n {
		address := fmt.Sprintf("aws_instance.%s[%d]", name, i)
		t.Changes = append(t.Changes, change.Change{Address: change.Address(address), Verbs: []change.Verb{verb}, InText: true})
		fmt.Fprintf(&text, "  # %s will change\n%s resource \"aws_instance\" %q {\n      ~ ami = \"a\" -> \"b\"\n    }\n\n", address, sign, name)
	}
	t.PlanText = text.String()
	return t
}

func withoutGrant(t result.Target) result.Target {
	missing := []change.Operation{{Action: change.Destroying, Address: t.Changes[0].Address}}
	draft := grant.Entries{}.NewDraft(target.ID{Name: t.Target}, false, nil, missing, time.Date(2027, 1, 6, 0, 0, 0, 0, time.UTC))
	t.Permission, t.Verdict = &draft, result.Blocked.For(result.NoGrant, "%s", grant.Entries{}.Explain(nil, missing)).
		Then("If you did not mean this, change the configuration to avoid it. To permit it, merge this as %s:\n%s", draft.Path, draft.Indented())
	return t
}

func awaiting(t result.Target, env target.Environment, approvers ...approval.Approver) result.Target {
	t.Awaiting = &result.Awaited{Digest: digest.Of("plan"), Because: []string{"its Target asks for one"}, Plan: t.Plan().Tally(), Approvers: approvers, Count: 1}
	t.Verdict = gate.AwaitingApproval(target.Scope{Project: "shop", Environment: env}.ID(t.Target), "apply/shop/x", *t.Awaiting)
	return t
}

func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%.6000s", part, text)
		}
	}
}

func wantNone(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.6000s", part, text)
		}
	}
}

func TestAPlan(t *testing.T) {
	db := planned("db", result.Blocked, change.Destroy, 1)
	db.Changes[0].Address = "a.b[\"it's ``` | ⚠️\"]"
	db = withoutGrant(db)
	bucket, web := planned("bucket", result.Blocked, change.Create, 1), planned("web", result.Ready, change.Create, 2)
	bucket.Verdict = gate.PolicyVerdict(policy.Answer{Deny: []string{"No bucket may be public."}})
	bucket.Warnings, web.Warnings = []string{"It loosens an approval."}, []string{"It loosens an approval."}
	for i := range 40 {
		db.Warn(fmt.Sprintf("Argument %d is deprecated.", i))
	}
	s := section(result.Plan, target.DefaultEnvironment, web, bucket, db, result.Target{Target: "later", Verdict: result.Verdict{Outcome: result.Ready}, Deferred: true})
	s.Problems.Add(problem.Place{File: "targets/a.yaml", Line: 7}, "The key is not known.", "Did you mean root?")
	r := report(s)
	r.Notes = []string{"Only someone with write access can ask for a Plan."}

	text := markdown.Comment(r, 65_000)
	wantInOrder(t, text, forge.Marker, "Plan: Blocked", "]("+page+")", "| Import | Create | Update | Move | Replace | Destroy |",
		"| `db` | ⛔ Blocked |  |  |  |  |  | **1** |", "| `web` | ✅ Ready |  | 2 |", "Ready, not planned | ? |",
		"`targets/a.yaml:7`: The key is not known. Did you mean root?", db.Permission.Path, "> No bucket may be public.", "1 destructive change",
		"- `bucket`, `web`: It loosens an approval.", "- and 11 more", "write access", "<details><summary><code>db</code> 1 Destroy</summary>", "\n +   resource")
	wantNone(t, text, "default", "no room")
	if !slices.Contains(read(text).blocks, db.Permission.Content) {
		t.Errorf("no block is exactly the permission file in:\n%s", text)
	}
}

func TestAnApproval(t *testing.T) {
	line := "/pinion approve db " + string(digest.Of("plan")) + "\n"
	for _, c := range []struct {
		approvers []approval.Approver
		byComment bool
		who       string
	}{
		{nil, true, "Anyone may approve it."},
		{[]approval.Approver{{Name: "keyed"}, {Name: "known", Login: "known"}}, true, "It needs 1 of: keyed, known."},
		{[]approval.Approver{{Name: "keyed"}}, false, "It needs 1 of: keyed."},
	} {
		s := section(result.Apply, "prod", awaiting(planned("db", "", change.Create, 1), "prod", c.approvers...))
		s.Verdict = result.Verdict{Outcome: result.Running}
		text := markdown.Comment(report(s), 65_000)
		wantInOrder(t, text, "`prod / db` awaits an approval", c.who, "starter approve --env prod --target db --digest "+string(digest.Of("plan")))
		if slices.Contains(read(text).blocks, line) != c.byComment {
			t.Errorf("with the approvers %v:\n%s", c.approvers, text)
		}
	}
}

func TestAPromotion(t *testing.T) {
	db, web := planned("db", result.Succeeded, change.Replace, 1), planned("web", result.Succeeded, change.Create, 1)
	db.Review, db.Differences = result.Differs, []change.Difference{{Address: "a.b", Seen: "size: 1", Now: "size: 2"}, {Address: "a.c", Now: "Create a.c"}}
	db.Approval, db.ApprovedBy, web.Review = &result.Approval{Approved: true}, []result.Person{{Name: "one", Proven: true}, {Name: "two"}}, result.Matches
	late := section(result.Apply, "test", result.Target{Target: "dns", Verdict: result.Superseded.Because("Main has moved."), SupersededBy: "apply/shop/test/2"})
	replacement := section(result.Apply, "test", planned("dns", result.Succeeded, change.Destroy, 1)).Run
	replacement.Revision = "77aa0c"
	late.Replacement, late.Page, late.Details = &replacement, "", "https://temporal.example.com/x"
	soaking := section(result.Apply, "prod")
	soaking.Verdict = result.Pending.Because("It soaks in staging for 30m.")

	wantInOrder(t, markdown.Comment(report(section(result.Apply, "staging", db, web), late, soaking), 65_000),
		"`staging`: Succeeded", "`test`: Superseded", "](https://temporal.example.com/x)", "`prod`: Pending", "It soaks in staging for 30m.",
		"Not as reviewed", "was reviewed as `size: 1`, and is now `size: 2`", "Create `a.c` was not in the reviewed plan", "dns: Destroy aws_instance.dns[0]",
		"Approved by one and two (unverified).", "`staging / web`: The plan is as it was reviewed.", "Main has moved. The run `apply/shop/test/2` takes over.")
}

func TestAReportWithNoSections(t *testing.T) {
	got := markdown.Comment(forge.Report{Operation: result.Plan, Verdict: result.Blocked.Because("It comes from a fork.").Then("Push it to a branch.")}, 65_000)
	if want := forge.Marker + "\n\n## ⛔ Plan: Blocked\n\nIt comes from a fork.\n\nPush it to a branch.\n\n"; got != want {
		t.Errorf("got %q", got)
	}
}

var (
	listedDestruction = regexp.MustCompile(`(?m)^ - \S+: (Destroy|Replace) `)
	countedOut        = regexp.MustCompile(`no room here for (\d+) more destructive|with (\d+) destructive changes? known`)
)

func TestNoDestructionIsCutSilently(t *testing.T) {
	var crowd, wreck []result.Target
	for i := range 2000 {
		name := target.Name(fmt.Sprint("t", i))
		crowd, wreck = append(crowd, planned(name, result.Ready, change.Create, 3)), append(wreck, withoutGrant(planned(name, "", change.Destroy, 2)))
	}
	for name, c := range map[string]struct {
		r           forge.Report
		destructive int
	}{
		"the last of a crowd": {report(section(result.Plan, "prod", append(crowd, planned("z", result.Ready, change.Replace, 1))...)), 1},
		"all of a crowd":      {report(section(result.Plan, "dev", wreck[:1000]...), section(result.Plan, "prod", wreck[1000:]...)), 4000},
		"one huge plan":       {report(section(result.Plan, "prod", planned("z", result.Ready, change.Destroy, 10_000))), 10_000},
		"many environments":   {report(slices.Repeat([]forge.Section{section(result.Plan, "prod", wreck[0])}, 300)...), 600},
	} {
		for _, limit := range []int{200, 3000, 65_000, 500_000} {
			text := markdown.Comment(c.r, limit)
			told := len(listedDestruction.FindAllString(text, -1))
			for _, match := range countedOut.FindAllStringSubmatch(text, -1) {
				n, _ := strconv.Atoi(match[1] + match[2])
				told += n
			}
			if len(text) > limit || told != c.destructive || !strings.HasPrefix(text, forge.Marker) || !utf8.ValidString(text) {
				t.Errorf("%s in %d: %d bytes tell of %d destructive changes, want %d", name, limit, len(text), told, c.destructive)
			}
		}
	}
}

func TestPlansShareTheRoom(t *testing.T) {
	targets := []result.Target{planned("huge", result.Ready, change.Create, 5000), planned("small", result.Ready, change.Create, 2)}
	text := markdown.Comment(report(section(result.Plan, "prod", targets...)), 65_000)
	wantInOrder(t, text, "huge[300]", "This plan is cut to fit", "small[1]")
	wantNone(t, text, "no room")

	for i := range 300 {
		targets = append(targets, planned(target.Name(fmt.Sprint("t", i)), result.Ready, change.Create, 5))
	}
	text = markdown.Comment(report(section(result.Plan, "prod", targets...)), 65_000)
	wantInOrder(t, text, "| 102 more |", "**All 302**", fmt.Sprintf("no room here for %d more plans", 302-strings.Count(text, "<details>")))
}

func TestAPermissionFileIsWholeOrAbsent(t *testing.T) {
	db := withoutGrant(planned("db", "", change.Destroy, 1))
	db.Permission.Content += strings.Repeat("  - a.b\n", 9000)
	text := markdown.Comment(report(section(result.Plan, "prod", db)), 65_000)
	wantInOrder(t, text, "The file is too long")
	wantNone(t, text, "- a.b")
}

// BenchmarkComment should take about ten times as long for ten times the Targets.
func BenchmarkComment(b *testing.B) {
	for _, n := range []int{200, 2000} {
		var targets []result.Target
		for i := range n {
			targets = append(targets, withoutGrant(planned(target.Name(fmt.Sprint("t", i)), "", change.Destroy, 30)))
		}
		r := report(section(result.Plan, "prod", targets...))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				markdown.Comment(r, 65_000)
			}
		})
	}
}
