package client

import (
	"context"
	"slices"
	"time"

	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Promoted waits for a promotion's result.
func (c *Client) Promoted(ctx context.Context, project target.Project, id result.RunID) (result.Run, error) {
	run, cause, err := c.await(ctx, id)
	if err != nil {
		return run, err
	} else if cause != nil {
		return (&follower{Client: c, op: result.Promote, id: id, seen: job.Progress{Scope: target.Scope{Project: project}}}).lost(cause), nil
	}
	return c.whole(ctx, run), nil
}

// Watch tells w how a run goes that another has started, or is about to. It returns once that has ended, or ctx has.
func (c *Client) Watch(ctx context.Context, op result.Operation, id result.RunID, every time.Duration, w Watcher) {
	for f := (follower{Client: c, op: op, id: id, watcher: w}); ; {
		// Asked first, so that the last look comes after the run's end.
		running, err := c.Running(ctx, string(id))
		earlier := slices.Clone(f.running)
		f.look(ctx)
		f.lookAtSlots(ctx, earlier)
		if !running && err == nil && f.seen.Revision != "" {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
	}
}
