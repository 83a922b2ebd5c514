package gate

import (
	"fmt"
	"strings"
	"time"

	"pinion/internal/parse/events"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// describe leaves out the lock's age if now is zero.
func describe(lock events.Lock, now time.Time) string {
	text := strings.TrimSpace("the lock " + lock.ID)
	if lock.Who != "" {
		text += ", taken by " + lock.Who
	}
	if lock.Operation != "" {
		text += " for " + lock.Operation
	}
	if !lock.Created.IsZero() {
		if text += " at " + lock.Created.UTC().Format(time.RFC3339); !now.IsZero() {
			text += fmt.Sprintf(" (%s ago)", max(now.Sub(lock.Created), 0).Round(time.Second))
		}
	}
	return text
}

// breakable is false for a local or pg lock, which ends with its holder and cannot be freed from outside.
func breakable(t *registry.Target, lock events.Lock) bool {
	return lock.ID != "" && t.Backend.Declared && t.Backend.Type != target.LocalBackend && t.Backend.Type != target.PGBackend
}

// Locked is the verdict on a state whose lock someone else has. Pinion never frees a lock by itself.
func Locked(id target.ID, t *registry.Target, lock events.Lock, now time.Time) result.Verdict {
	v := result.Blocked.For(result.StateLocked, "Another process holds the lock on the state %s.", t.StateKey)
	if lock != (events.Lock{}) {
		v.Reason += " It is " + describe(lock, now) + "."
	}
	if !breakable(t, lock) {
		return v.Then("Wait for that %s process, or end it, which releases the lock. Then run again.", t.Engine.Title())
	}
	return v.ThenRun(result.Unlock.Named(id), "Wait for that process. If it is gone, free the lock with this command, approve that, and run again:")
}

func (c Case) judgeLock(lock *events.Lock) (j Judgement) {
	switch {
	case lock == nil:
	case !breakable(c.Target(), *lock):
		j.State = Locked(c.ID(), c.Target(), *lock, time.Time{})
	default:
		j.ApprovalReasons = []string{"it frees " + describe(*lock, time.Time{}) + ", which is safe only if that process is gone"}
	}
	return j
}
