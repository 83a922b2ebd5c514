package ledger

import (
	"errors"
	"slices"

	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/target"
)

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
