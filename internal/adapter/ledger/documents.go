package ledger

import (
	"encoding/json"
	"slices"

	"pinion/internal/rules/change"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Kind is one kind of document that a run keeps for each Target.
type Kind[T any] struct{ name string }

// The kinds of document. They hold no secret.
var (
	// Results are in full, and grow as an attempt goes on.
	Results = Kind[result.Target]{"result"}
	Logs    = Kind[[]job.Log]{"logs"}
	// Plans are the tool's JSON of those that are not empty.
	Plans = Kind[job.PlanJSON]{"plan"}
	// Writings say how far each Target's newest write has come.
	Writings = Kind[job.Writing]{"writing"}
	// Origins are kept under each revision that a run has pinned, in the place of a Target's name. A reset pins anew.
	Origins = Kind[job.Origin]{"origin"}
	// Selected are the Targets on which a run may open an attempt, each under its name, the commit and its terms.
	Selected = Kind[bool]{"selected"}
	// Forecasts are a Plan's outputs, for its consumers. A deferred Target has null.
	Forecasts = Kind[map[string]change.Forecast]{"forecasts"}
	// Summaries are the runs' own results, kept under no Target's name.
	Summaries = Kind[result.Run]{"summary"}
	// Holdings are what Drift read from each state, for discovery.
	Holdings = Kind[Holding]{"holdings"}
	// Claims name the Target of a run that has a state which only a checkout showed, so that no two share one. Each is
	// kept under the digest of that location.
	Claims = Kind[target.Name]{"claim"}
	// Departures are the Targets of other environments that hold objects and are no longer declared. They are kept under no
	// Target's name.
	Departures = Kind[[]target.ID]{"departures"}
)

// Holding is the objects that a Target has, and those that it would import.
type Holding struct {
	Owned     []change.Identifier `json:"owned"`
	Importing []change.Identifier `json:"importing"`
}

// All reads a run's documents of this kind.
func (k Kind[T]) All(t *Tx, run result.RunKey) (map[target.Name]T, error) {
	var name target.Name
	var body []byte
	all := map[target.Name]T{}
	return all, t.each(`SELECT target, body FROM results WHERE project = $1 AND environment = $2 AND run = $3 AND execution = $4 AND kind = $5`,
		list(run.Run, run.Execution, k.name), list(&name, &body), func() error {
			var document T
			err := json.Unmarshal(body, &document)
			all[name] = document
			return err
		})
}

// Put writes a document.
func (k Kind[T]) Put(t *Tx, run result.RunKey, name target.Name, document T) error {
	return t.exec(`INSERT INTO results (project, environment, run, execution, target, kind, written_at, body) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (project, environment, run, execution, target, kind) DO UPDATE SET written_at = $7, body = $8`,
		run.Run, run.Execution, name, k.name, t.Now.UnixMicro(), encode(document))
}

// Get reads a document.
func (k Kind[T]) Get(t *Tx, run result.RunKey, name target.Name) (document T, found bool, err error) {
	var body []byte
	err = t.each(`SELECT body FROM results WHERE project = $1 AND environment = $2 AND run = $3 AND execution = $4 AND target = $5 AND kind = $6`,
		list(run.Run, run.Execution, name, k.name), list(&body), func() error { found = true; return json.Unmarshal(body, &document) })
	return document, found, err
}

// Newest names the run that last wrote such a document. It is zero if none has.
func (k Kind[T]) Newest(t *Tx, name target.Name) (run result.RunKey, err error) {
	err = t.each(`SELECT run, execution FROM results WHERE project = $1 AND environment = $2 AND target = $3 AND kind = $4
		ORDER BY written_at DESC LIMIT 1`, list(name, k.name), list(&run.Run, &run.Execution), func() error { return nil })
	return run, err
}

// KeepLog stores what a step's programs have said, in the place of anything that it said before.
func (t *Tx) KeepLog(run result.RunKey, name target.Name, step result.StepName, text string) error {
	if text == "" {
		return nil
	}
	logs, _, err := Logs.Get(t, run, name)
	if err != nil {
		return err
	}
	logs = slices.DeleteFunc(logs, func(l job.Log) bool { return l.Step == step })
	return Logs.Put(t, run, name, append(logs, job.Log{Step: step, Text: text}))
}
