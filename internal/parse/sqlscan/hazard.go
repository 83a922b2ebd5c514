package sqlscan

import (
	"slices"
	"strings"

	"pinion/internal/rules/problem"
)

// ordinary are the first words of statements that remove nothing by themselves.
var ordinary = strings.Fields(`ABORT ALTER ANALYSE ANALYZE BEGIN CLUSTER COMMENT COMMIT CREATE END GRANT INSERT LOCK MERGE
	NOTIFY REFRESH REINDEX RELEASE RESET REVOKE ROLLBACK SAVEPOINT SECURITY SELECT SET SHOW START UPDATE VACUUM VALUES WITH`)

// harmless are the keywords and built-in functions that may stand before a bracket in a SELECT.
var harmless = strings.Fields(`ALL AND ANY ARRAY AS CAST COALESCE COUNT CURRVAL EXISTS FROM GREATEST IN JOIN LEAST MATERIALIZED
	MAX MIN NEXTVAL NOT NOW ON OR PG_GET_SERIAL_SEQUENCE SELECT SETVAL SET_CONFIG UNION USING VALUES WHERE`)

// hazards judges one statement.
func hazards(p phrase, closed bool, added newColumns) []Finding {
	last := p[len(p)-1:]
	switch first := p[0].text; {
	case last[0].open:
		return last.finding("a quote or comment never closes, so the rest cannot be judged")
	case !closed:
		return p.finding("a bracket or BEGIN ATOMIC never closes, so the rest cannot be judged")
	case first == "DROP":
		return p.finding("DROP removes an object and whatever it holds")
	case first == "TRUNCATE":
		return p.finding("TRUNCATE removes every row")
	case first == "DELETE":
		return p.finding("DELETE removes rows")
	case p.begins("DO", "CALL", "EXECUTE"):
		return p.finding(first + " runs code that cannot be judged")
	case !slices.Contains(ordinary, first):
		return p.finding("a statement that begins with " + problem.Clip(strings.Fields(first + " ?")[0], 30) + " cannot be judged")
	case p.routine(), p.after("CREATE", "OR REPLACE").begins("RULE"):
		return nil // What they hold is stored, and not run.
	case p.begins("ALTER TABLE", "ALTER FOREIGN TABLE", "ALTER TYPE"):
		return alterations(p.after("ALTER", "FOREIGN")[1:].after("IF EXISTS", "ONLY", "(").afterName().after(")", "*"))
	case p.begins("SET") && p.after("SET", "SESSION", "LOCAL").begins("STANDARD_CONFORMING_STRINGS", `"STANDARD_CONFORMING_STRINGS"`) &&
		!last.begins("ON", "'ON'", "TRUE"):
		return p.finding("this setting changes where strings end, so the rest cannot be judged")
	}
	return slices.Concat(
		p.find("DELETE FROM", "THEN DELETE").finding("DELETE removes rows"),
		p.overwrite(added).finding("UPDATE overwrites stored values"),
		p.find("AS EXECUTE").finding("EXECUTE runs code that cannot be judged"),
		p.call().finding("SELECT calls a function that cannot be judged"),
	)
}

// alterations judges each action by its first words: in ALTER c DROP IDENTITY no column goes, but in DROP identity one does.
func alterations(actions phrase) []Finding {
	var found []Finding
	for _, action := range actions.list() {
		switch {
		case action.begins("DROP") && !action.begins("DROP CONSTRAINT"):
			found = append(found, action.finding("a column is dropped with its values")...)
		case action.begins("ALTER") && action.retypes():
			found = append(found, action.finding("a column's new type may not keep its values")...)
		}
	}
	return found
}

// retypes allows for a column that is itself called attribute.
func (p phrase) retypes() bool {
	p = p.after("ALTER", "COLUMN")
	return p.afterName().after("SET DATA").begins("TYPE") || p.after("ATTRIBUTE").afterName().after("SET DATA").begins("TYPE")
}

// call finds a function that a bare SELECT calls. A migration throws the result away, so the call is there for its effect.
func (p phrase) call() phrase {
	if !p.begins("SELECT", "VALUES", "WITH") || p.begins("WITH") && p.find("INSERT INTO", "UPDATE", "DELETE FROM", "MERGE INTO") != nil {
		return nil
	}
	for i, t := range p {
		name := letter(t.text[0]) || t.text[0] == '"'
		builtIn := i < 2 || p[i-1].text != "." || p[i-2].text == "PG_CATALOG" || p[i-2].text == `"PG_CATALOG"`
		if name && p[i+1:].begins("(") && (!builtIn || !slices.Contains(harmless, strings.Trim(t.text, `"`))) {
			return p[i:]
		}
	}
	return nil
}

// finding places a reason at the phrase's first word, if it has one.
func (p phrase) finding(reason string) []Finding {
	if len(p) == 0 {
		return nil
	}
	return []Finding{{p[0].line, reason}}
}
