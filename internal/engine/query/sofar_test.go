package query_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/query"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/testbed"
)

var applyKey = result.RunKey{Run: "apply/shop/prod/1", Execution: "first"}

// growing is a ledger in which a test plays a run's part.
type growing struct {
	*testing.T
	query.Reader
	scope target.Scope
}

func (g growing) write(work func(*ledger.Tx) error) {
	g.Helper()
	if err := g.Ledger.Update(g.Context(), g.scope, work); err != nil {
		g.Fatal(err)
	}
}

func (g growing) pin(key result.RunKey, revision target.Name) {
	g.write(func(tx *ledger.Tx) error {
		_, err := tx.Start(ledger.Run{RunKey: key, Started: tx.Now}, false)
		return errors.Join(err, ledger.Origins.Put(tx, key, revision, job.Origin{Operation: result.Apply}))
	})
}

func (g growing) end() {
	g.write(func(tx *ledger.Tx) error {
		done := result.Target{Target: "done", Verdict: result.Verdict{Outcome: result.Succeeded}}
		run := result.Run{Operation: result.Apply, Revision: "a", Verdict: done.Verdict, Targets: []result.Target{done}}
		done.PlanText = "whole"
		return errors.Join(ledger.Results.Put(tx, applyKey, "done", done), ledger.Summaries.Put(tx, applyKey, "", run), tx.End(applyKey))
	})
}

// begin gives the run a Target of each kind.
func (g growing) begin() {
	g.pin(applyKey, "a")
	g.write(func(tx *ledger.Tx) error {
		writing := record.Record{Open: &record.Attempt{Number: 1, RunKey: applyKey, Admission: &record.Admission{}, Cleared: &record.Clearance{}}}
		writing.Begin(record.Step{Name: result.ApplyPlan, Worker: "w", Until: tx.Now.Add(time.Hour)})
		draft := func(name target.Name, outcome result.Outcome) error {
			return ledger.Results.Put(tx, applyKey, name, result.Target{Target: name, Attempt: 1, Verdict: result.Verdict{Outcome: outcome}})
		}
		return errors.Join(
			draft("done", result.Succeeded), draft("gated", result.Running), draft("overtaken", result.Running), draft("again", result.Failed),
			tx.Put("again", record.Record{Open: &record.Attempt{Number: 2, RunKey: applyKey}}),
			tx.Put("gated", record.Record{Open: &record.Attempt{Number: 1, RunKey: applyKey, Awaiting: &result.Awaited{Digest: "d"}}}),
			tx.Put("overtaken", record.Record{Open: &record.Attempt{Number: 2, RunKey: result.RunKey{Run: "other"}, Awaiting: &result.Awaited{}}}),
			tx.Put("foreign", record.Record{Open: &record.Attempt{Number: 1, RunKey: result.RunKey{Run: "other"}}}),
			tx.Put("writing", writing))
	})
}

func outlineOf(run *result.Run) string {
	if run == nil {
		return "nil"
	}
	text := fmt.Sprintf("%s %s at %s:", run.Operation, run.Outcome, run.Revision)
	for _, t := range run.Targets {
		if text += fmt.Sprintf(" %s=%s%s", t.Target, t.Outcome, t.PlanText); t.Awaiting != nil {
			text += "+" + string(t.Awaiting.Digest)
		}
	}
	return text
}

func (g growing) wantSoFar(want string) {
	g.Helper()
	if run, err := g.SoFar(g.Context(), g.scope, applyKey.Run); err != nil || outlineOf(run) != want {
		g.Errorf("got %s (%v)\nwant %s", outlineOf(run), err, want)
	}
}

func (g growing) wantStanding(running func(id string) (bool, error), want string) *query.Standing {
	g.Helper()
	g.Running = func(_ context.Context, id string) (bool, error) { return running(id) }
	s, err := g.Standing(g.Context(), g.scope, applyKey.Run, query.Focus{})
	if err != nil || outlineOf(&s.Run) != want {
		g.Fatalf("got %+v (%v)\nwant %s", s, err, want)
	}
	return s
}

const begun = "Apply Running at a: again=Running done=Succeeded gated=Pending+d overtaken=Failed writing=Running"

func TestARunSoFar(t *testing.T) {
	for driver, dsn := range map[string]string{"sqlite": filepath.Join(t.TempDir(), "ledger.db"), "pgx": testbed.Postgres(t).URL} {
		l, err := ledger.Open(t.Context(), dsn)
		if err != nil {
			t.Fatal(err)
		}
		for name, test := range map[string]func(growing){
			"grows": itGrows, "restarts": aNewStartHidesTheOldResult, "lost": aLostRunIsFailed, "confirmed": itsWorkflowConfirmsIt,
			"live": aLiveLogGivesItsEnd, "logs": aRunThatEndsWhileItsLogIsReadIsNotLost,
		} {
			t.Run(driver+"/"+name, func(t *testing.T) {
				test(growing{t, query.Reader{Ledger: l}, target.Scope{Project: "shop", Environment: target.Environment(name)}})
			})
		}
		l.Close()
	}
}

func itGrows(g growing) {
	g.wantSoFar("nil")
	g.pin(applyKey, "a")
	g.wantSoFar("Apply Running at a:")
	g.begin()
	g.wantSoFar(begun)
	g.end()
	g.wantSoFar("Apply Succeeded at a: done=Succeededwhole")
}

func aNewStartHidesTheOldResult(g growing) {
	g.pin(applyKey, "b")
	g.end()
	g.pin(applyKey, "a")
	g.wantSoFar("Apply Running at a: done=Succeededwhole")
	g.end()
	g.pin(result.RunKey{Run: applyKey.Run, Execution: "second"}, "c")
	g.wantSoFar("Apply Running at c:")
}

func aLostRunIsFailed(g growing) {
	g.begin()
	g.wantStanding(func(string) (bool, error) { return true, nil }, begun)
	if s := g.wantStanding(func(string) (bool, error) { return false, errors.New("away") }, begun); len(s.Warnings) != 1 {
		g.Errorf("its warnings are %q", s.Warnings)
	}
	g.wantStanding(func(id string) (bool, error) { return id == g.scope.ID("gated").Slot(), nil },
		"Apply Failed at a: again=Failed done=Succeeded gated=Pending+d overtaken=Failed writing=Running")
	g.wantStanding(func(string) (bool, error) { return false, nil }, "Apply Failed at a: again=Failed done=Succeeded gated=Failed overtaken=Failed writing=Running")
	g.wantStanding(func(string) (bool, error) { g.end(); return false, nil }, "Apply Succeeded at a: done=Succeededwhole")
}

func itsWorkflowConfirmsIt(g growing) {
	want := func(running bool, want string) {
		g.Helper()
		g.Running = func(context.Context, string) (bool, error) { return running, nil }
		if run, err := g.Confirmed(g.Context(), g.scope, applyKey.Run); err != nil || outlineOf(run) != want {
			g.Errorf("got %s (%v)\nwant %s", outlineOf(run), err, want)
		}
	}
	want(false, "nil")
	want(true, " Running at :")
	g.pin(applyKey, "a")
	want(true, "Apply Running at a:")
	want(false, "Apply Failed at a:")
	g.Running = func(context.Context, string) (bool, error) { return false, errors.New("away") }
	if run, err := g.Confirmed(g.Context(), g.scope, applyKey.Run); err == nil {
		g.Errorf("with no answer from Temporal, got %s", outlineOf(run))
	}
	g.write(func(tx *ledger.Tx) error {
		run := result.Run{Operation: result.Apply, Revision: "a", Verdict: result.Verdict{Outcome: result.Superseded}}
		return errors.Join(ledger.Summaries.Put(tx, applyKey, "", run), tx.End(applyKey))
	})
	want(true, "Apply Running at a:")
	want(false, "Apply Superseded at a:")
}

func aRunThatEndsWhileItsLogIsReadIsNotLost(g growing) {
	g.pin(applyKey, "a")
	g.write(func(tx *ledger.Tx) error {
		return ledger.Results.Put(tx, applyKey, "done", result.Target{Target: "done", Verdict: result.Verdict{Outcome: result.Running}})
	})
	g.Running = func(context.Context, string) (bool, error) { g.end(); return false, nil }
	page, err := g.Read(g.Context(), job.Question{Topic: job.LogTopic, Scope: g.scope, RunKey: applyKey, Target: "done"})
	var piece job.LogPiece
	if err = errors.Join(err, json.Unmarshal(page.Data, &piece)); err != nil || piece.Verdict.Outcome != result.Succeeded {
		g.Errorf("got %s (%v)", page.Data, err)
	}
}

func aLiveLogGivesItsEnd(g growing) {
	g.begin()
	var whole string
	g.write(func(tx *ledger.Tx) (err error) {
		for i := range 300 {
			line := fmt.Sprintf("line %04d\n", i)
			err, whole = errors.Join(err, tx.AppendLog("writing", 1, result.ApplyPlan, job.Said{From: int64(len(whole)), Text: line})), whole+line
		}
		return err
	})
	g.Running = func(context.Context, string) (bool, error) { return true, nil }
	for bytes, from := range map[int64]int64{20: 2980, 1 << 20: 0} {
		s, err := g.Standing(g.Context(), g.scope, applyKey.Run, query.Focus{Target: "writing", LiveBytes: bytes})
		if err != nil || len(s.Targets) != 1 || s.Live.From != from || s.Live.Text != whole[from:] {
			g.Errorf("asked for %d bytes, got %+v (%v)", bytes, s, err)
		}
	}
}
