package ledger

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"

	"pinion/internal/rules/inventory"
	"pinion/internal/rules/record"
	"pinion/internal/rules/target"
)

// searchKey stands for some texts in an index. It is stored, so a change to what goes into one needs a migration.
type searchKey int64

func keyOf(texts ...string) searchKey {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return searchKey(binary.BigEndian.Uint64(sum[:]))
}

func filterKey(f inventory.Filter) searchKey {
	return keyOf(string(f.Project), string(f.Environment), f.Application, string(f.Type), f.Provider)
}

func targetKey(name target.Name) searchKey { return keyOf(string(name)) }

func locationKey(l target.Location) searchKey { return keyOf(l.Backend, l.Server, l.Container, l.Path) }

func placeKey(p record.Place) searchKey { return keyOf("place", p.Path) }

// derive brings the derived tables into line with a record. It writes only the rows that differ.
func (t *Tx) derive(name target.Name, r record.Record) error {
	const ofTarget = ` WHERE project = $1 AND environment = $2 AND target = $3`
	var isResource bool
	var key searchKey
	var body string
	lines, mentions := map[searchKey]string{}, map[searchKey]bool{}
	err := t.each(`SELECT true, line, body FROM resources`+ofTarget+` UNION ALL SELECT false, mention, '' FROM mentions`+ofTarget,
		list(name), list(&isResource, &key, &body), func() error {
			if isResource {
				lines[key] = body
			} else {
				mentions[key] = true
			}
			return nil
		})
	if err == nil {
		err = t.deriveInventory(name, lines, r.Resources)
	}
	if err != nil {
		return err
	}
	return t.deriveMentions(name, mentions, r)
}

func (t *Tx) deriveInventory(name target.Name, stored map[searchKey]string, resources []record.Resource) error {
	wanted := map[searchKey]string{}
	for _, res := range resources {
		line := keyOf(t.scope.ID(name).String(), fmt.Sprint(res.ID), res.Name,
			string(res.Project), string(res.Environment), string(res.Target), res.Application, string(res.Type), res.Provider)
		wanted[line] = encode(res.Resource)
	}
	counts := inventory.Counts{}
	for line, body := range stored {
		if wanted[line] != body {
			if err := t.changeLine(name, line, body, wanted[line], counts); err != nil {
				return err
			}
		}
	}
	for line, body := range wanted {
		if stored[line] == "" {
			if err := t.changeLine(name, line, "", body, counts); err != nil {
				return err
			}
		}
	}
	for class, more := range counts {
		if more == 0 {
			continue
		}
		err := t.exec(`INSERT INTO resource_counts (project, environment, type, external_state, resources) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (project, environment, type, external_state) DO UPDATE SET resources = resource_counts.resources + $5`, class.Type, class.ExternalState, more)
		if err != nil {
			return err
		}
	}
	return nil
}

// changeLine adds, updates or removes one resource, and notes the difference in counts. The body of one that is absent is "".
func (t *Tx) changeLine(name target.Name, line searchKey, from, to string, counts inventory.Counts) error {
	// Listings come from the stored text, so that removing them finds the keys that adding them made.
	var res inventory.Resource
	for body, n := range map[string]int{from: -1, to: 1} {
		if body == "" {
			continue
		}
		res = inventory.Resource{}
		if err := json.Unmarshal([]byte(body), &res); err != nil {
			return failure(err)
		}
		counts.Add(res, n)
	}
	// With the Target named, both indexes are narrow. PostgreSQL may pick either until it has statistics.
	const ofLine = ` WHERE project = $1 AND environment = $2 AND target = $3 AND line = $4`
	switch {
	case from == "":
		if err := t.exec(`INSERT INTO resources (project, environment, line, target, body) VALUES ($1, $2, $3, $4, $5)`, line, name, to); err != nil {
			return err
		}
		return t.onListings(`INSERT INTO listings (id, line, filter_key) VALUES %s ON CONFLICT DO NOTHING`, `($1, $2, $%d)`, line, res)
	case to == "":
		if err := t.exec(`DELETE FROM resources`+ofLine, name, line); err != nil {
			return err
		}
		return t.onListings(`DELETE FROM listings WHERE id = $1 AND line = $2 AND filter_key IN (%s)`, `$%d`, line, res)
	}
	return t.exec(`UPDATE resources SET body = $5`+ofLine, name, line, to)
}

// onListings runs a statement that has an item for each listing of a resource. The resource's ID is $1, and its line $2.
func (t *Tx) onListings(statement, item string, line searchKey, res inventory.Resource) error {
	args := list(res.ID, line, targetKey(res.Target))
	for _, f := range res.Filters() {
		args = append(args, filterKey(f))
	}
	var items []string
	for n := 3; n <= len(args); n++ {
		items = append(items, fmt.Sprintf(item, n))
	}
	_, err := t.tx.ExecContext(t.ctx, fmt.Sprintf(statement, strings.Join(items, ", ")), args...)
	return failure(err)
}

func (t *Tx) deriveMentions(name target.Name, stored map[searchKey]bool, r record.Record) (err error) {
	wanted := map[searchKey]bool{}
	for _, text := range append([]string{string(r.Identity.StateKey), string(r.ShownKey)}, r.Reaches...) {
		if text != "" {
			wanted[keyOf(text)] = true
		}
	}
	if r.Location != (target.Location{}) {
		wanted[locationKey(r.Location)] = true
	}
	// A record from before this key was kept has no such time either, and so needs no migration.
	if !r.OutputsChanged.IsZero() {
		wanted[placeKey(r.Place())] = true
	}
	for key := range stored {
		if err == nil && !wanted[key] {
			err = t.exec(`DELETE FROM mentions WHERE project = $1 AND environment = $2 AND target = $3 AND mention = $4`, name, key)
		}
	}
	for key := range wanted {
		if err == nil && !stored[key] {
			err = t.exec(`INSERT INTO mentions (project, environment, target, mention) VALUES ($1, $2, $3, $4)`, name, key)
		}
	}
	return err
}

// deriveAll fills the derived tables from every record. It writes them as today's code reads them, so a later migration
// that changes those tables must take over its place as the last one.
func deriveAll(ctx context.Context, tx *sql.Tx) error {
	var id target.ID
	var ids []target.ID
	err := scan(ctx, tx, `SELECT project, environment, target FROM records`, nil, list(&id.Project, &id.Environment, &id.Name),
		func() error { ids = append(ids, id); return nil })
	for i := 0; i < len(ids) && err == nil; i++ {
		t := &Tx{scope: ids[i].Scope, ctx: ctx, tx: session{tx: tx}}
		var data []byte
		var r record.Record
		err = t.each(`SELECT record FROM records WHERE project = $1 AND environment = $2 AND target = $3`, list(ids[i].Name), list(&data),
			func() error { return json.Unmarshal(data, &r) })
		if err == nil {
			err = t.derive(ids[i].Name, r)
		}
	}
	return err
}
