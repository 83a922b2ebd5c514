package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinion/internal/app/client"
	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
)

const (
	// A worker says in its ledger that it uses it this often, and is believed for this long.
	attendEvery = 30 * time.Second
	attendsFor  = 5 * time.Minute
	// beatsToWait is how many of its beats a member may miss before it counts as dead.
	beatsToWait = 4
)

// MismatchError is a worker whose ledger or projects are not those of another in its namespace. No restart fixes that.
type MismatchError struct{ error }

// Join proves that this worker has the ledger and the projects of every live worker in the namespace, and shows it to
// them until leave is called. It then ends the workflows that another release has left open. Call it before Serve.
//
// Two workers that could not see each other at first may both have joined. Once they do, mismatched gets that error.
func (w *Worker) Join(ctx context.Context, c *client.Client, mismatched chan<- error) (leave func(), err error) {
	self := client.Member{Worker: w.equipment.Own.Worker, Projects: digest.Of(w.Projects())}
	if w.settings.Role != ApplyRole {
		self.Queues = append(self.Queues, job.PlanQueue)
	}
	if w.settings.Role != PlanRole {
		self.Queues = append(self.Queues, job.MainQueue)
	}
	// The ledger comes first, so that whoever sees the worker in Temporal also finds it there.
	if _, err := w.ledger.Attend(ctx, self.Worker, attendsFor); err != nil {
		return nil, err
	}
	attending, leave := context.WithCancel(context.WithoutCancel(ctx))
	go c.Attend(attending, self)
	go w.watchMembers(attending, c, self, mismatched)
	if err = w.checkMembers(ctx, c, self); err == nil {
		err = w.endForeign(ctx, c)
	}
	if err != nil {
		leave()
	}
	return leave, err
}

// watchMembers takes a mismatch for true only when it lasts. A worker that is being refused shows for some seconds, and
// so does one that is slower to find the ledger again after an outage.
func (w *Worker) watchMembers(ctx context.Context, c *client.Client, self client.Member, mismatched chan<- error) {
	for previous := ""; endpoint.Sleep(ctx, attendEvery) == nil; {
		_, _ = w.ledger.Attend(ctx, self.Worker, attendsFor) // A ledger that is away shows in every run.
		switch err := w.checkMembers(ctx, c, self); {
		case !errors.As(err, new(MismatchError)):
			previous = ""
		case err.Error() == previous:
			mismatched <- err
			return
		default:
			previous = err.Error()
		}
	}
}

// checkMembers waits until Temporal lists this worker, so that of two that join at once, at least one sees the other.
// One that differs from it may be dead, which only the lack of its beats can show.
func (w *Worker) checkMembers(ctx context.Context, c *client.Client, self client.Member) error {
	heard, since := map[record.Worker]time.Time{}, time.Now()
	for {
		members, err := c.Members(ctx)
		// A server that is short of CPU fails some calls.
		if err != nil && time.Since(since) < beatsToWait*client.MemberBeat && endpoint.Sleep(ctx, time.Second/2) == nil {
			continue
		} else if err != nil {
			return fmt.Errorf("the namespace's workers cannot be listed: %w", err)
		}
		sharing, err := w.ledger.Attend(ctx, self.Worker, attendsFor)
		if err != nil {
			return err
		}
		settled := slices.ContainsFunc(members, func(m client.Member) bool { return m.Worker == self.Worker })
		for _, m := range members {
			difference := w.difference(self, m, sharing)
			if first, known := heard[m.Worker]; difference == nil {
				continue
			} else if !known {
				heard[m.Worker], since = m.Heard, time.Now()
			} else if m.Heard.After(first) {
				return MismatchError{difference}
			}
			settled = false
		}
		if settled || time.Since(since) > beatsToWait*client.MemberBeat {
			return nil
		}
		if err := endpoint.Sleep(ctx, min(10*time.Millisecond+time.Since(since), time.Second/2)); err != nil {
			return err
		}
	}
}

func (w *Worker) difference(self, other client.Member, sharing []record.Worker) error {
	switch {
	case !slices.Contains(sharing, other.Worker):
		return fmt.Errorf("the worker %s serves this Temporal namespace with another ledger, so this one takes no work: "+
			"give both the same --ledger, or this one a --namespace of its own", other.Worker)
	case other.Projects != self.Projects:
		return fmt.Errorf("the worker %s serves this Temporal namespace with other projects than %s, so this one takes no work: "+
			"give both the same --repo list. To change that list, stop every worker first", other.Worker, problem.Some(w.Projects(), 10))
	}
	return nil
}

func (w *Worker) endForeign(ctx context.Context, c *client.Client) error {
	if w.settings.Role == PlanRole {
		return nil
	}
	ended, err := c.EndForeign(ctx, func(identity string) bool { return strings.HasSuffix(identity, formatTag) })
	for _, id := range ended {
		w.settings.Log.Warn("A workflow of another release was ended; the next Apply takes over", "workflow", id)
	}
	if err != nil {
		return fmt.Errorf("the open workflows cannot be checked for those of another release: %w", err)
	}
	return nil
}
