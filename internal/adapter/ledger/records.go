package ledger

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Records reads the named Targets or, given no name, all. A lease that has lapsed by now reads as uncertain.
func (t *Tx) Records(names ...target.Name) (record.Records, error) {
	records, err := t.settled(names)
	if err != nil {
		return records, err
	}
	return records, t.findMissed(records)
}

// Only is Records for a list of names that may be empty.
func (t *Tx) Only(names []target.Name) (record.Records, error) {
	if len(names) == 0 {
		return record.Records{}, nil
	}
	return t.Records(slices.Compact(slices.Sorted(slices.Values(names)))...)
}

// Unattempted lists at least the Targets whose record has an Unattempted.
func (t *Tx) Unattempted() ([]target.Name, error) { return t.withField("unattempted") }

// withField has the database search the text of the records, so that no other is decoded.
func (t *Tx) withField(field string) (names []target.Name, err error) {
	var name target.Name
	err = t.each(`SELECT target FROM records WHERE project = $1 AND environment = $2 AND record LIKE $3`, list(`%"`+field+`":{%`), list(&name),
		func() error { names = append(names, name); return nil })
	return names, err
}

func (t *Tx) settled(names []target.Name) (record.Records, error) {
	records, err := t.stored(names)
	for name, r := range records {
		r.Settle(t.Now)
		r.Stamp(t.Now)
		records[name] = r
	}
	return records, err
}

// Record is Records for one Target, but reads no other record, and so leaves out Missed.
func (t *Tx) Record(name target.Name) (record.Record, error) {
	records, err := t.settled([]target.Name{name})
	return records[name], err
}

// Unsettled reads a Target for the worker of its running step, who may still renew or finish it as long as
// nobody has recorded that the lease lapsed.
func (t *Tx) Unsettled(name target.Name) (record.Record, error) {
	records, err := t.stored([]target.Name{name})
	return records[name], err
}

func (t *Tx) stored(names []target.Name) (record.Records, error) {
	query := `SELECT target, record FROM records WHERE project = $1 AND environment = $2`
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
	err := t.each(query, args, list(&name, &data), func() error {
		var r record.Record
		err := json.Unmarshal(data, &r)
		records[name] = r
		return err
	})
	for name, r := range records {
		if a := r.Open; a != nil && err == nil {
			if a.Steps, a.Decisions, err = t.parts(name, a.Number, a.Holder); err == nil {
				err = t.readLease(name, a.Running())
			}
		}
	}
	return records, err
}

// Put writes a Target's record, with what is derived from it, its newest step and that step's lease.
func (t *Tx) Put(name target.Name, r record.Record) error {
	r.Stamp(t.Now)
	var latest result.RunKey
	if r.Latest != nil {
		latest = r.Latest.RunKey
	}
	err := t.exec(`INSERT INTO records (project, environment, target, record, run, execution) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (project, environment, target) DO UPDATE SET record = $4, run = $5, execution = $6`, name, encode(r), latest.Run, latest.Execution)
	if err == nil {
		err = t.derive(name, r)
	}
	if err != nil || !r.Open.Wrote() {
		return err
	}
	return t.putStep(name, r.Open.Number, r.Open.Holder, r.Open.Steps)
}

// Archive keeps an attempt that has ended.
func (t *Tx) Archive(name target.Name, closed record.Closed) error {
	err := t.exec(`INSERT INTO attempts (project, environment, target, holder, attempt, ending, ended_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		name, closed.Holder, closed.Number, encode(closed), closed.At.UnixMicro())
	if err != nil || len(closed.Steps) == 0 {
		return err
	}
	return t.putStep(name, closed.Number, closed.Holder, closed.Steps)
}

// Archived finds an attempt that has ended, or returns nil.
func (t *Tx) Archived(name target.Name, number int, holder record.Holder) (closed *record.Closed, err error) {
	var data []byte
	err = t.each(`SELECT ending FROM attempts WHERE `+ofAttempt, list(name, holder, number), list(&data), func() error { return json.Unmarshal(data, &closed) })
	if closed != nil && err == nil {
		closed.Steps, closed.Decisions, err = t.parts(name, number, holder)
	}
	return closed, err
}

// History lists the attempts that ended within a period, newest first: those of one Target or, given "", of all.
func (t *Tx) History(name target.Name, period job.Period) (entries []record.Entry, err error) {
	until := int64(math.MaxInt64)
	if !period.Until.IsZero() {
		until = period.Until.UnixMicro()
	}
	var names []target.Name
	var endings []record.Closed
	var found target.Name
	var data []byte
	whose := `target = $3`
	if name == "" {
		whose = `$3 = ''`
	}
	err = t.each(`SELECT target, ending FROM attempts WHERE project = $1 AND environment = $2 AND `+whose+` AND ended_at >= $4 AND ended_at < $5
		ORDER BY ended_at DESC, attempt DESC LIMIT $6`, list(name, period.Since.UnixMicro(), until, period.Limit), list(&found, &data), func() error {
		names, endings = append(names, found), append(endings, record.Closed{})
		return json.Unmarshal(data, &endings[len(endings)-1])
	})
	for i, closed := range endings {
		if err == nil {
			closed.Steps, closed.Decisions, err = t.parts(names[i], closed.Number, closed.Holder)
			entries = append(entries, closed.Entry(t.scope.ID(names[i])))
		}
	}
	return entries, err
}
