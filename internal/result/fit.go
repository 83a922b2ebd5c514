package result

import (
	"encoding/json"
)

// Fit keeps a run's result inside Temporal's limit on a payload. Targets that went well are left out first.
func (r Run) Fit() Run {
	room, keep := briefRun, make([]bool, len(r.Targets))
	for _, good := range []bool{false, true} {
		for i, t := range r.Targets {
			if t.Outcome.Good() == good && room > 0 {
				encoded, _ := json.Marshal(t)
				room, keep[i] = room-len(encoded), true
			}
		}
	}
	all := r.Targets
	r.Targets = make([]Target, 0, len(all))
	for i, t := range all {
		if keep[i] {
			r.Targets = append(r.Targets, t)
		}
	}
	r.TargetsOmitted = len(all) - len(r.Targets)
	return r
}
