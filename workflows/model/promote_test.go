package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/query"
	"pinion/internal/engine/runs"
	"pinion/internal/engine/source"
	"pinion/internal/engine/steps"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
	"pinion/internal/testbed/treetest"
	"pinion/workflows"
)

// story runs the real Promote, Apply and slot in Temporal's time-skipping environment, on the real ledger with that
// environment's clock. A Target's cloud is the text of its main.tf, less its comments.
type story struct {
	interceptor.WorkerInterceptorBase
	modelRepo
	t      *testing.T
	engine activities.Engine
	ledger *ledger.Ledger

	mu      sync.Mutex
	env     *testsuite.TestWorkflowEnvironment
	now     time.Time
	files   []treetest.Files
	cloud   map[target.Name]string
	written []string
	events  []storyEvent
	// broken fails staging's checks, and planned is called between a plan and its write.
	broken  bool
	planned func(target.Name)
	started []result.RunID
	notices []string
	// nextID, if set, is that of the next run.
	nextID result.RunID
	serial int
	// checks and histories count the repetitions and the fresh histories, and calls the activities of the longest.
	checks, histories, calls, mostCalls int
}

type storyEvent struct {
	at time.Time
	do func()
}

// thursday is three days before Berlin's clocks go forward.
var thursday = time.Date(2027, 3, 25, 9, 0, 0, 0, time.UTC)

const weekend = "freeze: [{from: Fri 16:00, until: Mon 08:00, zone: Europe/Berlin}]"

// newStory has v1 in staging and prod, a month ago.
func newStory(t *testing.T, prod string) *story {
	s := &story{t: t, now: thursday.AddDate(0, -1, 0), cloud: map[target.Name]string{}, planned: func(target.Name) {}}
	dir := must(datadir.Open(t.TempDir()))
	s.ledger = must(ledger.Open(t.Context(), dir.Ledger()))
	t.Cleanup(s.ledger.Close)
	s.ledger.Clock = s.clock
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		s.notices = append(s.notices, string(must(io.ReadAll(r.Body))))
	}))
	t.Cleanup(hook.Close)
	projects, quiet := source.Projects{"shop": source.NewProject("shop", "main", s)}, slog.New(slog.DiscardHandler)
	attempts := &attempt.Attempts{Ledger: s.ledger, Projects: projects, Scheduler: s, Dir: dir, Worker: "story", Limiter: process.NewLimiter(1), Lease: modelLease, Trust: approval.TrustUnlisted, Log: quiet}
	s.engine = activities.Engine{Attempts: attempts, Steps: &steps.Runner{}, Runs: &runs.Runs{
		Projects: projects, Attempts: attempts, Ledger: s.ledger, Scheduler: s, Capacity: 8, Log: quiet, Meter: &model{}, Webhook: hook.URL,
		Limits: job.Limits{Lease: modelLease, ApprovalWait: 2 * time.Hour, SlotWait: time.Hour, Follow: 5 * time.Minute},
	}}
	s.files = []treetest.Files{{
		"pinion.yaml":             "project: shop",
		"targets/pre/target.yaml": "{environment: staging, verify: [{command: [check]}]}", "targets/pre/main.tf": "# v1",
		"targets/app/target.yaml": "environment: prod", "targets/app/main.tf": "# v1",
	}}
	s.want(s.promote(), "prod Succeeded, staging Succeeded.")
	s.rules(prod)
	s.now, s.written = thursday, nil
	return s
}

func (s *story) clock() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.now = s.now.Add(time.Microsecond); s.env != nil && s.env.Now().After(s.now) {
		s.now = s.env.Now()
	}
	return s.now
}

func (s *story) merge(files treetest.Files) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, s.files[len(s.files)-1].With(files))
}

func (s *story) rules(prod string) {
	s.merge(treetest.Files{"pinion.yaml": "project: shop\nenvironments: {prod: {" + prod + "}}"})
}

func (s *story) release(version string, names ...string) {
	files := treetest.Files{}
	for _, name := range names {
		files["targets/"+name+"/main.tf"] = "# " + version
	}
	s.merge(files)
}

func (s *story) after(d time.Duration, do func()) {
	s.events = append(s.events, storyEvent{s.now.Add(d), do})
}

func (s *story) Branch(ctx context.Context, _ string) (tree.Revision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Resolve(ctx, fmt.Sprint(len(s.files)-1))
}

func (s *story) Files(_ context.Context, rev tree.Revision) (tree.Tree, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[number(rev)], nil
}

func (*story) Running(context.Context, string) (bool, error)         { return false, nil }
func (*story) Starter(context.Context, result.RunID) (string, error) { return "", nil }
func (*story) Workers(context.Context, job.Queue) int                { return 1 }
func (*story) Link(result.RunID, string, string) string              { return "" }
func (s *story) StartOnce(_ context.Context, _ result.Operation, id result.RunID, _ job.Request, _ string) error {
	s.started = append(s.started, id)
	return nil
}

func (s *story) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &played{interceptor.ActivityInboundInterceptorBase{Next: next}, s}
}

type played struct {
	interceptor.ActivityInboundInterceptorBase
	s *story
}

// ExecuteActivity plays those that would run programs.
func (p *played) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	s, a := p.s, p.s.engine.Attempts
	s.mu.Lock()
	s.calls, s.serial = s.calls+1, s.serial+1
	serial := s.serial
	s.mu.Unlock()
	switch activity.GetInfo(ctx).ActivityType.Name {
	case openCall:
		at := in.Args[0].(job.Attempt)
		at.Holder = record.Holder(fmt.Sprint(serial))
		return a.Open(ctx, at)
	case previewCall:
		at := in.Args[0].(job.Attempt)
		c := must(a.Recall(ctx, at.Work))
		preview, err := a.Clear(ctx, at, c, gate.Findings{Plan: s.plan(c), Saved: "saved"}, record.Notes{})
		preview.Saved.Queue = "story"
		s.planned(at.Item.Name)
		return preview, err
	case applyCall:
		step := in.Args[0].(job.Step)
		c := must(a.Recall(ctx, step.Work))
		return a.Run(ctx, step, c, attempt.Write{Plan: s.plan(c), Execute: func(context.Context, func([]change.Address)) record.Evidence {
			version, at := s.version(c), s.clock()
			s.mu.Lock()
			defer s.mu.Unlock()
			s.cloud[c.Item.Name], s.written = version, append(s.written, fmt.Sprintf("%s %s %s", c.Item.Name, version, at.Format("Mon 15:04")))
			return record.Evidence{Verdict: record.Done("")}
		}})
	case verifyCall:
		return a.RecordChecks(ctx, in.Args[0].(job.Attempt), result.Verdict{}, record.Notes{})
	case "Repeat checks":
		asked := in.Args[0].(job.Recheck)
		asked.Run.Operation, asked.Run.Environment = result.Apply, asked.Environment
		s.checks++
		return false, a.RecordRepeat(ctx, must(a.Recall(ctx, job.Work{Run: asked.Run, Item: job.Item{Name: pre}})), record.Repeat{Failure: map[bool]string{true: "The check GET /healthz failed."}[s.broken]})
	}
	return p.Next.ExecuteActivity(ctx, in)
}

func (s *story) version(c gate.Case) string {
	return strings.Fields(string(must(tree.ReadFile(c.Catalog.Tree, c.Declaration.Root+"/main.tf"))))[1]
}

func (s *story) plan(c gate.Case) (p change.Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cloud[c.Item.Name] != s.version(c) {
		p.Changes = []change.Change{{Address: "x.main", Verbs: []change.Verb{change.Update}}}
	}
	return p
}

func (s *story) promote() result.Run { return s.run(result.Promote, job.Request{}) }

func (s *story) apply(env target.Environment) result.Run {
	return s.run(result.Apply, job.Request{Environment: env})
}

func (s *story) run(op result.Operation, request job.Request) (run result.Run) {
	s.serial++
	request.Project = "shop"
	id, args := cmp.Or(string(s.nextID), fmt.Sprint(op, s.serial)), []any{request}
	s.nextID = ""
	for {
		var suite testsuite.WorkflowTestSuite
		suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
		env := suite.NewTestWorkflowEnvironment()
		env.SetStartTime(s.now)
		env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: id})
		env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{s}, DeadlockDetectionTimeout: time.Minute}).SetTestTimeout(time.Minute)
		workflows.Register(env, nil)
		activities.Register(env, s.engine)
		for i, e := range s.events {
			if e.do != nil {
				env.RegisterDelayedCallback(func() { s.events[i].do = nil; e.do() }, e.at.Sub(s.now))
			}
		}
		s.env, s.calls = env, 0
		env.ExecuteWorkflow(string(op), args...)
		s.now, s.env, s.mostCalls = s.clock(), nil, max(s.mostCalls, s.calls)
		err := env.GetWorkflowResult(&run)
		if fresh, ok := errors.AsType[*workflow.ContinueAsNewError](err); ok {
			var resumed *job.Run
			must(0, converter.GetDefaultDataConverter().FromPayloads(fresh.Input, &request, &resumed))
			s.histories, args = s.histories+1, []any{request, resumed}
			continue
		} else if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.HasDetails() {
			err = failed.Details(&run)
		}
		must(0, err)
		return run
	}
}

func (s *story) soFar() result.Run {
	return *must(query.Reader{Ledger: s.ledger}.Promotion(background, "shop", ""))
}

func (s *story) record(env target.Environment, name target.Name) record.Record {
	return must(s.engine.Attempts.Record(background, target.Scope{Project: "shop", Environment: env}.ID(name)))
}

// approve answers the approval that app awaits then, which must give this reason.
func (s *story) approve(d time.Duration, env target.Environment, reason string) {
	s.after(d, func() {
		open := s.record(env, "app").Open
		if open == nil || open.Awaiting == nil || !slices.Contains(open.Awaiting.Because, reason) {
			s.t.Errorf("app does not await an approval because %q: %+v", reason, open)
			return
		}
		must(0, s.env.SignalWorkflowByID("target/shop/"+string(env)+"/app", job.ApproveSignal, job.Decision{Digest: open.Awaiting.Digest, By: "someone"}))
	})
}

func (s *story) want(run result.Run, reason string, written ...string) {
	s.t.Helper()
	if len(run.Targets) == 1 {
		run.Reason += " " + run.Targets[0].Reason
	}
	if !strings.Contains(run.Reason, reason) || written != nil && !slices.Equal(s.written, slices.DeleteFunc(written, func(w string) bool { return w == "" })) {
		s.t.Errorf("%s: %s, having written %q\nwant %q, having written %q", run.Outcome, run.Reason, s.written, reason, written)
	}
}

const succeeded = "staging Succeeded, prod Succeeded."

func TestAThreeDaySoak(t *testing.T) {
	s := newStory(t, "after: staging, soak: 3d")
	s.engine.Runs.Limits.Follow = time.Hour
	s.release("v2", "pre", "app")
	for _, d := range []time.Duration{time.Hour, 71 * time.Hour} {
		s.after(d, func() {
			s.want(s.soFar(), "staging Succeeded, prod Pending. prod: It waits for the soak of 3d in staging, until Sun 2027-03-28 09:00:01 UTC.", "pre v2 Thu 09:00")
			s.env.SignalWorkflow(job.WakeSignal, nil)
		})
	}
	run := s.promote()
	s.want(run, succeeded, "pre v2 Thu 09:00", "app v2 Sun 09:00")
	if prod := run.Environments[1]; prod.Run == "" || len(prod.Targets) != 1 || run.Outcome != result.Succeeded {
		t.Errorf("the result is %+v", run)
	}
	if t.Log(s.checks, "rounds of checks in", s.histories, "fresh histories of at most", s.mostCalls, "activities"); s.checks < 430 || s.mostCalls > 300 {
		t.Error("the checks should be repeated every ten minutes, in short histories")
	}
}

func TestAWeekendFreeze(t *testing.T) {
	s := newStory(t, "after: staging, soak: 2h, "+weekend)
	s.engine.Runs.Limits.Follow = 3 * time.Hour
	s.merge(treetest.Files{"targets/pre/target.yaml": "environment: staging"})
	s.now = thursday.Add(29 * time.Hour)
	s.release("v2", "pre", "app")
	s.after(time.Hour, func() { s.want(s.soFar(), "After that, prod is frozen until Mon 2027-03-29 08:00 CEST.") })
	s.after(9*time.Hour, func() { s.want(s.soFar(), "prod: prod is frozen until Mon 2027-03-29 08:00 CEST.") })
	s.want(s.promote(), succeeded, "pre v2 Fri 14:00", "app v2 Mon 06:00")
}

func TestARevertDuringTheSoak(t *testing.T) {
	s := newStory(t, "after: staging, soak: 1h")
	s.release("v2", "pre", "app")
	s.after(59*time.Minute+59*time.Second, func() { s.release("v1", "pre", "app") })
	run := s.promote()
	if s.want(run, "staging Succeeded, prod Superseded.", "pre v2 Thu 09:00"); run.Environments[1].Run != "" || len(s.started) != 1 || run.SupersededBy != s.started[0] || !result.Promote.Names(run.SupersededBy) {
		t.Errorf("%q takes over, and %q were started, beside %q", run.SupersededBy, s.started, run.Environments[1].Run)
	}
	s.want(s.promote(), succeeded, "pre v2 Thu 09:00", "pre v1 Thu 10:00")
}

func TestARevertBetweenThePlanAndTheWrite(t *testing.T) {
	s := newStory(t, "after: staging")
	s.release("v2", "pre", "app")
	s.planned = func(name target.Name) {
		if name == "app" {
			s.release("v1", "pre", "app")
		}
	}
	if s.want(s.promote(), "staging Succeeded, prod Superseded.", "pre v2 Thu 09:00"); len(s.started) != 1 || !result.Promote.Names(s.started[0]) {
		t.Errorf("%q were started, where only a promotion should be", s.started)
	}
}

func TestAMergeThatChangesNothingInStagingAddsNoWait(t *testing.T) {
	s := newStory(t, "after: staging, soak: 1h")
	s.release("v2", "pre", "app")
	s.after(40*time.Minute, func() {
		s.merge(treetest.Files{"targets/pre/main.tf": "# v2 with a comment", "targets/app/main.tf": "# v3"})
	})
	s.want(s.promote(), "prod Superseded")
	s.want(s.promote(), succeeded, "pre v2 Thu 09:00", "app v3 Thu 10:00")
	s.release("v4", "app")
	s.want(s.promote(), succeeded, "pre v2 Thu 09:00", "app v3 Thu 10:00", "app v4 Thu 10:00")
}

func TestAFailedCheckStopsThePromotionAndBeginsTheSoakAnew(t *testing.T) {
	s := newStory(t, "after: staging, soak: 1h")
	s.release("v2", "pre", "app")
	s.after(30*time.Minute, func() { s.broken = true })
	s.want(s.promote(), "prod Failed. prod: The soak in staging has failed. pre: The check GET /healthz failed.", "pre v2 Thu 09:00")
	if len(s.notices) != 1 || !strings.Contains(s.notices[0], `"promotion_stopped"`) || !strings.Contains(s.notices[0], "GET /healthz") {
		t.Errorf("the notices are %q", s.notices)
	}
	s.want(s.apply("prod"), "Nobody approved", "pre v2 Thu 09:00")
	s.broken, s.now = false, thursday.Add(5*time.Hour)
	s.want(s.promote(), succeeded, "pre v2 Thu 09:00", "app v2 Thu 15:00")
}

func TestAFreezeThatIsMergedWhileItPlans(t *testing.T) {
	s := newStory(t, "after: staging")
	s.release("v2", "app")
	s.planned = func(target.Name) { s.rules("after: staging, freeze: {from: 2027-03-25, until: 2027-03-25}") }
	s.want(s.apply("prod"), "Nobody approved", "")
}

func TestAPromotionGivesWayToAFreezeThatBeginsWhileItPlans(t *testing.T) {
	s := newStory(t, "after: staging, freeze: {from: Thu 09:01, until: Thu 12:00}")
	s.release("v2", "app")
	s.planned = func(target.Name) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if begins := thursday.Add(time.Minute); s.now.Before(begins) {
			s.now = begins
		}
	}
	s.after(time.Hour, func() {
		if open := s.record("prod", "app").Open; open != nil {
			t.Errorf("it holds the slot: %+v", open)
		}
	})
	s.want(s.promote(), succeeded, "app v2 Thu 12:00")
}

func TestGoingEarlyTakesAnApprovalThatHistoryKeeps(t *testing.T) {
	s := newStory(t, "after: staging, soak: 3d, freeze: {from: Thu, until: Thu}")
	s.release("v2", "pre", "app")
	const early, frozen = "it goes ahead of its turn, since this commit has not passed its soak of 3d in staging", "it goes through a freeze, since prod is frozen until Fri 2027-03-26 00:00 UTC"
	s.approve(time.Minute, "prod", early)
	s.want(s.apply("prod"), "1 Succeeded", "app v2 Thu 09:01")
	must(0, s.ledger.View(background, target.Scope{Project: "shop", Environment: "prod"}, func(tx *ledger.Tx) error {
		if got := must(tx.History("app", job.Period{Limit: 1}))[0]; !slices.Equal(got.Decisions[0].Because, []string{early, frozen}) || !slices.Equal(got.Excused, []string{early, frozen}) {
			t.Errorf("history has %+v", got)
		}
		return nil
	}))
}

func TestAnApplyStopsAskingOnceTheFreezeIsOver(t *testing.T) {
	s := newStory(t, "freeze: {from: Thu 08:00, until: Thu 09:00:00}")
	s.now = thursday.Add(-time.Minute)
	s.release("v2", "app")
	s.want(s.apply("prod"), "1 Succeeded", "app v2 Thu 09:00")
}

func TestAnOrderCannotRemoveItself(t *testing.T) {
	for looser, says := range map[string]string{"": "no order", "after: staging": "after staging", "after: staging, soak: 1s": "after staging with a soak of 1s"} {
		s := newStory(t, "after: staging, soak: 1h")
		s.want(s.promote(), succeeded)
		s.rules(looser)
		s.merge(treetest.Files{"targets/app/main.tf": "# v1 with a comment"})
		s.want(s.promote(), "prod Succeeded", "")
		s.release("v2", "app")
		s.want(s.promote(), "prod Blocked", "")
		s.now = thursday.Add(4 * time.Hour)
		s.approve(time.Minute, "prod", "the order of prod is loosened, from after staging with a soak of 1h to "+says)
		s.want(s.promote(), "prod Succeeded", "app v2 Thu 13:01")
		s.release("v3", "app")
		s.want(s.promote(), "prod Succeeded", "app v2 Thu 13:01", "app v3 Thu 13:01")
	}
}

func TestLeavingAnEnvironmentWithAnOrderTakesAnApproval(t *testing.T) {
	s := newStory(t, "after: staging, soak: 1h")
	s.want(s.promote(), succeeded)
	s.merge(treetest.Files{"pinion.yaml": "project: shop", "targets/app/target.yaml": ""})
	s.want(s.apply("default"), "Nobody approved")
	s.approve(time.Minute, "default", "it leaves the environment prod, and with it that one's order and freezes")
	s.want(s.apply("default"), "1 Succeeded")
	s.release("v2", "app")
	s.want(s.apply("default"), "1 Succeeded")
}

func TestSeveralFollowOneAndToStopsShort(t *testing.T) {
	s := newStory(t, "")
	s.merge(treetest.Files{
		"pinion.yaml":            "project: shop\nenvironments: {prod: {after: staging, soak: 2h}, eu: {after: staging, soak: 1h}, last: {after: prod}}",
		"targets/eu/target.yaml": "environment: eu", "targets/last/target.yaml": "environment: last", "targets/own/main.tf": "# v2",
	})
	s.release("v2", "pre", "app", "eu", "last")
	s.want(s.run(result.Promote, job.Request{To: "nowhere"}), `There is no environment "nowhere"`, "")
	s.want(s.run(result.Promote, job.Request{To: "eu"}), "staging Succeeded, eu Succeeded.", "pre v2 Thu 09:00", "eu v2 Thu 10:00")
	s.want(s.promote(), "default Succeeded, staging Succeeded, eu Succeeded, prod Succeeded, last Succeeded.",
		"pre v2 Thu 09:00", "eu v2 Thu 10:00", "own v2 Thu 10:00", "app v2 Thu 11:00", "last v2 Thu 11:00")
}

func TestACancelledPromotionSaysSoInTheLedger(t *testing.T) {
	s := newStory(t, "after: staging, soak: 1h")
	s.release("v2", "pre", "app")
	s.after(10*time.Minute, func() { s.env.CancelWorkflow() })
	s.want(s.promote(), "prod: The promotion was cancelled before it reached this environment.", "pre v2 Thu 09:00")
	s.want(s.soFar(), "staging Succeeded, prod Failed.")
}

func TestAnApplyThatSaysItIsPromotedGetsNoFurther(t *testing.T) {
	s := newStory(t, "after: staging, soak: 1h")
	s.release("v2", "pre", "app")
	s.want(s.apply("staging"), "1 Succeeded")
	s.now = s.now.Add(2 * time.Hour) // Nobody has repeated the checks.
	s.want(s.run(result.Apply, job.Request{Environment: "prod", Promoted: true}), "has not soaked", "pre v2 Thu 09:00")
}

func (s *story) amend(env target.Environment, name target.Name, change func(*record.Record)) {
	must(0, s.ledger.Update(background, target.Scope{Project: "shop", Environment: env}, func(tx *ledger.Tx) error {
		r := must(tx.Record(name))
		change(&r)
		return tx.Put(name, r)
	}))
}

func TestARecordFromBeforeGuardsKeepsItsGuardWhenItMoves(t *testing.T) {
	s := newStory(t, "")
	s.merge(treetest.Files{"pinion.yaml": "project: shop", "targets/app/target.yaml": "{environment: prod, approval: required}"})
	guarded := must(s.Branch(background, ""))
	s.amend("prod", "app", func(r *record.Record) { r.Guard, r.Succeeded = nil, guarded })
	s.merge(treetest.Files{"targets/app/target.yaml": "", "targets/app/main.tf": "# v2"})
	s.want(s.apply("default"), "Nobody approved", "")
}

func TestATargetWithoutAStateCannotChangeItsNameAndEnvironmentAtOnce(t *testing.T) {
	s := newStory(t, "after: staging")
	const hosts = "playbooks: [site.yml]"
	s.merge(treetest.Files{"site.yml": "[]", "targets/old/target.yaml": "environment: prod\n" + hosts, "targets/old/main.tf": "# v1"})
	s.cloud["old"] = "v1"
	s.want(s.apply("prod"), "1 Succeeded")
	rename := func(from, to string) {
		s.merge(treetest.Files{"targets/" + to + "/target.yaml": hosts, "targets/" + to + "/main.tf": "# v1"})
		delete(s.files[len(s.files)-1], "targets/"+from+"/target.yaml")
		delete(s.files[len(s.files)-1], "targets/"+from+"/main.tf")
		s.cloud[target.Name(to)] = "v1"
	}
	rename("old", "new")
	s.want(s.apply("default"), "It changes what old managed in prod (playbook site.yml)")
	rename("new", "old")
	s.after(time.Minute, func() {
		must(0, s.env.SignalWorkflowByID("target/shop/default/old", job.ApproveSignal, job.Decision{Digest: s.record("default", "old").Open.Awaiting.Digest, By: "someone"}))
	})
	s.want(s.apply("default"), "1 Succeeded")
	rename("old", "new")
	s.want(s.apply("default"), "1 Succeeded")
}

func TestAPromotionDoesNotGoPastAWriteThatBecameUncertainAfterItBegan(t *testing.T) {
	for _, replaced := range []bool{false, true} {
		s := newStory(t, "after: staging, soak: 1h")
		s.release("v2", "pre", "app")
		s.after(10*time.Minute, func() {
			at := s.clock()
			s.amend("prod", "app", func(r *record.Record) {
				r.Uncertain = &record.Uncertainty{Attempt: r.Attempts, At: at, Fingerprint: r.Applied.Fingerprint}
			})
		})
		if replaced {
			s.after(20*time.Minute, func() { s.release("v3", "app") })
			s.nextID = s.promote().SupersededBy
		}
		s.want(s.promote(), "prod Blocked", "pre v2 Thu 09:00")
		s.want(s.promote(), succeeded)
	}
}

func TestAnInheritedSoakCannotRemoveItself(t *testing.T) {
	s := newStory(t, "")
	s.merge(treetest.Files{
		"pinion.yaml":             "project: shop\nenvironments: {prod: {after: staging}, staging: {after: dev, soak: 1h}}",
		"targets/own/target.yaml": "environment: dev", "targets/own/main.tf": "# v1",
	})
	s.want(s.promote(), succeeded)
	s.rules("after: staging")
	s.release("v2", "own", "app")
	s.want(s.promote(), "prod Blocked")
	s.approve(time.Minute, "prod", "the order of prod is loosened, from after staging and after dev with a soak of 1h to after staging")
	s.want(s.promote(), succeeded)
	s.release("v3", "app")
	s.want(s.promote(), succeeded)
}

func TestATargetThatIsBehindInACycleWaitsForTheFreezeToEnd(t *testing.T) {
	s := newStory(t, "after: staging, freeze: {from: Thu 08:00, until: Thu 10:00}")
	s.amend("prod", "app", func(r *record.Record) { r.Applied.Cycle = "what it read then" })
	s.cloud["app"] = "v0"
	s.after(time.Minute, func() { s.want(s.soFar(), "prod Pending. prod: prod is frozen") })
	s.want(s.promote(), succeeded, "app v1 Thu 10:00")
}

func TestAClosedChangeFollowsAMove(t *testing.T) {
	s := newStory(t, "")
	must(0, s.ledger.Update(background, target.Scope{Project: "shop", Environment: "prod"}, func(tx *ledger.Tx) error {
		return tx.CloseChange("old", []target.Name{"app"})
	}))
	s.merge(treetest.Files{"pinion.yaml": "project: shop", "targets/app/target.yaml": ""})
	s.want(s.apply("default"), "1 Succeeded")
	must(0, s.ledger.View(background, target.Scope{Project: "shop", Environment: "default"}, func(tx *ledger.Tx) error {
		if got := must(tx.Grants("other")); got[grant.Grant{Change: "old"}].Status != grant.Closed {
			t.Errorf("another Target has %v", got)
		}
		return nil
	}))
}

func TestAPromotionWithAMatrix(t *testing.T) {
	s := newStory(t, "")
	const rows = `{kind: ResourceMatrix, spec: {resources: [{order: 1, namespace: web, management_mode: terraform, provider: aws, account: "012345678901",
  region: eu-west-1, profile: 2C4G, lifecycle: permanent}]}}`
	s.merge(treetest.Files{})
	s.files[len(s.files)-1] = treetest.Files{
		"pinion.yaml":    "project: shop\nmatrix: rows/{environment}.yaml\nproviders: {aws: {provisioner: terraform}}\nenvironments: {live: {after: test, soak: 1h}}",
		"rows/test.yaml": rows, "rows/live.yaml": rows, "targets/web/main.tf": "# v2",
	}
	s.after(time.Minute, func() { delete(s.cloud, "web") }) // The rows share a name, and the story keeps one cloud for each name.
	s.want(s.promote(), "test Succeeded, live Succeeded.", "web v2 Thu 09:00", "web v2 Thu 10:00")
	if test, live := s.record("test", "web"), s.record("live", "web"); test.Applied == nil || live.Applied == nil || test.Identity.StateKey == live.Identity.StateKey {
		t.Errorf("each row should have its own record and state: %+v, %+v", test, live)
	}
}
