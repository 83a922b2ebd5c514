package ledger

import (
	"time"

	"pinion/internal/digest"
	"pinion/internal/result"
)

// Run is one workflow ID's latest execution.
type Run struct {
	ID result.RunID
	// Execution is "" for a replacement that has not started yet.
	Execution string
	// Work is equal for runs that ask for the same thing at the same revision.
	Work    digest.Digest
	Started time.Time
}

// Start enters a run, and returns when it counts as having started. A reset is not a new start, and a
// replacement started when the run that it replaces did.
func (t *Tx) Start(run Run) (time.Time, error) {
	var started int64
	err := t.each(`INSERT INTO runs (project, environment, run, execution, work, started_at, ended) VALUES ($1, $2, $3, $4, $5, $6, 0)
		ON CONFLICT (project, environment, run) DO UPDATE SET execution = $4, work = $5, ended = 0,
			started_at = CASE WHEN runs.execution IN ('', $4) THEN runs.started_at ELSE $6 END
		RETURNING started_at`, list(run.ID, run.Execution, run.Work, run.Started.UnixMicro()), list(&started), func() error { return nil })
	return time.UnixMicro(started).UTC(), err
}

// End notes that a run has ended.
func (t *Tx) End(run result.RunID) error {
	return t.exec(`UPDATE runs SET ended = 1 WHERE project = $1 AND environment = $2 AND run = $3`, run)
}

// OpenRuns lists the runs of some work that have not reported an end, oldest first.
func (t *Tx) OpenRuns(work digest.Digest) (runs []Run, err error) {
	run := Run{Work: work}
	err = t.each(`SELECT run, execution FROM runs WHERE project = $1 AND environment = $2 AND work = $3 AND ended = 0 ORDER BY started_at`,
		list(work), list(&run.ID, &run.Execution), func() error { runs = append(runs, run); return nil })
	return runs, err
}

// Prune drops the results and logs of all but the newest runs, apart from each Target's latest attempt.
func (t *Tx) Prune(keep int) error {
	const old = `SELECT run FROM runs WHERE project = $1 AND environment = $2 AND ended = 1 AND started_at < (
		SELECT started_at FROM runs WHERE project = $1 AND environment = $2 ORDER BY started_at DESC LIMIT 1 OFFSET $3)`
	return t.exec(`DELETE FROM documents WHERE project = $1 AND environment = $2 AND run IN (`+old+`) AND NOT EXISTS (
		SELECT 1 FROM targets WHERE project = $1 AND environment = $2 AND target = documents.target AND run = documents.run)`, keep-1)
}
