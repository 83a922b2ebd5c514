package delivery

import (
	"context"
	"errors"

	"pinion/internal/gate"
	"pinion/internal/problem"
	"pinion/internal/result"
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
	return b.masked(result.Failed.Because("%s", problem.Sentence(err)).Then("Mend that, and run again. For the log: %s", gate.Show(b.ID()))), nil
}

func (b *bench) masked(v result.Verdict) result.Verdict {
	v.Reason, v.Next = problem.Clip(b.secrets.String(v.Reason), maxReason), b.secrets.String(v.Next)
	return v
}
