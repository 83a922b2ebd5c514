package attempt_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/source"
	"pinion/internal/parse/state"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
	"pinion/internal/testbed/treetest"
)

const lease = 30 * time.Second

// history is a main branch of one commit. What a test does not reach is left to the nil interface.
type history struct {
	source.History
	files treetest.Files
}

func (history) Fetch(context.Context) error                           { return nil }
func (history) Branch(context.Context, string) (tree.Revision, error) { return "1", nil }
func (history) Contains(context.Context, tree.Revision, tree.Revision) (bool, error) {
	return true, nil
}
func (history) Commits(context.Context, tree.Revision, tree.Revision) ([]tree.Commit, error) {
	return nil, nil
}
func (h history) Files(context.Context, tree.Revision) (tree.Tree, error) { return h.files, nil }

// cleared is an attempt that may apply its saved plan.
type cleared struct {
	*attempt.Attempts
	t    *testing.T
	step job.Step
	c    gate.Case
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCleared(t *testing.T, declared string) *cleared {
	dir := must(datadir.Open(t.TempDir()))
	files := treetest.Files{"pinion.yaml": "project: shop", "targets/a/main.tf": "", "targets/a/target.yaml": declared}
	k := &cleared{t: t, Attempts: &attempt.Attempts{
		Ledger: must(ledger.Open(t.Context(), dir.Ledger())), Projects: source.Projects{"shop": source.NewProject("shop", "main", history{files: files})},
		Dir: dir, Worker: "w", Limiter: process.NewLimiter(1), Lease: lease, Log: slog.New(slog.DiscardHandler),
	}}
	t.Cleanup(k.Ledger.Close)
	scope := target.Scope{Project: "shop", Environment: target.DefaultEnvironment}
	at := job.Attempt{Work: job.Work{Run: job.Run{Operation: result.Apply, Scope: scope, Revision: "1"}, Item: job.Item{Name: "a"}}, Holder: "h"}
	_, _, err := k.StartRun(t.Context(), at.Run, "", result.Person{}, false, nil)
	must(0, errors.Join(err, k.KeepSelection(t.Context(), at.Run, []job.Item{at.Item})))
	at.Number = must(k.Open(t.Context(), at)).Number
	must(k.Admit(t.Context(), at))
	k.c = must(k.Recall(t.Context(), at.Work))
	plan := change.Plan{Changes: []change.Change{{Address: "x.a", Verbs: []change.Verb{change.Create}}}}
	preview := must(k.Clear(t.Context(), at, k.c, gate.Findings{Plan: plan, Saved: "saved"}, record.Notes{}))
	k.step = job.Delivery{Attempt: at, Cleared: preview.Cleared}.Step(preview.Writes[0])
	return k
}

func (k *cleared) run(execute func(ctx context.Context) record.Evidence) (job.StepStatus, error) {
	return k.Run(k.t.Context(), k.step, k.c, attempt.Write{Execute: func(ctx context.Context, _ func([]change.Address)) record.Evidence { return execute(ctx) }})
}

func (k *cleared) record() record.Record { return must(k.Record(k.t.Context(), k.step.ID())) }

// cut takes SQLite's one connection for writing, until mend is called.
func (k *cleared) cut() (mend func()) {
	mended := make(chan struct{})
	go func() {
		_ = k.Ledger.Update(context.Background(), k.step.Run.Scope, func(*ledger.Tx) error { <-mended; return nil })
	}()
	synctest.Wait()
	return func() { close(mended) }
}

func TestWhatEndsAWriteThatHangs(t *testing.T) {
	for name, c := range map[string]struct {
		declared string
		happens  func(*cleared) (undo func())
		after    time.Duration
		says     string
	}{
		"the default timeout": {"", nil, 6 * time.Hour, "timeout of 6h0m0s"},
		"its own timeout":     {"timeout: 10m", nil, 10 * time.Minute, "timeout of 10m0s"},
		"starter stop":        {"", func(k *cleared) func() { must(k.Stop(k.t.Context(), job.Stop{ID: k.step.ID(), By: "ops"})); return nil }, 2 * time.Second, "ops stopped it"},
		"its worker stopping": {"", func(k *cleared) func() { k.Limiter.Interrupt(); return nil }, 0, "worker is stopping"},
		"a ledger that is away, before the lease lapses": {"", (*cleared).cut, lease * 2 / 3, "could not reach the ledger"},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && c.after > time.Hour {
				t.Skip("six hours of renewals take seconds")
			}
			synctest.Test(t, func(t *testing.T) {
				k, began := newCleared(t, c.declared), time.Now()
				status := must(k.run(func(ctx context.Context) record.Evidence {
					if c.happens != nil {
						if undo := c.happens(k); undo != nil {
							defer undo()
						}
					}
					if <-ctx.Done(); time.Since(began) != c.after {
						t.Errorf("it was interrupted after %s", time.Since(began))
					}
					return record.Evidence{Verdict: result.Failed.Because("It was interrupted.")}
				}))
				if !strings.Contains(status.Verdict.Reason, c.says) || k.record().Uncertain != nil {
					t.Errorf("got %+v", status)
				}
			})
		})
	}
}

func TestASecondCallerOnlyObserves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCleared(t, "")
		again := func() job.StepStatus {
			return must(k.run(func(context.Context) record.Evidence { t.Error("it was written twice"); return record.Evidence{} }))
		}
		first := must(k.run(func(context.Context) record.Evidence {
			if time.Sleep(3 * lease); again().Stage != job.UnderWay {
				t.Error("a lease that is renewed has lapsed")
			}
			return record.Evidence{Verdict: record.Done("made")}
		}))
		if first != job.EndedWith(record.Done("made")) || again() != first {
			t.Errorf("got %+v, and then %+v", first, again())
		}
	})
}

func TestWhatAWriteFoundOutOutlivesItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, backup := newCleared(t, ""), filepath.Join(t.TempDir(), "ledger.db")
		var mend func()
		_, err := k.run(func(context.Context) record.Evidence {
			// The copy stands for the ledger as it comes back, after this worker has gone.
			copied := must(ledger.Open(t.Context(), backup))
			defer copied.Close()
			must(k.Ledger.CopyTo(t.Context(), copied))
			mend = k.cut()
			return record.Evidence{Verdict: result.Failed.Because("refused"), Rescue: &record.Rescue{File: "errored.tfstate"}}
		})
		if err == nil {
			t.Fatal("it claims to know how the step stands")
		}
		next := *k.Attempts
		next.Ledger = must(ledger.Open(t.Context(), backup))
		defer next.Ledger.Close()
		// Another machine has declared the step uncertain first.
		elsewhere := next
		elsewhere.Dir = must(datadir.Open(t.TempDir()))
		must(elsewhere.Observe(t.Context(), k.step))
		status := must(next.Observe(t.Context(), k.step))
		if r := must(next.Record(t.Context(), k.step.ID())); r.Rescued == nil || status.Verdict.Cause != result.Uncertain {
			t.Errorf("the next worker finds %+v in %+v", status, r)
		}
		mend()
		time.Sleep(lease)
		if left, _ := os.ReadDir(k.Dir.Unrecorded()); k.record().Rescued == nil || len(left) > 0 {
			t.Errorf("the worker itself has recorded %+v, and left %v", k.record(), left)
		}
	})
}

func TestAStateThatIsRefusedAfterItsWorkerDiedIsRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCleared(t, "")
		own := must(k.Dir.NewWorkerDir())
		k.Worker = own.Worker
		file := filepath.Join(must(own.Scratch()), datadir.UnsavedState)
		go k.Run(t.Context(), k.step, k.c, attempt.Write{Unsaved: &record.Rescue{File: file}, Execute: func(context.Context, func([]change.Address)) record.Evidence { //nolint:errcheck // it never returns
			must(0, errors.Join(os.WriteFile(file, []byte(`{"version": 4}`), 0o644), own.Lock.Close()))
			runtime.Goexit()
			return record.Evidence{}
		}})
		synctest.Wait()
		status := must(k.Observe(t.Context(), k.step))
		if rescue := k.record().Rescued; rescue == nil || !rescue.Whole || len(must(os.ReadFile(rescue.File))) == 0 || status.Verdict.Cause != result.Uncertain {
			t.Errorf("got %+v, with %+v", status, rescue)
		}
	})
}

func TestARefusedStateIsFoundOnEitherSideOfItsMove(t *testing.T) {
	dir := must(datadir.Open(t.TempDir()))
	file := filepath.Join(t.TempDir(), datadir.UnsavedState)
	unsaved := attempt.Unsaved(target.ID{Name: "a"}, file, state.Mark{})
	if attempt.Rescue(dir, unsaved) != nil {
		t.Fatal("a state was found where none was refused")
	}
	must(0, os.WriteFile(file, []byte(`{"version": 4, "lineage": "l", "serial": 2}`), 0o644))
	first, again := attempt.Rescue(dir, unsaved), attempt.Rescue(dir, unsaved)
	if first == nil || again == nil || *first != *again || first.File == file || first.State.Serial != 2 {
		t.Errorf("got %+v, and then %+v", first, again)
	}
}
