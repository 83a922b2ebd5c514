// Package sqlscan splits a PostgreSQL migration into statements, and finds those that destroy data or cannot be
// judged. It reads only the text: what a trigger, a rule or a function in an expression does to the data is beyond it.
package sqlscan

import (
	"fmt"
	"strings"
)

// Script is one migration.
type Script struct {
	// Statements are all of the text but its separators, as Supabase's CLI records it.
	Statements []Statement
	// Hazards destroy data or cannot be judged.
	Hazards []Finding

	tooLong *Finding
	// directed means that its first line asks for no transaction.
	directed bool
}

// Statement is one statement with the comments before it, or comments alone.
type Statement struct {
	Text string
	// Line is where its first word stands, or 0 if it has none.
	Line int

	words phrase
}

// Finding is something that the script does, such as "DELETE removes rows".
type Finding struct {
	Line   int
	Reason string
}

func (f Finding) String() string { return fmt.Sprintf("line %d: %s", f.Line, f.Reason) }

const byteOrderMark = "\ufeff"

// Scan reads any text. What it cannot understand is a hazard.
func Scan(sql string) Script {
	sql = strings.TrimPrefix(sql, byteOrderMark)
	rest, tooLong := tokens(sql)
	if tooLong != nil {
		return Script{Statements: []Statement{{Text: sql, Line: 1}}, Hazards: []Finding{*tooLong}, tooLong: tooLong}
	}
	script, added := Script{directed: directed(sql)}, newColumns{}
	for start := 0; start < len(sql); {
		count, closed := rest.statement()
		words, end := rest[:count], len(sql)
		if rest = rest[len(words):]; len(rest) > 0 {
			end, rest = rest[0].end-1, rest[1:]
		}
		s := Statement{Text: strings.Trim(sql[start:end], space), words: words}
		if len(words) > 0 {
			s.Line = words[0].line
			script.Hazards = append(script.Hazards, hazards(words, closed, added)...)
			added.note(words)
		}
		if start = end + 1; s.Text != "" {
			script.Statements = append(script.Statements, s)
		}
	}
	return script
}

// statement counts the tokens before the semicolon that ends the first statement. One within brackets, as in a
// rule, or within a routine's BEGIN ATOMIC ends nothing. The statement is closed if it leaves neither open.
func (p phrase) statement() (count int, closed bool) {
	routine, depth, atomic := p.routine(), 0, false
	for i, t := range p {
		switch depth += t.nesting(); {
		case depth > 0:
		case routine && p[i:].begins("BEGIN ATOMIC"):
			atomic = true
		case atomic:
			atomic = !p[i-1:].begins("; END", "ATOMIC END")
		case t.text == ";":
			return i, true
		}
	}
	return len(p), depth <= 0 && !atomic
}

func (p phrase) routine() bool {
	return p.begins("CREATE") && p.after("CREATE", "OR REPLACE").begins("FUNCTION", "PROCEDURE")
}

// Recorded reports whether sql is the text that these statements were cut from, wherever the cuts were made.
// Line endings, a byte order mark and the space between statements do not count.
func Recorded(sql string, statements []string) bool {
	const gap = space + byteOrderMark + ";"
	plain := func(s string) string {
		return strings.Trim(strings.ReplaceAll(s, "\r\n", "\n"), gap)
	}
	rest := plain(sql)
	for _, statement := range statements {
		if statement = plain(statement); statement == "" {
			continue
		}
		after, ok := strings.CutPrefix(rest, statement)
		if after = strings.TrimLeft(after, space+byteOrderMark); !ok || after != "" && after[0] != ';' {
			return false
		}
		rest = strings.TrimLeft(after, gap)
	}
	return rest == ""
}
