package ledger

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"pinion/internal/rules/job"
	"pinion/internal/rules/pipeline"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Promotions are kept under no environment, and under no Target's name.
var Promotions = Kind[job.Promotion]{"promotion"}

// In is the same transaction on another environment of the project. It may write there only after Lock.
func (t *Tx) In(env target.Environment) *Tx {
	other := *t
	other.scope.Environment = env
	return &other
}

// Lock keeps other writers out of the environment until the transaction ends.
func (t *Tx) Lock() error {
	if !t.postgres {
		return nil // SQLite has one writer.
	}
	return t.exec(`SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))`)
}

// Kept reads what is remembered of each environment of the project.
func (t *Tx) Kept() (map[target.Environment]record.Environment, error) {
	var env target.Environment
	var body []byte
	all := map[target.Environment]record.Environment{}
	return all, failure(scan(t.ctx, t.tx, `SELECT environment, body FROM environments WHERE project = $1`, list(t.scope.Project), list(&env, &body), func() error {
		var kept record.Environment
		err := json.Unmarshal(body, &kept)
		all[env] = kept
		return err
	}))
}

// Amend changes what is remembered of this environment.
func (t *Tx) Amend(change func(*record.Environment)) error {
	all, err := t.Kept()
	kept := all[t.scope.Environment]
	if change(&kept); err != nil || kept.Equal(all[t.scope.Environment]) {
		return err
	}
	return t.exec(`INSERT INTO environments (project, environment, body) VALUES ($1, $2, $3)
		ON CONFLICT (project, environment) DO UPDATE SET body = $3`, encode(kept))
}

// Fill gives a view the ledger's part, for every environment of its catalogs. A transaction on an environment whose turn
// has come needs no records, and reads none.
func (t *Tx) Fill(v *pipeline.View) (err error) {
	v.Now, v.Records = t.Now, map[target.Environment]record.Records{}
	if v.Kept, err = t.Kept(); err != nil || v.HasTurn(t.scope.Environment) {
		return err
	}
	for env := range v.Catalogs {
		if v.Records[env], err = t.In(env).Records(); err != nil {
			return err
		}
	}
	return nil
}

// Other is a record in another environment of the project.
type Other struct {
	Environment target.Environment
	Name        target.Name
	record.Record
}

// others takes a table that has rows for Targets, and the column of it to search by.
func (t *Tx) others(table, column string, value argument, fits func(Other) bool) (*Other, error) {
	return t.firstOf(`SELECT environment, target FROM `+table+` WHERE project = $1 AND environment <> $2 AND `+column+` = $3 ORDER BY environment, target`, t.scoped(list(value)), fits)
}

// firstOf reads the records whose environment and Target a query gives, until one fits.
func (t *Tx) firstOf(query string, args []argument, fits func(Other) bool) (*Other, error) {
	var found []Other
	var row Other
	err := failure(scan(t.ctx, t.tx, query, args, list(&row.Environment, &row.Name), func() error { found = append(found, row); return nil }))
	for _, other := range found {
		if err == nil {
			if other.Record, err = t.In(other.Environment).Record(other.Name); err == nil && fits(other) {
				return &other, nil
			}
		}
	}
	return nil, err
}

// Former finds the record that a Target without a row has in the environment where it was before, or returns nil. Own is
// the one that it has here.
func (t *Tx) Former(reg *registry.Registry, name target.Name, own record.Record) (*Other, error) {
	declared, found := reg.Target(name)
	if !found || reg.HasMatrix || !own.Vacant() {
		return nil, nil
	}
	// A record with another provider is that of a matrix's row, which only shares the name.
	return t.others("records", "target", name, func(r Other) bool {
		return !r.Vacant() && (r.Identity.Provider == "" || r.Identity.Provider == declared.Provider)
	})
}

// Owner finds the record in another environment that holds objects in a state, or returns nil.
func (t *Tx) Owner(key target.StateKey, at target.Location) (*Other, error) {
	return t.mentioning(string(key), func(r Other) bool {
		return r.HasState(key, at) && r.Location.Server == at.Server && r.Holds() && !r.OnlySeen()
	})
}

// Forerunner finds the record in another environment of a Target that the registry no longer places, and which changed
// a host or a service that this one does. It returns what they share, or nil.
func (t *Tx) Forerunner(reg *registry.Registry, of *registry.Target) (_ *Other, reached string, _ error) {
	for _, reached := range of.Reaches() {
		other, err := t.mentioning(reached, func(r Other) bool {
			_, here := reg.Target(r.Name)
			return !here && reg.Elsewhere(r.Name) == "" && r.Identity.Provider == of.Provider && slices.Contains(r.Reaches, reached)
		})
		if other != nil || err != nil {
			return other, reached, err
		}
	}
	return nil, "", nil
}

// mentioning reads only the records that have the text as a state key, a host or a service.
func (t *Tx) mentioning(text string, fits func(Other) bool) (*Other, error) {
	return t.others("mentions", "mention", keyOf(text), fits)
}

// Holding lists the Targets of other environments that hold objects, of those that pass a test. It reads no other record.
func (t *Tx) Holding(test func(target.ID) bool) (holding []target.ID, err error) {
	var passed []target.ID
	var id target.ID
	err = t.each(`SELECT project, environment, target FROM records WHERE project = $1 AND environment <> $2 ORDER BY environment, target`,
		nil, list(&id.Project, &id.Environment, &id.Name), func() error {
			if test(id) {
				passed = append(passed, id)
			}
			return nil
		})
	for i := 0; i < len(passed) && err == nil; i++ {
		var r record.Record
		if r, err = t.In(passed[i].Environment).Record(passed[i].Name); r.Holds() {
			holding = append(holding, passed[i])
		}
	}
	return holding, err
}

const mentionedInProject = `SELECT environment, target FROM mentions WHERE project = $1 AND mention = $2 ORDER BY environment, target`

// Located finds a record that fits and has its state at a known location, in any environment of the project, or returns nil.
func (t *Tx) Located(at target.Location, fits func(Other) bool) (*Other, error) {
	return t.firstOf(mentionedInProject, list(t.scope.Project, locationKey(at)), func(r Other) bool { return r.Location == at && fits(r) })
}

// Borrow puts in the place of each vacant record the one that its Target has yet to bring from another environment. It is
// for those who only read.
func (t *Tx) Borrow(reg *registry.Registry, records record.Records, names ...target.Name) error {
	for _, name := range names {
		if former, err := t.Former(reg, name, records[name]); err != nil {
			return err
		} else if former != nil {
			former.Open = nil
			records[name] = former.Arrived(former.Environment, t.scope.Environment)
		}
	}
	return nil
}

// Home is the transaction on the environment that has a Target's record and grants now.
func (t *Tx) Home(reg *registry.Registry, name target.Name) (*Tx, error) {
	own, err := t.Record(name)
	former, unread := t.Former(reg, name, own)
	if former == nil {
		return t, errors.Join(err, unread)
	}
	return t.In(former.Environment), err
}

// MoveHistory gives a Target's ended attempts to another environment.
func (t *Tx) MoveHistory(name target.Name, to target.Environment) error {
	for _, table := range []string{"attempts", "steps", "decisions"} {
		if err := t.exec(`UPDATE `+table+` SET environment = $4 WHERE project = $1 AND environment = $2 AND target = $3`, name, to); err != nil {
			return err
		}
	}
	return nil
}

// PromotionAsked is when the promotion that started an Apply of this environment was asked for. It is zero if none did.
func (t *Tx) PromotionAsked(apply result.RunID) (time.Time, error) {
	var key result.RunKey
	var keys []result.RunKey
	project := t.In("")
	err := project.each(`SELECT run, execution FROM executions WHERE project = $1 AND environment = $2 ORDER BY ended, started_at DESC`,
		nil, list(&key.Run, &key.Execution), func() error { keys = append(keys, key); return nil })
	for i := 0; i < len(keys) && err == nil; i++ {
		var p job.Promotion
		p, _, err = Promotions.Get(project, keys[i], "")
		if stage := p.Stage(t.scope.Environment); stage != nil && stage.Apply == apply {
			return p.Run.AskedAt(), err
		}
	}
	return time.Time{}, err
}

// Applies reads the results of a promotion's Applies, as far as they have ended.
func (t *Tx) Applies(p job.Promotion) (map[result.RunID]result.Run, error) {
	applies := map[result.RunID]result.Run{}
	for _, stage := range p.Stages {
		if stage.Apply == "" {
			continue
		}
		in := t.In(stage.Environment)
		key, err := in.Newest(stage.Apply)
		ended, found, unread := Summaries.Get(in, key, "")
		if err := errors.Join(err, unread); err != nil {
			return nil, err
		} else if found && ended.Revision == p.Run.Revision {
			applies[stage.Apply] = ended
		}
	}
	return applies, nil
}
