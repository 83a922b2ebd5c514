package gate

import (
	"fmt"
	"strings"

	"pinion/internal/parse/state"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// byHand is the command line that runs the engine on the Target's state, from the top of a checkout.
func byHand(t *registry.Target, command string) string {
	var steps []string
	for _, before := range t.Before {
		steps = append(steps, shellWords(before.Words))
	}
	engine := t.Engine.Program() + " -chdir=" + problem.ShellWord(t.Root)
	setUp := engine + " init -reconfigure"
	for _, s := range t.BackendConfig {
		if s.File != "" {
			setUp += ` -backend-config="$PWD"/` + problem.ShellWord(s.File)
		} else {
			setUp += " -backend-config=" + problem.ShellWord(s.Option())
		}
	}
	if t.Backend.Keyed && (t.Backend.Declared || !t.Unseen) {
		setUp += " -backend-config=" + problem.ShellWord(t.KeySetting()+"="+t.Backend.KeyValue(t.StateKey))
	}
	if steps = append(steps, setUp); !t.Workspace.IsDefault() {
		steps = append(steps, engine+" workspace select "+problem.ShellWord(t.Workspace.Name()))
	}
	return strings.Join(append(steps, engine+" "+command), " && ")
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = problem.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}

// Unsaved is the verdict on a state that the backend refused. It advises putting that file in the stored state's place
// only where nothing can be lost by it.
func Unsaved(id target.ID, d *registry.Target, rescue record.Rescue, stored state.Mark) result.Verdict {
	if !rescue.Supersedes(stored) {
		return result.Failed.For(result.StateUnsaved, "The backend refused the state, and %s on %s cannot take its place: it is empty, torn, or no newer than the stored state.", rescue.File, rescue.Host).
			ThenRun(result.Apply.Named(id), "Keep the stored state, or restore it if it is damaged, and import what the last write made. Then run this and approve it:")
	}
	v := result.Failed.For(result.StateUnsaved, "The backend refused the state, so the only record of the last changes is %s on %s.", rescue.File, rescue.Host)
	switch {
	case d.InDataDir() && d.KnownLocation().Path != "":
		return v.Then("Copy that file over state/<project>/%s in the data directory, and run again.", d.Workspace.File(string(d.StateKey)))
	case d.Encryption != nil:
		return v.Then("Once the backend works, go to the top of a checkout, decrypt that file as Pinion's docs/guides/state.md shows, push it, and run again:\n  %s",
			byHand(d, `state push "$PWD/plain.tfstate"`))
	}
	return v.Then("Once the backend works, push that file from the top of a checkout, and run again:\n  %s",
		byHand(d, "state push "+problem.ShellWord(rescue.File)))
}

// Kept says where a refused state lies.
func Kept(rescue record.Rescue) string {
	return fmt.Sprintf("The state that the backend refused is kept as %s on %s.", rescue.File, rescue.Host)
}
