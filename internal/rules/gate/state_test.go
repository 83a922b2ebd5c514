package gate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
	"pinion/internal/testbed/treetest"
)

func TestNoFirstPlanChangesWhatSomeoneElseMade(t *testing.T) {
	catalog, err := selection.NewCatalog(nil, treetest.Files{
		"pinion.yaml": "project: shop", "targets/a/main.tf": "terraform {\n backend \"pg\" {}\n}", "targets/a/target.yaml": "state_key: shop-prod",
	}, "1", "")
	if err != nil {
		t.Fatal(err)
	}
	a, _ := catalog.Target("a")
	stored := func(lineage string, serial uint64, objects ...change.Address) state.State {
		return state.State{Mark: state.Mark{Lineage: lineage, Serial: serial}, Objects: objects}
	}
	known := record.Record{Identity: a.Identity, Location: a.State.Location, State: state.Mark{Lineage: "ours", Serial: 1}, Objects: []change.Address{"x.a"}}
	unadopted, elsewhere, unlocated, uncertain := known, known, known, record.Record{Uncertain: &record.Uncertainty{}}
	unadopted.Unadopted, elsewhere.Location.Container, unlocated.Location = true, "other", target.Location{}

	const quiet, asks, warns, blocked = "", "approval", "warning", "Blocked"
	for name, c := range map[string]struct {
		record         record.Record
		stored         state.State
		named          bool
		empty, changes string
	}{
		"a new Target":                       {record.Record{}, state.State{}, false, quiet, quiet},
		"a state never seen":                 {record.Record{}, stored("theirs", 1, "x.a"), false, quiet, asks},
		"one recorded, and not approved":     {unadopted, stored("ours", 1, "x.a"), true, quiet, asks},
		"the recorded state":                 {known, stored("ours", 1, "x.a"), false, quiet, quiet},
		"changed by hand":                    {known, stored("ours", 2, "x.a"), false, warns, warns},
		"an object added by hand":            {known, stored("ours", 2, "x.a", "x.b"), false, warns, asks + warns},
		"another state in its place":         {known, stored("theirs", 1, "x.a"), false, warns, asks + warns},
		"after an uncertain first write":     {uncertain, stored("ours", 1, "x.a"), true, quiet, quiet},
		"the same state, moved by hand":      {elsewhere, stored("ours", 1, "x.a"), false, quiet, quiet},
		"another state, elsewhere":           {elsewhere, stored("theirs", 1, "x.a"), false, blocked, blocked},
		"the same, with --target":            {elsewhere, stored("theirs", 1, "x.a"), true, asks + warns, asks + warns},
		"a schema that was once shortened":   {unlocated, stored("theirs", 1, "x.a"), false, blocked, blocked},
		"the same, once it has been renamed": {unlocated, stored("ours", 1, "x.a"), false, quiet, quiet},
	} {
		work := job.Work{Run: job.Run{Operation: result.Apply}, Item: job.Item{Name: "a", Named: c.named}, Declaration: a.Declaration}
		judge := func(changes ...change.Change) string {
			j := gate.Case{Work: work, Catalog: catalog, Records: record.Records{"a": c.record}}.
				Judge(gate.Findings{Plan: change.Plan{Changes: changes}, Stored: c.stored, Location: a.State.Location})
			return fmt.Sprint(j.State.Outcome, strings.Repeat(asks, min(len(j.ApprovalReasons), 1)), strings.Repeat(warns, len(j.Warnings)))
		}
		if empty, changes := judge(), judge(change.Change{Address: "x.a", Verbs: []change.Verb{change.Update}}); empty != c.empty || changes != c.changes {
			t.Errorf("%s: an empty plan gives %q and another %q, want %q and %q", name, empty, changes, c.empty, c.changes)
		}
	}
}

func TestARefreshAloneIsNotWrittenToAStateThatIsBeingTakenOver(t *testing.T) {
	for _, known := range [][]change.Address{nil, {"x.a"}} {
		c := gate.Case{Work: job.Work{Run: job.Run{Operation: result.Apply}, Item: job.Item{Name: "a"}}, Records: record.Records{"a": {Objects: known}}}
		if got := c.MustApply(change.Plan{Refreshed: true}); got != (known != nil) {
			t.Errorf("with %q known: %t", known, got)
		}
	}
}

func TestAnotherFingerprintOfTheSameCommitEndsNoUncertainty(t *testing.T) {
	catalog, err := selection.NewCatalog(nil, treetest.Files{"pinion.yaml": "project: shop", "targets/a/main.tf": ""}, "1", "")
	if err != nil {
		t.Fatal(err)
	}
	for revision, want := range map[tree.Revision]result.Outcome{"1": result.Blocked, "2": ""} {
		work := job.Work{Run: job.Run{Operation: result.Apply, Revision: revision, Started: time.Unix(1, 0)}, Item: job.Item{Name: "a"}}
		c := gate.Case{Work: work, Catalog: catalog, Records: record.Records{"a": {Wrote: "1", Uncertain: &record.Uncertainty{}}}}
		if got := c.Certainty().Outcome; got != want {
			t.Errorf("at %s: got %q, want %q", revision, got, want)
		}
	}
}

func TestJudgeState(t *testing.T) {
	known, none, theirs := holding("db", "x.a"), state.State{}, storedAt(state.Mark{Lineage: "theirs"}, "x.a")
	moved := recorded("db", func(r *record.Record) { r.Location.Container = "elsewhere" })
	rescued := recorded("db", func(r *record.Record) {
		r.Rescued = &record.Rescue{State: mark(2), Whole: true, Refused: mark(1), File: "errored.tfstate"}
	})
	torn := recorded("db", func(r *record.Record) { r.Rescued = &record.Rescue{Refused: mark(1), File: "errored.tfstate"} })
	newer := recorded("db", func(r *record.Record) { r.State = mark(5) })
	destroying := doubted(record.Uncertainty{Destructive: addresses{"x.a"}})
	departed := func(held change.Address) edit {
		return func(c *gate.Case) {
			c.Run.Departed = []target.Name{"gone"}
			c.Records["gone"] = record.Record{Objects: addresses{held}, Identity: target.Identity{StateKey: "old-key"}}
		}
	}
	leftStaging := func(r record.Record) edit {
		return func(c *gate.Case) {
			c.DepartedElsewhere = []gate.Departed{{ID: target.Scope{Environment: "staging"}.ID("gone"), Record: r}}
		}
	}
	left := record.Record{Objects: addresses{"x.a"}}
	other, _ := catalogOf(t, nil).Target("other")
	identified := recorded("db", func(r *record.Record) { r.IDs = []change.Identifier{{Type: "x", ID: "1"}} })
	pushed := theirs
	pushed.IDs = []change.Identifier{{Type: "x", ID: "1"}}
	stateless := func(c *gate.Case) { c.Declaration.Mode = target.Existing }
	for name, c := range map[string]struct {
		edits                 edits
		stored                state.State
		lost                  bool
		blocked, asks         string
		unaccepted, unadopted bool
	}{
		"an emptied state is Blocked":                {edits: edits{known}, stored: none, blocked: "state is empty"},
		"naming it asks to accept the loss":          {edits: edits{known, named}, asks: "loses track of x.a", unaccepted: true},
		"an uncertain destroy explains it":           {edits: edits{known, destroying}, stored: storedAt(mark(2))},
		"but not a state that has vanished":          {edits: edits{known, destroying}, blocked: "state is empty"},
		"an older serial is Blocked":                 {edits: edits{known, newer}, stored: storedAt(mark(1), "x.a"), blocked: "gone back to serial 1"},
		"no doubt explains an older serial":          {edits: edits{known, newer, destroying}, stored: storedAt(mark(1), "x.a"), blocked: "gone back"},
		"naming it asks to go on from there":         {edits: edits{known, newer, named}, stored: storedAt(mark(1), "x.a"), asks: "older", unaccepted: true},
		"a torn rescue is never advised":             {edits: edits{known, torn}, stored: storedAt(mark(1), "x.a"), blocked: "Keep the stored state"},
		"nor one that the state has passed":          {edits: edits{known, rescued}, stored: storedAt(state.Mark{Lineage: "theirs", Serial: 9}, "x.a"), blocked: "Keep the stored state"},
		"a torn rescue excuses no empty state":       {edits: edits{known, torn}, blocked: "Keep the stored state"},
		"naming it asks to give that one up":         {edits: edits{known, torn, named}, asks: "gives up", unaccepted: true},
		"another uncertain write does not":           {edits: edits{known, doubted(record.Uncertainty{})}, blocked: "state is empty"},
		"a mode without a state is not judged":       {edits: edits{known, stateless}},
		"another location is Blocked":                {edits: edits{known, moved}, blocked: "elsewhere"},
		"naming it asks to leave the old location":   {edits: edits{known, moved, named}, asks: "elsewhere", unaccepted: true},
		"adoption with changes asks":                 {stored: theirs, asks: "not managed before", unadopted: true},
		"a refused state blocks even when named":     {edits: edits{known, rescued, named}, stored: storedAt(mark(1), "x.a"), blocked: "errored.tfstate"},
		"a pushed rescue goes on":                    {edits: edits{known, rescued}, stored: storedAt(mark(2), "x.a")},
		"a state newer than the rescue goes on":      {edits: edits{known, rescued}, stored: storedAt(mark(3), "x.a")},
		"a first push may get its own lineage":       {edits: edits{rescued}, stored: theirs},
		"a lost rescue is Blocked":                   {edits: edits{known, rescued}, lost: true, blocked: "cannot read"},
		"naming it asks to give the rescue up":       {edits: edits{known, rescued, named}, lost: true, asks: "gives up", unaccepted: true},
		"a departed Target's duplicate is Blocked":   {edits: edits{departed("x.a")}, blocked: "state_key: old-key"},
		"so is one of another environment":           {edits: edits{leftStaging(left)}, blocked: "removed Target gone in staging"},
		"but not for other addresses there":          {edits: edits{leftStaging(record.Record{Objects: addresses{"x.b"}})}},
		"nor if it was only renamed there":           {edits: edits{leftStaging(record.Record{Objects: left.Objects, Location: other.State.Location})}},
		"nor if it was never taken over":             {edits: edits{leftStaging(record.Record{Objects: left.Objects, Unadopted: true})}},
		"a pushed state is Blocked as such":          {edits: edits{known, identified, moved}, stored: pushed, blocked: "has all of those objects"},
		"naming it asks, and claims no loss":         {edits: edits{known, identified, moved, named}, stored: pushed, asks: "has all of its objects", unaccepted: true, unadopted: true},
		"the same address with another ID is a loss": {edits: edits{known, identified, moved, named}, stored: theirs, asks: "loses track of x.a,", unaccepted: true, unadopted: true},
		"a partial copy loses only the rest":         {edits: edits{holding("db", "x.a", "x.b"), moved, named}, stored: theirs, asks: "loses track of x.b,", unaccepted: true, unadopted: true},
		"other addresses are no duplicates":          {edits: edits{departed("x.b")}},
		"a Target that has written has no duplicate": {edits: edits{holding("db"), departed("x.a")}},
		"a teardown asks about unseen objects":       {edits: edits{retired, doubted(record.Uncertainty{Step: result.ApplyPlan, InFlight: addresses{"x.b"}})}, asks: "x.b"},
	} {
		t.Run(name, func(t *testing.T) {
			j := judge(caseOf(t, nil, c.edits...), gate.Findings{Plan: planOf(change.Create), Stored: c.stored, RescueLost: c.lost})
			var want result.Outcome
			if c.blocked != "" {
				want = result.Blocked
			}
			wantVerdict(t, j.State, want, c.blocked)
			if wantApproval(t, j.ApprovalReasons, c.asks); j.Unaccepted != c.unaccepted || j.Unadopted != c.unadopted {
				t.Errorf("got %+v", j)
			}
		})
	}
}

// Otherwise each new permission file would be closed by the very run that needs it.
func TestAStateThatAwaitsItsApprovalClosesGrantsOnlyOnce(t *testing.T) {
	for seen, want := range map[state.Mark]result.Outcome{{}: result.Blocked, mark(1): ""} {
		k := caseOf(t, permit, holding("db", "x.a"), named, recorded("db", func(r *record.Record) { r.State, r.Distrusted = mark(5), seen }))
		if j := judge(k, gate.Findings{Plan: planOf(change.Destroy), Stored: storedAt(mark(1), "x.a")}); j.Permission.Outcome != want || j.ClosesGrants != (want != "") {
			t.Errorf("having seen %v: %+v", seen, j)
		}
	}
}
