package gate

import (
	"fmt"

	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
)

// byHand is the command line that runs OpenTofu on the Target's state, from the top of a checkout.
func byHand(d target.Declaration, command string) string {
	tofu := "tofu -chdir=" + ShellWord(d.Root)
	setUp := tofu + " init -reconfigure"
	if d.Backend.Keyed {
		setUp += " -backend-config=" + ShellWord(d.Backend.KeySetting()+"="+d.Backend.KeyValue(d.StateKey))
	}
	return fmt.Sprintf("%s && %s %s", setUp, tofu, command)
}

// Locked is the verdict on a state whose lock someone else has. Pinion never breaks a lock.
func Locked(d target.Declaration, lockID string) result.Verdict {
	v := result.Blocked.Because("Another process holds the lock on the state %s.", d.StateKey)
	// A local or pg lock ends with its holder, and cannot be broken from outside.
	if lockID == "" || d.Backend.Type == target.LocalBackend || d.Backend.Type == "pg" {
		return v.Then("Wait for that OpenTofu process, or end it: the lock goes with it. Then run again.")
	}
	return v.Then("If that process is gone, free the lock from the top of a checkout, and run again:\n  %s",
		byHand(d, "force-unlock -force "+ShellWord(lockID)))
}

// Unsaved is the verdict on a state that the backend refused.
func Unsaved(d target.Declaration, rescue record.Rescue) result.Verdict {
	v := result.Failed.Because("The backend refused the state, so the only record of the last changes is %s on %s.", rescue.File, rescue.Host)
	switch {
	case d.Backend.InDataDir():
		return v.Then("Copy that file over state/<project>/%s in the data directory, and run again.", d.StateKey)
	case d.Encryption != nil:
		return v.Then("Once the backend works, go to the top of a checkout, decrypt that file as Pinion's docs/state.md shows, push it, and run again:\n  %s",
			byHand(d, `state push "$PWD/plain.tfstate"`))
	}
	return v.Then("Once the backend works, push that file from the top of a checkout, and run again:\n  %s",
		byHand(d, "state push "+ShellWord(rescue.File)))
}
