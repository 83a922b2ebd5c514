package sqlscan

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// token is a word in upper case, a sign, or something quoted, whose quotes keep it from being taken for a word.
type token struct {
	text string
	line int
	// end is the offset just past it.
	end int
	// open marks a quote or comment that never closes.
	open bool
}

var (
	dollarTag = regexp.MustCompile(`^\$([A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)
	// A string goes on, under the rules that it began with, if only space and a line break precede another.
	continuation = regexp.MustCompile(`^[ \t\f]*(--[^\r\n]*)?[\r\n]([\s\v]|--[^\r\n]*[\r\n])*'`)
)

const space = " \t\r\n\f\v"

// lex follows PostgreSQL's lexer, with standard_conforming_strings on. It leaves each token's text as written.
func lex(sql string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for at, line := 0, 1; at < len(sql); {
			size, blank := measure(sql[at:])
			t := token{line: line, end: at + size, open: size < 0}
			if t.open {
				t.end = len(sql)
			}
			if t.text = sql[at:t.end]; (t.open || !blank) && !yield(t) {
				return
			}
			at, line = t.end, line+strings.Count(t.text, "\n")
		}
	}
}

// maxTokens bounds memory, at 40 bytes each. It allows for some 50 MB of seed data.
const maxTokens = 10_000_000

// tokens counts before it keeps any. It stops with the line on which there are too many.
func tokens(sql string) (all phrase, tooMany *Finding) {
	count := 0
	for t := range lex(sql) {
		if count++; count > maxTokens {
			return nil, &Finding{t.line, fmt.Sprintf("the file holds more than %d tokens, too many to check", maxTokens)}
		}
	}
	all = make(phrase, 0, count)
	for t := range lex(sql) {
		t.text = strings.Map(upper, t.text)
		all = append(all, t)
	}
	return all, nil
}

// measure gives the length of what s begins with, or -1 if that never ends. Space and comments are blank.
func measure(s string) (size int, blank bool) {
	switch c := s[0]; {
	case strings.IndexByte(space, c) >= 0:
		return 1, true
	case strings.HasPrefix(s, "--"):
		return span(s, func(c byte) bool { return c != '\n' && c != '\r' }), true
	case strings.HasPrefix(s, "/*"):
		return comment(s), true
	case c == '\'' || c == '"':
		return quoted(s, 0, false), false
	case strings.HasPrefix(s, "E'") || strings.HasPrefix(s, "e'"):
		return quoted(s, 1, true), false
	case c == '$':
		return dollarQuoted(s), false
	case letter(c):
		return span(s, func(c byte) bool { return letter(c) || c == '$' || '0' <= c && c <= '9' }), false
	}
	return 1, false
}

func comment(s string) int {
	for i, depth := 2, 1; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func quoted(s string, start int, escapes bool) int {
	for i, quote := start+1, s[start]; i < len(s); i++ {
		switch {
		case escapes && s[i] == '\\', s[i] == quote && i+1 < len(s) && s[i+1] == quote:
			i++
		case s[i] == quote && escapes && continuation.MatchString(s[i+1:]):
			i += len(continuation.FindString(s[i+1:]))
		case s[i] == quote:
			return i + 1
		}
	}
	return -1
}

func dollarQuoted(s string) int {
	tag := dollarTag.FindString(s)
	if tag == "" {
		return 1
	}
	body := strings.Index(s[len(tag):], tag)
	if body < 0 {
		return -1
	}
	return body + 2*len(tag)
}

func span(s string, within func(byte) bool) int {
	i := 0
	for i < len(s) && within(s[i]) {
		i++
	}
	return i
}

func letter(c byte) bool { return c == '_' || c >= 0x80 || 'a' <= c|0x20 && c|0x20 <= 'z' }

// upper folds only ASCII, as PostgreSQL does for keywords.
func upper(r rune) rune {
	if 'a' <= r && r <= 'z' {
		return r - 'a' + 'A'
	}
	return r
}

// phrase is a run of tokens.
type phrase []token

// begins reports whether the phrase begins with one of the forms, each of which is words apart by spaces.
func (p phrase) begins(forms ...string) bool {
	return slices.ContainsFunc(forms, func(form string) bool { return len(p.after(form)) < len(p) })
}

// after drops each form in turn, if it comes next.
func (p phrase) after(forms ...string) phrase {
	for _, form := range forms {
		rest := p
		for word := range strings.SplitSeq(form, " ") {
			if len(rest) == 0 || rest[0].text != word {
				rest = p
				break
			}
			rest = rest[1:]
		}
		p = rest
	}
	return p
}

// find gives the phrase from the first of the forms on, or nil.
func (p phrase) find(forms ...string) phrase {
	for i := range p {
		if p[i:].begins(forms...) {
			return p[i:]
		}
	}
	return nil
}

// afterName drops a name, with its schema if it has one.
func (p phrase) afterName() phrase {
	for ; ; p = p[1:] {
		p = p.after("U &")
		if p = p[min(1, len(p)):]; p.begins("UESCAPE") {
			p = p[min(2, len(p)):]
		}
		if !p.begins(".") {
			return p
		}
	}
}

// list splits at the commas outside brackets.
func (p phrase) list() []phrase { return p.split(",") }

// split cuts out each separator that is outside brackets.
func (p phrase) split(separators ...string) []phrase {
	var items []phrase
	start, depth := 0, 0
	for i, t := range p {
		if depth += t.nesting(); depth == 0 && slices.Contains(separators, t.text) {
			items, start = append(items, p[start:i]), i+1
		}
	}
	return append(items, p[start:])
}

func (t token) nesting() int {
	switch t.text {
	case "(", "[":
		return 1
	case ")", "]":
		return -1
	}
	return 0
}
