// Package wranglerfile reads the syntax of Wrangler's configuration: TOML, or JSON with comments. It keeps each
// value's line and its JSON type.
package wranglerfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pinion/internal/parse/nesting"
	"pinion/internal/rules/problem"
)

// The size leaves room for as many vars as Cloudflare takes.
const (
	maxBytes = 1 << 20
	maxDepth = 32
	maxKey   = 256
)

// jsonText matches the strings and comments of JSON, in which a bracket means nothing.
var jsonText = regexp.MustCompile(`(?s)"(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*.*?\*/`)

func onlyBreaks(text []byte) []byte {
	return bytes.Repeat([]byte("\n"), bytes.Count(text, []byte("\n")))
}

// Refuse notes a problem.
type Refuse func(at problem.Place, cause, remedy string)

type source struct {
	file   string
	refuse Refuse
	// lines has the line of each value of a TOML file, by its address. For JSON, breaks has the line breaks' offsets.
	lines  map[string]int
	breaks []int
}

func (s *source) fault(line int, cause, remedy string) {
	s.refuse(problem.Place{File: s.file, Line: line}, cause, remedy)
}

func (s *source) tooDeep(line int) {
	s.fault(line, fmt.Sprintf("The file nests deeper than %d levels.", maxDepth), "Flatten it.")
}

// Parse goes by the file's extension. It returns nil, having said why, if the file cannot be understood.
func Parse(file string, data []byte, refuse Refuse) *Value {
	s := &source{file: file, refuse: refuse}
	if len(data) > maxBytes {
		s.fault(0, fmt.Sprintf("The file is larger than %d MiB.", maxBytes>>20), "Move bulky values into the build.")
		return nil
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // It replaces what it cannot decode.
	switch strings.ToLower(path.Ext(file)) {
	case ".toml":
		if data = s.fromTOML(data); data == nil {
			return nil
		}
	case ".json", ".jsonc":
		if line, deep := nesting.JSON(jsonText.ReplaceAllFunc(data, onlyBreaks), maxDepth); deep {
			s.tooDeep(line)
			return nil
		}
	default:
		s.fault(0, "This is not a form of Wrangler's configuration that Pinion reads.", "Use a .jsonc, .json or .toml file.")
		return nil
	}
	// A comment must end in a line break.
	parsed, err := hujson.Parse(append(bytes.Clone(data), '\n'))
	if err != nil {
		var line int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line) // Without it, the problem is the file's as a whole.
		_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
		s.fault(min(line, bytes.Count(data, []byte("\n"))+1), fmt.Sprintf("This is not JSON: %s.", problem.Clip(cause, 120)), "Check the commas, quotes and brackets on this line and those before it.")
		return nil
	}
	for i, c := range data {
		if c == '\n' {
			s.breaks = append(s.breaks, i)
		}
	}
	return s.value(parsed, "The file", "", 1)
}

// below is the address of a key or an index inside another value. Only TOML needs one, and only its keys are bounded.
func (s *source) below(address, step string) string {
	if s.lines == nil {
		return ""
	}
	return address + "/" + strconv.Quote(step)
}

func (s *source) value(parsed hujson.Value, name, address string, line int) *Value {
	v := &Value{Place: problem.Place{File: s.file, Line: line}, name: name, refuse: s.refuse}
	lineOf := func(at hujson.Value, address string) int {
		if s.lines != nil {
			return max(s.lines[address], 1)
		}
		return sort.SearchInts(s.breaks, at.StartOffset) + 1
	}
	switch inner := parsed.Value.(type) {
	case *hujson.Object:
		v.fields = map[string]*Value{}
		for _, member := range inner.Members {
			key := member.Name.Value.(hujson.Literal).String()
			at := s.below(address, key)
			v.fields[key] = s.value(member.Value, problem.Clip(key, maxKey), at, lineOf(member.Name, at))
		}
	case *hujson.Array:
		v.items, name = []*Value{}, "An item of "+name
		for i, element := range inner.Elements {
			at := s.below(address, strconv.Itoa(i))
			v.items = append(v.items, s.value(element, name, at, lineOf(element, at)))
		}
	case hujson.Literal:
		v.literal = json.RawMessage(slices.Clone(inner))
	}
	return v
}
