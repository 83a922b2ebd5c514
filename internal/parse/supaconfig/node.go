package supaconfig

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"pinion/internal/rules/problem"
)

const (
	maxSize = 1 << 20
	// maxSigns bounds nesting, on which the parser recurses and spends quadratic time. A new project's file has under 1,000.
	maxSigns = 10_000
	// maxLine bounds a table's name, which the parser stores again for each key in it.
	maxLine = 16 << 10
	// maxDepth reaches remotes.NAME.functions.NAME.env.KEY.
	maxDepth = 6
)

// node is a value and its key. A nil one stands for a key that is absent.
type node struct {
	file, key string
	meta      *toml.MetaData
	raw       toml.Primitive
	// fields is nil unless the value is a table.
	fields map[string]*node
}

func parse(file string, data []byte, problems *problem.List) *node {
	whole, signs := problem.Place{File: file}, 0
	for _, sign := range []byte(".=[{") {
		signs += bytes.Count(data, []byte{sign})
	}
	switch {
	case len(data) > maxSize || signs > maxSigns:
		problems.Add(whole, fmt.Sprintf("The file is larger than %d MiB, or has more than %d keys, dots and brackets.", maxSize>>20, maxSigns), "Shorten it.")
		return nil
	case !utf8.Valid(data):
		problems.Add(whole, "The file is not UTF-8 text.", "Save it as UTF-8.")
		return nil
	}
	if i := slices.IndexFunc(bytes.Split(data, []byte("\n")), func(line []byte) bool { return len(line) > maxLine }); i >= 0 {
		problems.Add(problem.Place{File: file, Line: i + 1}, fmt.Sprintf("This line is longer than %d KiB.", maxLine>>10), "Break it up.")
		return nil
	}
	var raw toml.Primitive
	meta, err := toml.Decode(string(data), &raw)
	if err != nil {
		fault, _ := errors.AsType[toml.ParseError](err)
		problems.Add(problem.Place{File: file, Line: fault.Position.Line}, fmt.Sprintf("This is not valid TOML: %s.", strings.TrimSuffix(fault.Message, ".")), "Check the quotes and brackets on this line and those before it.")
		return nil
	}
	top := &node{file: file, meta: &meta, raw: raw}
	top.expand(maxDepth)
	return top
}

func (n *node) expand(depth int) {
	// The library gives a nil map, and no error, for a value that is not a table.
	fields, _ := decode[map[string]toml.Primitive](n)
	if fields == nil || depth == 0 {
		return
	}
	n.fields = map[string]*node{}
	for key, raw := range fields {
		n.fields[key] = &node{file: n.file, key: key, meta: n.meta, raw: raw}
		n.fields[key].expand(depth - 1)
	}
}

func decode[T any](n *node) (value T, ok bool) {
	err := n.meta.PrimitiveDecode(n.raw, &value)
	return value, err == nil
}

// lineProbe refuses every value, since the library tells a key's line only in an error.
type lineProbe struct{}

func (*lineProbe) UnmarshalTOML(any) error { return errors.ErrUnsupported }

// place is that of the key or, for a table that has no heading of its own, of a key in it.
func (n *node) place() problem.Place {
	fault, _ := errors.AsType[toml.ParseError](n.meta.PrimitiveDecode(n.raw, &lineProbe{}))
	if fault.Position.Line == 0 && len(n.fields) > 0 {
		return n.table(nil)[0].place()
	}
	return problem.Place{File: n.file, Line: fault.Position.Line}
}

func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	return n.fields[key]
}

// table lists a table's values in order of key.
func (n *node) table(problems *problem.List) []*node {
	if n == nil {
		return nil
	}
	if n.fields == nil {
		n.mustBe("a table", problems)
	}
	return slices.SortedFunc(maps.Values(n.fields), func(a, b *node) int { return strings.Compare(a.key, b.key) })
}

// over is a table with the keys of another that it lacks.
func (n *node) over(under *node, problems *problem.List) *node {
	if n == nil {
		return under
	}
	merged := *n
	merged.fields = map[string]*node{}
	for _, field := range slices.Concat(under.table(problems), n.table(problems)) {
		merged.fields[field.key] = field
	}
	return &merged
}

func (n *node) list(problems *problem.List) (items []*node) {
	raws, ok := decode[[]toml.Primitive](n)
	if !ok {
		n.mustBe("a list in brackets", problems)
	}
	for _, raw := range raws {
		items = append(items, &node{file: n.file, key: n.key, meta: n.meta, raw: raw})
	}
	return items
}

func (n *node) text(problems *problem.List) string {
	text, ok := decode[string](n)
	if !ok || fromEnvironment(text) {
		n.mustBe("a string in quotes", problems)
		return ""
	}
	return text
}

func (n *node) flag(problems *problem.List) *bool {
	on, ok := decode[bool](n)
	if !ok {
		n.mustBe("true or false, without quotes", problems)
		return nil
	}
	return &on
}

func (n *node) is(number int) bool {
	value, ok := decode[int](n)
	return ok && value == number
}

func (n *node) mustBe(shape string, problems *problem.List) {
	if text, _ := decode[string](n); fromEnvironment(text) {
		problems.Add(n.place(), fmt.Sprintf("%s is %s, and Pinion releases only what the commit says.", n.key, text), "Write the value itself. Values that differ by project go under remotes.")
		return
	}
	problems.Add(n.place(), fmt.Sprintf("%s must be %s.", n.key, shape), "Write its value in that form.")
}

// fromEnvironment reports whether the CLI would take the value from the machine that it runs on.
func fromEnvironment(text string) bool {
	return strings.HasPrefix(text, "env(") && strings.HasSuffix(text, ")")
}
