package forge

import (
	"fmt"
	"strings"

	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

const pullRun = "pull-"

// RunID names a run that a worker starts for a pull request or, with no number, for main or its merge queue.
func RunID(op result.Operation, scope target.Scope, pull Number, suffix string) result.RunID {
	if pull != 0 {
		suffix = fmt.Sprintf("%s%d-%s", pullRun, pull, suffix)
	}
	return result.NewRunID(op, scope, suffix)
}

// PlansAPull reports whether RunID has made an ID for the Plan of a pull request.
func PlansAPull(scope target.Scope, id result.RunID) bool {
	return strings.HasPrefix(string(id), string(result.NewRunID(result.Plan, scope, pullRun)))
}
