package steps

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"pinion/internal/adapter/tofu"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/workdir"
	"pinion/internal/parse/events"
	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// infrastructure is the plan of an OpenTofu root, and its apply.
type infrastructure struct{}

func (infrastructure) preview(ctx context.Context, w *workdir.Workdir, p *Preview) error {
	if w.Target.Mode.RunsOpenTofu() {
		if err := plan(ctx, w, p); err != nil {
			return err
		}
	}
	outputs := target.Values{}
	for name, forecast := range p.Forecasts {
		if outputs[name] = forecast.Value; forecast.Value == nil && !forecast.Changed {
			outputs[name] = p.Stored.Outputs[name].Value
		}
	}
	p.outputs = w.WithFacts(outputs)
	return nil
}

func plan(ctx context.Context, w *workdir.Workdir, p *Preview) (err error) {
	if rescue := w.Record().Rescued; rescue != nil {
		_, missing := os.Stat(rescue.File)
		p.RescueLost = missing != nil
	}
	w.MaskFormer(ctx)
	root, err := w.InitRoot(ctx, cmp.Or(p.MovesFrom, w.Target.StateKey), w.Creation())
	if err == nil {
		err = w.CopyReadStates()
	}
	if err != nil {
		return err
	}
	p.Key, p.Location, p.Resolved = w.Target.StateKey, w.Target.State.Location, w.ResolvedBy(root)
	// With nothing to destroy, a plan could only fail, on the inputs of upstreams that are gone too.
	if w.TearsDown() {
		if p.Stored, err = w.Pull(ctx, root); err != nil || len(p.Stored.Objects)+len(p.Stored.Outputs) == 0 {
			return err
		}
	}
	// The state is read after the plan, so that work done by hand in between is noticed. It is read after a
	// failure too: the complaint may quote one of its secrets.
	planned, failure := root.Plan(ctx, tofu.Request{Destroy: w.TearsDown(), Replace: w.Forced, JSONIfChanged: !p.ForPolicies && !readsEmptyPlan(w)})
	w.Warn(root.Warnings...)
	p.Stored, err = w.Pull(ctx, root)
	if err = cmp.Or(failure, err); err == nil {
		p.Plan, err = change.Classify(planned.Plan, w.Secrets)
	}
	if errors.Is(err, change.ErrUnsupported) {
		return result.Blocked.Because("Nothing was changed: %s.", err).Then("Upgrade Pinion, or use an older release of %s.", w.Target.Engine.Title()).Err()
	}
	if err := cmp.Or(err, w.RefuseSecretKeys(p.Plan)); err != nil {
		return err
	}
	p.Stored.Conceal(w.Secrets)
	p.root, p.Saved, p.Forecasts = root, record.PlanID(rand.Text()), change.Forecasts(planned.Plan, w.Secrets)
	p.Unmasked = planned.JSON
	p.Text, p.JSON = w.Show(p.Plan, planned)
	w.WarnOfCheckout(planned.Plan)
	if planned.JSON != nil {
		p.Stored.Reads = state.PlannedReads(planned.JSON) // An empty plan is not applied, so no state would show a new read.
	}
	w.WarnOfHiddenReads(p.Stored)
	if r := w.Record(); len(p.Stored.Objects) == 0 && len(p.Plan.Changes) > 0 && r.Wrote == "" && !r.Holds() {
		return lookElsewhere(ctx, w, root, p.Plan)
	}
	return nil
}

// readsEmptyPlan reports whether a plan that changes nothing has anything to tell: to an Apply, that the state should be
// refreshed; to whatever takes the root's outputs, which of those are secret; and which secrets to mask in the log of
// the before commands.
func readsEmptyPlan(w *workdir.Workdir) bool {
	t := w.Target
	return !w.Run.Operation.OnlyReads() || len(t.Before)+len(t.Playbooks)+len(t.Units)+len(t.Delegations) > 0 ||
		w.Run.Operation == result.Plan && slices.ContainsFunc(w.Catalog.Targets, func(other registry.Target) bool { return slices.Contains(other.Sources(), t.Name) })
}

// ready is reached only after other writes. Any other plan is applied as it was saved, by the worker that has it.
func (infrastructure) ready(ctx context.Context, w *workdir.Workdir, _ job.Step) (attempt.Write, error) {
	r, p := w.Record(), &Preview{}
	if err := plan(ctx, w, p); err != nil {
		return attempt.Write{}, err
	}
	if p.root == nil || p.Plan.Sum() != r.Open.Cleared.Replan || p.Stored.Mark != r.State {
		return attempt.Write{}, result.Blocked.For(result.PlanChanged, "After the steps before it, the plan is not the one that was previewed. It is now: %s.", p.Plan.Tally()).
			Then("Run again.").Err()
	}
	return apply(w, p), nil
}

const (
	// After a write, the state is read even if the worker is stopping, but not for ever.
	pullTimeout = time.Minute
	pullTries   = 3
)

func apply(w *workdir.Workdir, p *Preview) attempt.Write {
	unsaved, live := attempt.Unsaved(w.ID(), p.root.Unsaved(), p.Stored.Mark), newApplyLog(w.NewLive(), p.Plan)
	return attempt.Write{Plan: p.Plan, Unsaved: &unsaved, Report: live.Report, Execute: func(ctx context.Context, inFlight func([]change.Address)) record.Evidence {
		defer live.release()
		ran, neverStarted := p.root.Apply(ctx, w.Worker.Own.Lock, live.say, func(log *events.Log) {
			statuses := log.Statuses(p.Plan.Changes)
			live.count(statuses)
			inFlight(withStatus(statuses, change.Unfinished, change.NotStarted, change.Unknown))
		})
		e := applied(w, p.Plan, ran, neverStarted)
		live.count(e.Statuses)
		if e.Rescue = attempt.Rescue(w.Worker.Dir, unsaved); e.Rescue != nil {
			refused(w, &e)
		} else if after, err := reread(w, p.root); err == nil {
			e.State = record.NewSnapshot(after, p.Stored)
			w.WarnOfHiddenReads(after)
		} else if e.Verdict.Outcome != result.Blocked {
			e.Doubt = cmp.Or(e.Doubt, "the state could not be read afterwards: "+err.Error())
		}
		w.Warn(ran.Log.Warnings...)
		e.Verdict, e.Doubt, e.Notes = w.Masked(e.Verdict), w.Clip(e.Doubt), w.Notes()
		return e
	}}
}

// applied is what an apply's exit and log prove.
func applied(w *workdir.Workdir, plan change.Plan, ran tofu.Applied, neverStarted error) record.Evidence {
	e := record.Evidence{Statuses: ran.Log.Statuses(plan.Changes)}
	e.InFlight = withStatus(e.Statuses, change.Unfinished)
	if neverStarted != nil || ran.Log.Whole() && !ran.Exit.Killed {
		e.Untouched = plan.Addresses(func(c change.Change) bool { return c.Destructive() && !ran.Log.Started(c.Address) })
	}
	// A host that was made anew has a new key.
	if slices.ContainsFunc(plan.Changes, func(c change.Change) bool { return c.Destructive() && e.Statuses[c.Address] != change.NotStarted }) {
		e.HostKeys = record.HostKeys{}
	}
	engine := w.Target.Engine
	progress := fmt.Sprintf("%d of %s", len(withStatus(e.Statuses, change.Done)), problem.Count(len(plan.Changes), "change"))
	switch lock := ran.Log.Locked(); {
	case neverStarted != nil:
		e.Verdict = result.Failed.Because("%s was not started, and nothing was changed: %s.", engine.Title(), neverStarted).Then("Run again.")
	case ran.Exit.Killed:
		e.Doubt = engine.Title() + " was killed"
	case ran.Exit.OK() && plan.Empty():
		e.Verdict = record.Done("")
	case ran.Exit.OK():
		e.Verdict = record.Done(plan.Tally())
	case !ran.Log.Whole():
		e.Doubt = engine.Title() + " or a provider ended without saying what it had done"
	case lock != nil:
		e.Verdict = gate.Locked(w.ID(), w.Target, *lock, time.Now())
	case ran.Exit.Interrupted:
		e.Verdict = result.Failed.Because("%s was interrupted after %s.", engine.Title(), progress).Then("Run again to make the remaining changes. Those that finished are saved in the state.")
	default:
		e.Verdict = result.Failed.Because("%s apply failed after %s: %s", engine.Program(), progress, problem.Sentence(errors.New(strings.Join(ran.Log.Errors, "\n")))).
			ThenRun(result.Show(w.ID()), "The changes that finished are saved in the state. Fix the resource that the error names, in the configuration or at the provider, and run again. For the log:")
	}
	return e
}

// refused lets a state that the backend refused speak for the apply. If that file is of no use, nothing records what
// was done.
func refused(w *workdir.Workdir, e *record.Evidence) {
	// Its secrets may be in the log. An encrypted one cannot be read here.
	if data, err := os.ReadFile(e.Rescue.File); err == nil {
		_, _ = state.Parse(data, w.Secrets)
	}
	if tree.Within(w.Dir, e.Rescue.File) {
		w.Dir = "" // It could not be moved, so the folder stays until the worker's own is cleared.
	}
	if e.Verdict, e.Doubt = gate.Unsaved(w.ID(), w.Target, *e.Rescue, e.Rescue.Refused), ""; !e.Rescue.Supersedes(e.Rescue.Refused) {
		e.Doubt, e.InFlight = "the backend refused the state, and no usable copy was left", withStatus(e.Statuses, change.Done, change.Unfinished, change.Unknown)
	}
}

func reread(w *workdir.Workdir, root *tofu.Root) (state.State, error) {
	ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
	defer cancel()
	for try := 1; ; try++ {
		if after, err := w.Pull(ctx, root); err == nil || try == pullTries {
			return after, err
		}
		time.Sleep(time.Duration(try) * time.Second / 2)
	}
}

func withStatus(statuses map[change.Address]change.Status, wanted ...change.Status) []change.Address {
	var addresses []change.Address
	for address, status := range statuses {
		if slices.Contains(wanted, status) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}
