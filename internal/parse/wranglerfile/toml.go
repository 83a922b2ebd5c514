package wranglerfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"pinion/internal/rules/problem"
)

var (
	tomlToken = regexp.MustCompile(`(?s)#[^\n]*|"""(?:[^\\]|\\.)*?"{3,5}|'''.*?'{3,5}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[][{}=,.\n]|[^][{}=,.\s"'#]+`)
	// notJSON matches the start of a date, a time, or a number that JSON lacks.
	notJSON = regexp.MustCompile(`^(\d{4}-|\d\d:|[+-]?(inf|nan)$)`)
)

// maxSigns and maxKey bound the memory: the library stores each value's whole path.
const maxSigns = 10_000

type token struct {
	text string
	line int
}

// fromTOML gives the document as JSON, or nil, and notes its lines, which the library does not tell.
func (s *source) fromTOML(data []byte) []byte {
	tokens, ok := s.tokens(string(data))
	if !ok {
		return nil
	}
	document := map[string]any{}
	if err := toml.Unmarshal(data, &document); err != nil {
		syntax, _ := errors.AsType[toml.ParseError](err)
		s.fault(syntax.Position.Line, fmt.Sprintf("This is not TOML: %s.", problem.Clip(cmp.Or(syntax.Message, err.Error()), 120)), "Check the quotes and brackets on this line and those before it.")
		return nil
	}
	s.lines = map[string]int{}
	l := locator{source: s, rest: tokens, counts: map[string]int{}}
	if l.document(); l.refused {
		return nil
	}
	converted, _ := json.Marshal(document) // What JSON lacks has been refused.
	return converted
}

// tokens also bounds the depth and the keys, which the library does not.
func (s *source) tokens(text string) (tokens []token, ok bool) {
	line, depth, dots, signs := 1, 0, 0, 0
	last, heading := "\n", false
	for _, found := range tomlToken.FindAllString(text, -1) {
		switch found {
		case "[", "{":
			heading = heading || depth == 0 && last == "\n"
			depth, signs = depth+1, signs+1
		case "]", "}":
			depth = max(depth-1, 0)
		case ".":
			dots++
		case "=", ",":
			dots, signs = 0, signs+1
		case "\n":
			dots, heading = 0, false
		}
		switch {
		case depth+dots > maxDepth:
			s.tooDeep(line)
			return nil, false
		case signs > maxSigns:
			s.fault(line, fmt.Sprintf("The file has more than %d keys, commas and brackets.", maxSigns), "Move bulky values into the build.")
			return nil, false
		case len(last) > maxKey && (found == "=" || found == "." || found == "]" && heading):
			s.fault(line, fmt.Sprintf("This key is longer than %d bytes.", maxKey), "Shorten it.")
			return nil, false
		}
		if found[0] != '#' {
			tokens, last = append(tokens, token{found, line}), found
		}
		line += strings.Count(found, "\n")
	}
	return tokens, true
}

// locator walks the tokens of a document that is known to be valid.
type locator struct {
	*source
	rest []token
	// counts has the number of tables so far in each array of tables.
	counts  map[string]int
	refused bool
}

func (l *locator) next() (t token) {
	if len(l.rest) > 0 {
		t, l.rest = l.rest[0], l.rest[1:]
	}
	return t
}

func (l *locator) take(text string) bool {
	found := len(l.rest) > 0 && l.rest[0].text == text
	if found {
		l.next()
	}
	return found
}

// more passes over separators, and reports whether anything comes before the given end.
func (l *locator) more(end string) bool {
	for l.take("\n") || l.take(",") {
		continue
	}
	return len(l.rest) > 0 && !l.take(end)
}

func (l *locator) note(address string, line int) string {
	l.lines[address] = cmp.Or(l.lines[address], line)
	return address
}

func (l *locator) document() {
	for table := ""; l.more(""); {
		if !l.take("[") {
			l.pair(table)
			continue
		}
		array := l.take("[")
		table = l.key("")
		if line := l.next().line; array {
			l.next()
			l.counts[table]++
			table = l.note(l.below(table, strconv.Itoa(l.counts[table]-1)), line)
		}
	}
}

func (l *locator) key(address string) string {
	for {
		t := l.next()
		name := t.text
		if strings.HasPrefix(name, `"`) || strings.HasPrefix(name, "'") {
			var quoted struct{ Key string }
			_ = toml.Unmarshal([]byte("key = "+name), &quoted) // It is valid.
			name = quoted.Key
		}
		if address = l.note(l.below(address, name), t.line); !l.take(".") {
			return address
		}
		if count := l.counts[address]; count > 0 {
			address = l.below(address, strconv.Itoa(count-1))
		}
	}
}

func (l *locator) pair(table string) {
	address := l.key(table)
	l.take("=")
	l.value(address)
}

func (l *locator) value(address string) {
	switch t := l.next(); t.text {
	case "[":
		for i := 0; l.more("]"); i++ {
			l.value(l.note(l.below(address, strconv.Itoa(i)), l.rest[0].line))
		}
	case "{":
		for l.more("}") {
			l.pair(address)
		}
	default:
		if notJSON.MatchString(t.text) {
			l.refused = true
			l.fault(t.line, fmt.Sprintf("%s is neither text nor a plain number.", t.text), "Put it in quotes.")
		}
		for len(l.rest) > 0 && !slices.Contains([]string{"", "\n", ",", "]", "}"}, l.rest[0].text) {
			l.next()
		}
	}
}
