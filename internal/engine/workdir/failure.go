package workdir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"pinion/internal/adapter/tofu"
	"pinion/internal/platform/process"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
)

// MaxReason keeps a program's complaint readable. The log has all of it.
const MaxReason = 2 << 10

// Verdict words a failure for the user, masked. Only an interruption with no verdict of its own stays an error, to be
// tried again.
func (w *Workdir) Verdict(ctx context.Context, err error) (result.Verdict, error) {
	if err != nil && ctx.Err() != nil {
		if v, _ := result.Refused(context.Cause(ctx)); v.Stops() {
			return v, nil
		}
		return result.Verdict{}, process.ErrStopping
	}
	v, err := result.Refused(err)
	if err != nil {
		v = result.Failed.Because("%s", problem.Sentence(err)).ThenRun(result.Show(w.ID()), "%s For the log:", w.remedy(err))
	}
	return w.Masked(w.blameConfinement(v)), nil
}

// Masked is a verdict that may quote a program, without its secrets.
func (w *Workdir) Masked(v result.Verdict) result.Verdict {
	v = w.withLapses(v)
	v.Reason, v.Next, v.Remedy.Advice = w.Clip(v.Reason), w.Secrets.String(v.Next), w.Secrets.String(v.Remedy.Advice)
	return v
}

// Clip is a program's complaint, masked and of a readable length.
func (w *Workdir) Clip(text string) string { return problem.Clip(w.Secrets.String(text), MaxReason) }

// lacksCredentials matches what providers and backends say when they have none, and what the engine says of a variable.
var lacksCredentials = regexp.MustCompile(`(?i)credential|authenticat|unauthori[sz]ed|api[ _-]?key|\btoken\b|_token\b|password|log ?in\b|` +
	`environment variable|no value for required variable|\bpq: |dial tcp`)

func (w *Workdir) remedy(err error) string {
	if missing, ok := errors.AsType[*tofu.NoProgramError](err); ok {
		return fmt.Sprintf("Put a version that fits on the worker's PATH, under a name such as %s-1.9.8, or declare the other engine.", missing.Engine.Program())
	}
	if !errors.As(err, new(*tofu.CommandError)) {
		return "Run again once this error is resolved. If it is about the worker's programs, Vault or ledger, starter doctor --worker on the worker's machine checks those."
	}
	said, suspect := err.Error(), lacksCredentials.MatchString(err.Error())
	named := func(name string) bool {
		return len(name) > 4 && strings.Contains(name, "_") && strings.Contains(said, name)
	}
	held := w.Env.HeldBack(os.Environ(), func(name string) bool {
		variable, isVariable := strings.CutPrefix(name, registry.VariablePrefix)
		_, declared := w.Target.Scan.Variables[variable]
		provider, _, _ := strings.Cut(name, "_")
		return isVariable && declared || named(name) || provider != name && slices.Contains(w.Target.Scan.Providers, strings.ToLower(provider))
	})
	switch engine := w.Target.Engine.Title(); {
	case len(held) > 0 && (suspect || slices.ContainsFunc(held, named)):
		return fmt.Sprintf("The worker's environment has %s, which Pinion did not pass to %s. If it is needed, declare it under secrets, or give the worker (or starter --local) --pass-env %s.",
			problem.Some(held, 20), engine, strings.Join(held[:min(len(held), 20)], ","))
	case strings.Contains(strings.ToLower(said), "credential"):
		return fmt.Sprintf("Pinion does not pass the worker's credentials to %s by default. Declare them under the Target's secrets, or export them and give the worker (or starter --local) a flag such as --pass-env AWS_PROFILE.", engine)
	}
	return fmt.Sprintf("%s reported this error for the root %s. If it names a file, fix that file and commit. Otherwise check the provider or backend that it names. Then run again.",
		w.Target.Engine.Title(), w.Target.Root)
}
