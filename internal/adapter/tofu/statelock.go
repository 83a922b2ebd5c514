package tofu

import (
	"context"

	"pinion/internal/parse/events"
)

// Lock returns the lock that someone holds on the state, or nil. No command only reads a lock, so it runs one that
// takes the lock and then finds nothing to do.
func (r *Root) Lock(ctx context.Context) (*events.Lock, error) {
	if r.missing != nil {
		return nil, nil
	}
	complaints, log := &capped{limit: maxComplaint}, r.events()
	err := r.run(ctx, command{name: "untaint", args: []string{"-allow-missing", "pinion_absent.absent"}, variables: true, locks: true, complaints: complaints})
	if err == nil {
		return nil, nil
	}
	log.ReadText(complaints.lines())
	if lock := log.Locked(); lock != nil && lock.ID != "" {
		return lock, nil
	}
	return nil, r.failed("untaint", explained(log, err))
}

// Unlock frees the lock with this ID. The backend refuses if it has another.
func (r *Root) Unlock(ctx context.Context, id string) error {
	return r.failed("force-unlock", r.runOnBackend(ctx, command{name: "force-unlock", args: []string{"-force", id}, output: r.Log}))
}
