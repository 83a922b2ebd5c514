package sqlscan

import "slices"

// column is a table's name as it is written, and the name of one of its columns.
type column struct{ table, name string }

// newColumns are those that the file has added so far. They hold nothing from before it.
type newColumns map[column]bool

// note takes in a statement. After one that could give a name another meaning, no column is known to be new.
func (added newColumns) note(p phrase) {
	if p.begins("UPDATE", "INSERT", "COMMENT", "CREATE INDEX", "CREATE UNIQUE INDEX") && p.find("SET_CONFIG") == nil {
		return
	}
	if !p.begins("ALTER TABLE") || p.find("RENAME", "SET SCHEMA", "INHERIT", "ATTACH") != nil {
		clear(added)
		return
	}
	table, actions := p.after("ALTER TABLE", "IF EXISTS", "ONLY").cutName()
	for _, action := range actions.list() {
		if rest := action.after("ADD", "COLUMN"); action.begins("ADD") && len(rest) > 0 && !rest.begins("IF NOT EXISTS") {
			added[column{table, rest[0].text}] = true
		}
	}
}

// overwrite finds an UPDATE that may lose a stored value, also within WITH, MERGE or ON CONFLICT.
func (p phrase) overwrite(added newColumns) phrase {
	if p.begins("UPDATE") {
		if p.backfills(added) {
			return nil
		}
		return p
	}
	for i := range p {
		if p[i:].begins("DO UPDATE SET", "THEN UPDATE SET") {
			return p[i+1:]
		}
		// UPDATE is not reserved, so after a bracket it may also be a column's name.
		if p[i:].begins("( UPDATE", ") UPDATE") {
			if _, _, rest := p[i+1:].updated(); rest.begins("SET") {
				return p[i+1:]
			}
		}
	}
	return nil
}

// updated reads an UPDATE up to its SET. The alias is the last word for the table.
func (p phrase) updated() (table, alias string, rest phrase) {
	table, rest = p.after("UPDATE", "ONLY", "(").cutName()
	alias = p[len(p)-len(rest)-1].text
	if rest = rest.after(")", "*"); !rest.begins("SET") {
		alias, rest = rest.after("AS").cutName()
	}
	return table, alias, rest
}

// backfills reports whether an UPDATE sets only columns that are new, or that its WHERE requires to be null.
func (p phrase) backfills(added newColumns) bool {
	table, alias, rest := p.updated()
	if !rest.begins("SET") {
		return false
	}
	rest = rest[1:].split("RETURNING")[0]
	clauses, null := rest.split("WHERE"), map[string]bool{}
	// An AND may belong to a BETWEEN or a CASE, and an OR binds more loosely.
	if len(clauses) == 2 && len(clauses[1].split("OR", "BETWEEN", "CASE")) == 1 {
		for _, condition := range clauses[1].split("AND") {
			if condition = condition.after(alias + " ."); len(condition) == 3 && condition[1:].begins("IS NULL") {
				null[condition[0].text] = true
			}
		}
	}
	// A second table after FROM reads as an assignment, which errs on the safe side.
	return !slices.ContainsFunc(clauses[0].list(), func(assignment phrase) bool {
		return len(assignment) == 0 || !null[assignment[0].text] && !added[column{table, assignment[0].text}]
	})
}

// cutName gives the name that the phrase begins with, and the rest.
func (p phrase) cutName() (name string, rest phrase) {
	rest = p.afterName()
	for _, t := range p[:len(p)-len(rest)] {
		name += t.text
	}
	return name, rest
}
