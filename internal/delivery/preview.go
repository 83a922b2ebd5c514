package delivery

import (
	"context"
	"errors"
	"slices"

	"pinion/internal/change"
	"pinion/internal/digest"
	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
)

// shownChanges is how many changes an approver sees without asking the ledger.
const shownChanges = 25

// Preview prepares the inputs, makes a fresh plan, previews the release steps and judges them together. If they
// may be carried out, the saved plan stays on this worker for a short while.
func (e *Engine) Preview(ctx context.Context, a job.Attempt) (job.Preview, error) {
	ctx, done, err := e.turn(ctx)
	if err != nil {
		return job.Preview{}, err
	}
	defer done()
	c, err := e.recalled(ctx, a.Work)
	if err != nil {
		return job.Preview{}, err
	}
	if r := c.Records[c.Item.Name]; !r.IsOpen(a.Number, a.Holder) {
		return job.Preview{Verdict: gate.Over(a.Number), Step: result.PrepareInputs}, nil
	} else if r.Open.Wrote() {
		return begun(a, r.Open), nil
	}
	b := e.newBench(c)
	preview, err := b.preview(ctx, a)
	if preview.Saved == nil || preview.Saved.Queue == "" || err != nil {
		b.close()
	}
	return preview, err
}

// begun is the preview of an attempt that has been reset to before a write that it made.
func begun(a job.Attempt, open *record.Attempt) job.Preview {
	preview := job.Preview{Digest: a.Approved, Releases: stepsOf(open.Cleared), Delegations: open.Cleared.Delegations}
	if open.Cleared.Plan != "" {
		preview.Saved = &job.SavedPlan{ID: open.Cleared.Plan}
	}
	return preview
}

func (b *bench) preview(ctx context.Context, a job.Attempt) (job.Preview, error) {
	b.approved = a.Approved != ""
	step, err := result.PrepareInputs, refuse(b.room())
	if err == nil {
		err = b.prepareToWrite(ctx)
	}
	if err == nil {
		err = b.checkLocation(ctx)
	}
	if err == nil && a.Approved != "" {
		err = b.moveState(ctx, a)
	}
	var s survey
	if err == nil {
		step = result.CreatePlan
		s, err = b.survey(ctx)
	}
	keepLog := b.keepLog(result.CreatePlan)
	log := func(tx *ledger.Tx) error { return errors.Join(keepLog(tx), amend(tx, a, b.addWarnings)) }
	if v, err := b.verdict(ctx, err); err != nil {
		return job.Preview{}, err
	} else if v.Stops() {
		_, err := b.whileOpen(ctx, a, func(tx *ledger.Tx, _ *record.Record) error { return log(tx) })
		return job.Preview{Verdict: v, Step: step}, err
	}
	preview, err := b.propose(ctx, a, b.Case, s, log)
	if err == nil && preview.Saved != nil && preview.Saved.Queue != "" {
		b.plans.keep(preview.Saved.ID, savedPlan{bench: b, survey: s})
	}
	return preview, err
}

// room refuses to start a write whose state might not fit on the disk.
func (e *Engine) room() result.Verdict {
	if free, err := e.Dir.Free(); err == nil && free < e.MinFree {
		return result.Blocked.Because("The worker's disk has %d MiB free, and a write needs %d MiB.", free>>20, e.MinFree>>20).
			Then("Free some space in %s, and run again.", e.Dir)
	}
	return result.Verdict{}
}

// propose judges a survey against the ledger, and clears the attempt to write if nothing more is needed.
// The records in c are those from which the inputs were taken.
func (e *Engine) propose(ctx context.Context, a job.Attempt, c gate.Case, s survey, log func(*ledger.Tx) error) (preview job.Preview, err error) {
	name, inputs := c.Item.Name, c.Records.Inputs(c.Declaration)
	over, err := e.whileOpen(ctx, a, func(tx *ledger.Tx, r *record.Record) error {
		if r.Open.Wrote() {
			preview = begun(a, r.Open)
			return nil
		}
		book, err := tx.Book(name)
		if err != nil {
			return err
		}
		c.Records[name] = *r
		j := c.Judge(s.findings(book, tx.Now))
		preview = outline(a, r.Open, s, j, inputs)

		r.Open.Cleared = nil
		if !j.State.Stops() && !j.Permission.Stops() && (!preview.Awaits() || preview.Digest == a.Approved) {
			r.Open.Cleared = s.clearance(c, inputs)
			if preview.Releases, preview.Delegations = stepsOf(r.Open.Cleared), s.delegated.waits; r.Open.Cleared.Plan != "" {
				preview.Saved = &job.SavedPlan{Queue: e.Queue(), ID: r.Open.Cleared.Plan}
			}
			s.services.clear(r)
			for i := range s.delegated.plan.Changes {
				s.delegated.plan.Changes[i].Status = change.NotStarted
			}
		}
		if j.Unrecorded {
			err = closeGrants(tx, c)
		}
		// An empty state is recorded only once its loss has been accepted, and then by the write if there is one.
		settled := r.Open.Cleared != nil && preview.Saved == nil
		if c.Declaration.Mode.RunsOpenTofu() && !j.State.Stops() && (settled || !j.Unaccepted && (len(s.stored.Objects) > 0 || r.Rescued != nil)) {
			r.Observe(s.stored, s.stored)
			r.Location, r.Unadopted = s.location, j.Unadopted
		} else if r.Open.Cleared != nil {
			r.Location = s.location
		}
		if r.Location == s.location && s.key != c.Declaration.StateKey {
			r.ShownKey = s.key
		}
		return errors.Join(err, log(tx), amend(tx, a, func(t *result.Target) { s.describe(t, j) }))
	})
	if over.Stops() {
		preview = job.Preview{Verdict: over, Step: result.CreatePlan}
	}
	return preview, err
}

// outline is a judged survey as a history may hold it, with the digest that an approval of it must name.
func outline(a job.Attempt, open *record.Attempt, s survey, j gate.Judgement, inputs digest.Digest) job.Preview {
	p := job.Preview{
		Verdict: j.State, Step: result.CreatePlan, Permission: result.Target{Target: a.Item.Name, Verdict: j.Permission}.Brief().Verdict,
		Consents: slices.Concat(a.Consents, j.Consents), Tally: s.whole().Tally(),
	}
	if !p.Awaits() {
		return p
	}
	p.Changes = result.Target{Changes: change.Foremost(s.whole().Changes, shownChanges)}.Brief().Changes
	p.Digest = digest.Of([]digest.Digest{
		digest.Of(a.Run.Operation), digest.Of(a.ID()), open.Print.Sum(), digest.Of(a.Number), digest.Of(a.Holder),
		s.whole().Outline(), digest.Of(s.playbooks), digest.Of(p.Consents), inputs,
	})
	return p
}
