package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
)

// Records reads the named Targets or, given no name, all. A lease that has lapsed by now reads as uncertain.
func (t *Tx) Records(names ...target.Name) (record.Records, error) {
	records, err := t.stored(names)
	for name, r := range records {
		r.Settle(t.Now)
		r.Stamp(t.Now)
		records[name] = r
	}
	return records, err
}

// Unsettled reads a Target for the worker of its running step, who may still renew or finish it as long as
// nobody has recorded that the lease lapsed.
func (t *Tx) Unsettled(name target.Name) (record.Record, error) {
	records, err := t.stored([]target.Name{name})
	return records[name], err
}

func (t *Tx) stored(names []target.Name) (record.Records, error) {
	query := `SELECT target, record FROM targets WHERE project = $1 AND environment = $2`
	args, holes := make([]argument, len(names)), make([]string, len(names))
	for i, name := range names {
		args[i], holes[i] = name, fmt.Sprintf("$%d", i+3)
	}
	if len(names) > 0 {
		query += ` AND target IN (` + strings.Join(holes, ", ") + `)`
	}
	var name target.Name
	var data []byte
	records := record.Records{}
	return records, t.each(query, args, list(&name, &data), func() error {
		var r record.Record
		err := json.Unmarshal(data, &r)
		records[name] = r
		return err
	})
}

// Put writes a Target's record.
func (t *Tx) Put(name target.Name, r record.Record) error {
	r.Stamp(t.Now)
	var worker record.Worker
	var run result.RunID
	if step := r.Open.Running(); step != nil {
		worker = step.Worker
	}
	if r.Latest != nil {
		run = r.Latest.Run
	}
	return t.exec(`INSERT INTO targets (project, environment, target, record, worker, run) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (project, environment, target) DO UPDATE SET record = $4, worker = $5, run = $6`, name, encode(r), worker, run)
}

// Archive keeps an attempt that has ended.
func (t *Tx) Archive(name target.Name, closed record.Closed) error {
	return t.exec(`INSERT INTO attempts (project, environment, target, holder, attempt, ending) VALUES ($1, $2, $3, $4, $5, $6)`,
		name, closed.Holder, closed.Number, encode(closed))
}

// Archived finds an attempt that has ended, or returns nil.
func (t *Tx) Archived(name target.Name, number int, holder record.Holder) (closed *record.Closed, err error) {
	var data []byte
	err = t.each(`SELECT ending FROM attempts WHERE project = $1 AND environment = $2 AND target = $3 AND holder = $4 AND attempt = $5`,
		list(name, holder, number), list(&data), func() error { return json.Unmarshal(data, &closed) })
	return closed, err
}

// Leases lists the Targets on which a worker has a running step.
func (l *Ledger) Leases(ctx context.Context, worker record.Worker) ([]target.ID, error) {
	return l.identify(ctx, `SELECT project, environment, target FROM targets WHERE worker = $1`, worker)
}

// Environments lists those in which a project has had a run.
func (l *Ledger) Environments(ctx context.Context, project target.Project) ([]target.Environment, error) {
	ids, err := l.identify(ctx, `SELECT DISTINCT project, environment, '' FROM runs WHERE project = $1 ORDER BY environment`, project)
	environments := make([]target.Environment, len(ids))
	for i, id := range ids {
		environments[i] = id.Environment
	}
	return environments, err
}

// Scopes lists every environment that has a Target's record, of any project.
func (l *Ledger) Scopes(ctx context.Context) ([]target.Scope, error) {
	ids, err := l.identify(ctx, `SELECT DISTINCT project, environment, '' FROM targets`)
	scopes := make([]target.Scope, len(ids))
	for i, id := range ids {
		scopes[i] = id.Scope
	}
	return scopes, err
}

func (l *Ledger) identify(ctx context.Context, query string, args ...argument) ([]target.ID, error) {
	rows, err := l.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, failure(err)
	}
	defer rows.Close()
	var ids []target.ID
	for rows.Next() {
		var id target.ID
		if err := rows.Scan(&id.Project, &id.Environment, &id.Name); err != nil {
			return nil, failure(err)
		}
		ids = append(ids, id)
	}
	return ids, failure(rows.Err())
}
