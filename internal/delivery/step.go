package delivery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"pinion/internal/change"
	"pinion/internal/gate"
	"pinion/internal/grant"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
)

// ending is how a write ended.
type ending struct {
	verdict result.Verdict
	// doubt says why its end was not seen, or is "".
	doubt string
	// inFlight goes with a doubt. Without any, what was last reported stands.
	inFlight []change.Address
	// store records what the write found out, in the transaction that ends the step.
	store func(*ledger.Tx, *record.Record) error
}

// write changes a service, and reports the objects that are not known to be done whenever they change.
type write func(ctx context.Context, inFlight func([]change.Address)) ending

// startOrObserve carries out a write if this call wins its step. Otherwise it reports what is recorded.
// Once begun, the write no longer heeds ctx: it finishes even if Temporal cannot be reached.
func (e *Engine) startOrObserve(ctx context.Context, w job.Write, c gate.Case, plan change.Plan, act write) (result.Verdict, error) {
	asked := time.Now()
	won, v, err := e.begin(ctx, w, c, plan)
	if !won || err != nil {
		return v, err
	}
	e.Log.Info("A write began", "run", w.Run.ID, "target", w.ID().String(), "attempt", w.Number, "step", w.Step)
	leased, interrupt := context.WithCancel(e.interrupted)
	defer interrupt()
	var inFlight atomic.Pointer[[]change.Address]
	kept, release := context.WithCancel(context.Background())
	defer release()
	go e.keepLease(kept, w, asked, &inFlight, interrupt)

	end := act(leased, func(addresses []change.Address) { inFlight.Store(&addresses) })

	// The ledger gets a few leases' time to come back. After that, the step is uncertain.
	patient, giveUp := context.WithTimeout(context.Background(), 4*e.Limits.Lease)
	defer giveUp()
	for e.finish(patient, w, end) != nil && patient.Err() == nil {
		time.Sleep(e.Limits.Lease / 30)
	}
	return e.Observe(patient, w)
}

// begin is the one transaction between a plan and its first effect: it takes the step and spends the grants.
func (e *Engine) begin(ctx context.Context, w job.Write, c gate.Case, plan change.Plan) (won bool, v result.Verdict, err error) {
	if e.draining.Err() != nil {
		return false, v, errStopping
	}
	name := c.Item.Name
	err = e.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		if err := recall(tx, &c); err != nil {
			return err
		}
		r := c.Records[name]
		if !r.IsOpen(w.Number, w.Holder) || !r.Open.Due(w.Step) || w.Step == result.ApplyPlan && r.Open.Cleared.Plan != w.Saved.ID {
			v, err = observe(tx, w)
			return err
		}
		// A neighbour may have begun to write since it was checked. From this transaction on, it sees this write.
		if !r.Open.Wrote() {
			if v, _ = c.Neighbours(func(target.Name) bool { return true }); v.Stops() {
				return nil
			}
		}
		book, err := tx.Book(name)
		if err != nil {
			return err
		}
		spent, missing := book.Spend(r.Open.Print.Grants, c.NeedGrants(plan))
		if len(missing) > 0 {
			v = result.Blocked.Because("%s", book.Explain(r.Open.Print.Grants, missing)).Then("Run again: that prints the permission file to merge.")
			return nil
		}
		r.Begin(record.Step{
			Name: w.Step, Worker: e.Desk.Worker, Until: tx.Now.Add(e.Limits.Lease),
			Spent:    slices.SortedFunc(maps.Keys(spent), grant.Compare),
			InFlight: plan.All(), Doomed: plan.Addresses(change.Change.Destructive),
		})
		won = true
		return errors.Join(tx.Enter(name, spent), tx.Put(name, r))
	})
	return won, v, err
}

var errLeaseLost = errors.New("the step's lease has lapsed")

// whileRunning changes the record of a step that this worker began and that nobody has given up on.
func (e *Engine) whileRunning(ctx context.Context, w job.Write, change func(*ledger.Tx, *record.Record) error) error {
	return e.Ledger.Update(ctx, w.Run.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Unsettled(w.Item.Name)
		if err != nil {
			return err
		}
		if step := r.Open.Running(); step == nil || step.Name != w.Step || !r.IsOpen(w.Number, w.Holder) {
			return errLeaseLost
		}
		if err := change(tx, &r); err != nil {
			return err
		}
		return tx.Put(w.Item.Name, r)
	})
}

// keepLease renews the lease until ctx ends. If two thirds of it pass unrenewed, it interrupts the write, which
// leaves a third for stopping. It counts from before each request, so a slow ledger cannot stretch the lease.
func (e *Engine) keepLease(ctx context.Context, w job.Write, renewed time.Time, inFlight *atomic.Pointer[[]change.Address], interrupt func()) {
	lease := e.Limits.Lease
	watchdog := time.AfterFunc(time.Until(renewed.Add(lease*2/3)), interrupt)
	defer watchdog.Stop()
	tick := time.NewTicker(min(lease/6, time.Second/2))
	defer tick.Stop()
	var stored *[]change.Address
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		asked, latest := time.Now(), inFlight.Load()
		if latest == stored && asked.Sub(renewed) < lease/8 {
			continue
		}
		once, cancel := context.WithTimeout(ctx, lease/3)
		err := e.whileRunning(once, w, func(tx *ledger.Tx, r *record.Record) error {
			step := r.Open.Running()
			if step.Until = tx.Now.Add(lease); latest != nil && len(*latest) > 0 {
				step.InFlight = *latest
			}
			return nil
		})
		cancel()
		if errors.Is(err, errLeaseLost) {
			interrupt()
			return
		} else if err == nil {
			renewed, stored = asked, latest
			watchdog.Reset(time.Until(renewed.Add(lease * 2 / 3)))
		}
	}
}

// finish records the end of a step, unless it has been declared uncertain meanwhile: others have acted on that.
func (e *Engine) finish(ctx context.Context, w job.Write, end ending) error {
	err := e.whileRunning(ctx, w, func(tx *ledger.Tx, r *record.Record) error {
		if end.doubt == "" {
			r.Finish(end.verdict)
			return end.store(tx, r)
		}
		if len(end.inFlight) > 0 {
			r.Open.Running().InFlight = end.inFlight
		}
		r.Doubt(end.doubt, tx.Now)
		return end.store(tx, r)
	})
	if errors.Is(err, errLeaseLost) {
		return nil
	}
	return err
}

// Observe says how a step stands: with no outcome if it has not begun, and Running under a live lease.
func (e *Engine) Observe(ctx context.Context, w job.Write) (v result.Verdict, err error) {
	err = e.Ledger.Update(ctx, w.Run.Scope, func(tx *ledger.Tx) (err error) {
		v, err = observe(tx, w)
		return err
	})
	if err == nil && v.Outcome == result.Running {
		err = Sweep(ctx, e.Dir, e.Ledger)
	}
	return v, err
}

func observe(tx *ledger.Tx, w job.Write) (result.Verdict, error) {
	r, err := tx.Unsettled(w.Item.Name)
	if err != nil {
		return result.Verdict{}, err
	}
	if !r.IsOpen(w.Number, w.Holder) {
		return gate.Over(w.Number), nil
	}
	// A lapse is recorded before it is reported, so that a late worker cannot contradict the report.
	if r.Open.Running() != nil {
		if r.Settle(tx.Now); r.Open.Running() == nil {
			err = tx.Put(w.Item.Name, r)
		}
	}
	if step := record.Find(r.Open.Steps, w.Step); step != nil {
		return step.Verdict, err
	}
	return result.Verdict{}, err
}
