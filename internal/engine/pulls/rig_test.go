package pulls_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pinion/internal/adapter/forges"
	"pinion/internal/adapter/git"
	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/preview"
	"pinion/internal/engine/pulls"
	"pinion/internal/engine/query"
	"pinion/internal/engine/runs"
	"pinion/internal/engine/source"
	"pinion/internal/engine/steps"
	"pinion/internal/engine/workdir"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
	"pinion/internal/testbed/fakeforge"
	"pinion/internal/testbed/fakehub"
)

var scope = target.Scope{Project: "shop", Environment: target.DefaultEnvironment}

// scheduler stands where the workflows would: a test decides when each run pins its commit and when it ends.
type scheduler struct {
	runs.Scheduler
	running map[string]bool
	woken   []forge.Number
}

func (s *scheduler) Running(_ context.Context, id string) (bool, error)  { return s.running[id], nil }
func (*scheduler) Link(result.RunID, string, string) string              { return "" }
func (*scheduler) Wake(context.Context, string) error                    { return nil }
func (*scheduler) Starter(context.Context, result.RunID) (string, error) { return "", nil }

func (*scheduler) Decide(context.Context, target.ID, string, job.Decision) error { return nil }

func (s *scheduler) WakeWatch(_ context.Context, w job.Watch) error {
	s.running[w.ID()], s.woken = true, append(s.woken, w.Pull)
	return nil
}

type host interface {
	CloneURL() string
	WorkerSettings() map[string]string
	Statuses(commit string) map[string]forge.Status
}

// rig is the engine on a real repository and ledger. Git has an address of its own, so that it can be down alone.
type rig struct {
	*testing.T
	*scheduler
	repo     *fakeforge.Repo
	host     host
	gitDown  atomic.Bool
	ledger   *ledger.Ledger
	watcher  *pulls.Watcher
	runs     *runs.Runs
	previews *preview.Previewer
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ticket declares the Target a, whose Plan runs no program.
func ticket(n int) map[string]string {
	return map[string]string{"targets/a/target.yaml": fmt.Sprintf("delegated: {provider: manual, reference: \"https://tickets.example.com/%d\"}\n", n)}
}

func onGitHub(t *testing.T) *rig {
	t.Parallel()
	hub := fakehub.Start(t)
	return newRig(t, &hub.Repo, hub)
}

func newRig(t *testing.T, repo *fakeforge.Repo, h host) *rig {
	r := &rig{T: t, scheduler: &scheduler{running: map[string]bool{}}, repo: repo, host: h}
	repo.AddWriter("dev-1")
	files := ticket(0)
	files["pinion.yaml"] = "project: shop\n"
	repo.Commit("main", files)
	gitHost := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.gitDown.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		repo.Backend(w, request)
	}))
	t.Cleanup(gitHost.Close)

	dir, env := must(datadir.Open(t.TempDir())), process.Env{"PATH": os.Getenv("PATH")}
	projects := source.Projects{"shop": must(source.Open(t.Context(), git.Source{Location: gitHost.URL + "/shop.git", MirrorDir: dir.Mirrors(), Env: env}))}
	r.ledger = must(ledger.Open(t.Context(), dir.Ledger()))
	t.Cleanup(func() { r.ledger.Close() })
	log, limiter := slog.New(slog.DiscardHandler), process.NewLimiter(1)
	attempts := &attempt.Attempts{Ledger: r.ledger, Projects: projects, Scheduler: r.scheduler, Dir: dir, Log: log}
	worker := &workdir.Worker{Projects: projects, Dir: dir, Own: must(dir.NewWorkerDir()), Env: env, Setting: func(string) string { return "" }}
	r.runs = &runs.Runs{Projects: projects, Attempts: attempts, Ledger: r.ledger, Scheduler: r.scheduler, Capacity: 1}
	r.previews = &preview.Previewer{
		Steps: &steps.Runner{Attempts: attempts, Worker: worker, Limiter: limiter}, Attempts: attempts, Ledger: r.ledger, Link: func(result.RunID) string { return "" },
	}
	settings := must(forges.FromEnv(func(name string) string { return h.WorkerSettings()[name] }))
	r.watcher = &pulls.Watcher{
		Forges: map[target.Project]forge.Forge{"shop": must(settings.Open(h.CloneURL()))}, Attempts: attempts, Scheduler: r.scheduler, Log: log,
		Reader: query.Reader{Ledger: r.ledger, Projects: projects, Running: r.Running},
		Page:   func(target.Scope, result.RunID, time.Time) string { return "" },
		Comment: func(report forge.Report) string {
			return strings.Join(append([]string{forge.Marker, report.Status().Summary}, report.Notes...), "\n")
		},
	}
	return r
}

// try makes one look at a pull request or, with 0, at main, and starts what that names.
func (r *rig) try(pull int) job.Seen {
	seen := must(r.watcher.Look(r.Context(), job.Watch{Project: "shop", Pull: forge.Number(pull)}))
	for _, start := range seen.Start {
		r.running[string(start.Run)] = true
	}
	return seen
}

func (r *rig) look(pull, wantStarts int) []job.Start {
	r.Helper()
	seen := r.try(pull)
	if seen.Trouble != "" || len(seen.Start) != wantStarts {
		r.Fatalf("got %+v, want %d starts", seen, wantStarts)
	}
	return seen.Start
}

func (r *rig) pin(start job.Start) job.Selection {
	r.Helper()
	start.Execution = "first"
	s := must(r.runs.Pin(r.Context(), start))
	if s.Verdict.Stops() {
		r.Fatalf("%+v: %v", s.Verdict, s.Problems)
	}
	return s
}

func (r *rig) end(run job.Run, outcome result.Outcome, targets ...result.Target) {
	ended := result.Run{Operation: run.Operation, Scope: scope, RunKey: run.Key(), Revision: run.Revision, Verdict: result.Verdict{Outcome: outcome}, Targets: targets}
	must(r.runs.Attempts.EndRun(r.Context(), job.Conclusion{Summary: job.Summary{Run: run}, Result: ended}))
	delete(r.running, string(run.ID))
}

// preview plans the Target a, and leaves the run open.
func (r *rig) preview(start job.Start) (job.Run, result.Target) {
	r.Helper()
	s := r.pin(start)
	planned := must(r.previews.Plan(r.Context(), job.Work{Run: s.Run, Item: s.Items[0]}))
	if planned.Outcome != result.Ready {
		r.Fatalf("the Plan gave %+v", planned)
	}
	return s.Run, planned
}

func (r *rig) plan(start job.Start) {
	r.Helper()
	run, planned := r.preview(start)
	r.end(run, result.Ready, planned)
}

// green has main applied, and a pull request whose Plan is Ready.
func (r *rig) green() (pull int, head string, plan result.RunID) {
	r.Helper()
	r.end(r.pin(r.look(0, 1)[0]).Run, result.Succeeded)
	pull = r.repo.Open("topic", ticket(1))
	r.look(0, 0)
	start := r.look(pull, 1)[0]
	r.plan(start)
	r.look(pull, 0)
	r.shows(start.Ref, result.Plan, forge.Success, "Ready")
	return pull, start.Ref, start.Run
}

func (r *rig) shows(commit string, op result.Operation, state forge.State, summary string) {
	r.Helper()
	if s := r.host.Statuses(commit)[string(op)+" result"]; s.State != state || !strings.Contains(s.Summary, summary) {
		r.Fatalf("the status is %s, with %q; want %s, with %q", s.State, s.Summary, state, summary)
	}
}

func (r *rig) write(work func(*ledger.Tx) error) { must(0, r.ledger.Update(r.Context(), scope, work)) }

// reviewedIn checks the Plan with which an Apply of the commit would compare the Target a.
func (r *rig) reviewedIn(commit string, want result.RunID) {
	r.Helper()
	catalog := must(r.runs.Projects["shop"].Catalog(r.Context(), tree.Revision(commit), scope.Environment))
	var got result.RunID
	r.write(func(tx *ledger.Tx) error {
		review, err := tx.Review("a", catalog.Coverage["a"].Sum())
		if review != nil {
			got = review.Run
		}
		return err
	})
	if got != want {
		r.Errorf("the review is that of %q, want %q", got, want)
	}
}
