package ledger

import (
	"encoding/json"

	"pinion/internal/change"
	"pinion/internal/job"
	"pinion/internal/result"
	"pinion/internal/target"
)

// Kind is one kind of document that a run keeps for each Target.
type Kind[T any] struct{ name string }

// The kinds of document. They hold no secret.
var (
	// Results are in full, and grow as an attempt goes on.
	Results = Kind[result.Target]{"result"}
	Logs    = Kind[[]job.Log]{"logs"}
	// Forecasts are a Plan's outputs, for its consumers. A deferred Target has null.
	Forecasts = Kind[map[string]change.Forecast]{"forecasts"}
	// Summaries are the runs' own results, kept under no Target's name.
	Summaries = Kind[result.Run]{"summary"}
	// Holdings are what Drift read from each state, for discovery.
	Holdings = Kind[Holding]{"holdings"}
	// Locations are those of the states that only a checkout showed, so that no two Targets of a run share one.
	Locations = Kind[target.Location]{"location"}
	// Unattempted are the Targets that a full Apply stopped before their slots, which their records cannot show.
	Unattempted = Kind[[]job.Standing]{"unattempted"}
)

// Holding is the objects that a Target has, and those that it would import.
type Holding struct {
	Owned     []change.Identifier `json:"owned"`
	Importing []change.Identifier `json:"importing"`
}

// All reads a run's documents of this kind.
func (k Kind[T]) All(t *Tx, run result.RunID) (map[target.Name]T, error) {
	var name target.Name
	var body []byte
	all := map[target.Name]T{}
	return all, t.each(`SELECT target, body FROM documents WHERE project = $1 AND environment = $2 AND run = $3 AND kind = $4`,
		list(run, k.name), list(&name, &body), func() error {
			var document T
			err := json.Unmarshal(body, &document)
			all[name] = document
			return err
		})
}

// Put writes a document.
func (k Kind[T]) Put(t *Tx, run result.RunID, name target.Name, document T) error {
	return t.exec(`INSERT INTO documents (project, environment, run, target, kind, written_at, body) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (project, environment, run, target, kind) DO UPDATE SET written_at = $6, body = $7`,
		run, name, k.name, t.Now.UnixMicro(), encode(document))
}

// Get reads a document.
func (k Kind[T]) Get(t *Tx, run result.RunID, name target.Name) (document T, found bool, err error) {
	var body []byte
	err = t.each(`SELECT body FROM documents WHERE project = $1 AND environment = $2 AND run = $3 AND target = $4 AND kind = $5`,
		list(run, name, k.name), list(&body), func() error { found = true; return json.Unmarshal(body, &document) })
	return document, found, err
}

// Newest names the run that last wrote such a document, or "".
func (k Kind[T]) Newest(t *Tx, name target.Name) (run result.RunID, err error) {
	err = t.each(`SELECT run FROM documents WHERE project = $1 AND environment = $2 AND target = $3 AND kind = $4
		ORDER BY written_at DESC LIMIT 1`, list(name, k.name), list(&run), func() error { return nil })
	return run, err
}
