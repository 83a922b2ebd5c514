package delivery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"pinion/internal/gate"
	"pinion/internal/problem"
	"pinion/internal/registry"
	"pinion/internal/result"
	"pinion/internal/tofu"
)

// refusal is a verdict on its way out through functions that return errors.
type refusal struct {
	result.Verdict
	wrongCall bool
	// fromRules means that it quotes no program, and must not be masked: it may hold a file to paste.
	fromRules bool
}

func (r refusal) Error() string { return r.Reason }

func refuse(v result.Verdict) error {
	if !v.Stops() {
		return nil
	}
	return refusal{Verdict: v}
}

// maxReason keeps a program's complaint readable. The log has all of it.
const maxReason = 2 << 10

// verdict words a failure for the user, masked. Only an interruption stays an error, to be tried again.
func (b *bench) verdict(ctx context.Context, err error) (result.Verdict, error) {
	var refused refusal
	switch {
	case err == nil:
		return result.Verdict{}, nil
	case ctx.Err() != nil:
		return result.Verdict{}, errStopping
	case errors.As(err, &refused) && refused.fromRules:
		return refused.Verdict, nil
	case errors.As(err, &refused):
		return b.masked(refused.Verdict), nil
	}
	return b.masked(result.Failed.Because("%s", problem.Sentence(err)).Then("%s For the log: %s", b.remedy(err), gate.Show(b.ID()))), nil
}

// lacksCredentials matches what providers and backends say when they have none, and what the engine says of a variable.
var lacksCredentials = regexp.MustCompile(`(?i)credential|authenticat|unauthori[sz]ed|api[ _-]?key|\btoken\b|_token\b|password|log ?in\b|` +
	`environment variable|no value for required variable|\bpq: |dial tcp`)

func (b *bench) remedy(err error) string {
	if missing, ok := errors.AsType[*tofu.NoProgramError](err); ok {
		return fmt.Sprintf("Put a version that fits on the worker's PATH, under a name such as %s-1.9.8, or declare the other engine.", missing.Engine.Program())
	}
	if !errors.As(err, new(*tofu.CommandError)) {
		return mendIt
	}
	said, suspect := err.Error(), lacksCredentials.MatchString(err.Error())
	named := func(name string) bool {
		return len(name) > 4 && strings.Contains(name, "_") && strings.Contains(said, name)
	}
	held := b.env.HeldBack(os.Environ(), func(name string) bool {
		variable, isVariable := strings.CutPrefix(name, registry.VariablePrefix)
		_, declared := b.target.Scan.Variables[variable]
		provider, _, _ := strings.Cut(name, "_")
		return isVariable && declared || named(name) || provider != name && slices.Contains(b.target.Scan.Providers, strings.ToLower(provider))
	})
	switch engine := b.target.Engine.Title(); {
	case len(held) > 0 && (suspect || slices.ContainsFunc(held, named)):
		return fmt.Sprintf("The worker has %s, and held that back from %s. If it is needed, declare it under secrets, or give the worker (or starter --local) --pass-env %s.",
			problem.Some(held, 20), engine, strings.Join(held[:min(len(held), 20)], ","))
	case strings.Contains(strings.ToLower(said), "credential"):
		return fmt.Sprintf("%s gets no variable of the worker's unasked. Declare the credentials under secrets, or export them and name them with --pass-env.", engine)
	}
	return mendIt
}

const mendIt = "Mend that, and run again."

func (b *bench) masked(v result.Verdict) result.Verdict {
	v.Reason, v.Next = problem.Clip(b.secrets.String(v.Reason), maxReason), b.secrets.String(v.Next)
	return v
}
