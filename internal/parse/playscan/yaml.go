package playscan

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

const byteOrderMark = "\uFEFF"

var (
	yamlExtensions = []string{"", ".yml", ".yaml", ".json"}
	errorLine      = regexp.MustCompile(`line (\d+)`)
)

// document parses the scope's file and follows the lookups in all its strings. It is nil if there is nothing to read.
func (s *scanner) document(at scope, as content) *yaml.Node {
	data, err := tree.ReadFile(s.tree, at.file)
	if !s.affords(at, 1, parsingCost(data)) {
		return nil
	}
	var doc yaml.Node
	if err == nil {
		err = yaml.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &doc)
	}
	if err != nil {
		if line := errorLine.FindStringSubmatch(err.Error()); line != nil {
			at.line, _ = strconv.Atoi(line[1])
		}
		s.giveUp(at, as)
		return nil
	}
	if len(doc.Content) == 0 || doc.Content[0].Tag == "!!null" {
		return nil
	}
	if aliased, _ := aliasCost(&doc, map[*yaml.Node]int{}); as != variables && !s.affords(at, 1, aliased) {
		return nil
	}
	at.variable = ""
	s.everyValue(at, doc.Content[0], as == variables)
	return doc.Content[0]
}

// everyValue skips aliases, because their anchors are in the same file. With defines, n's keys are variables.
func (s *scanner) everyValue(at scope, n *yaml.Node, defines bool) {
	if n.Tag == "!unsafe" || n.Tag == "!vault" {
		return
	}
	if n.Kind == yaml.ScalarNode {
		s.expressions(at.on(n), n.Value)
		s.mention(at, n.Value)
	}
	for i, child := range n.Content {
		inner, key := at, ""
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			key = n.Content[i-1].Value
		}
		if key == "ansible_connection" && !isLocal(child) {
			s.reads.Remote = true
		}
		if defines && key != "" {
			inner.variable = key
			s.define(inner.on(child))
		}
		s.everyValue(inner, child, key == "vars" && at.variable == "")
	}
}

func (s *scanner) define(at scope) {
	if s.reads.defined[at.variable] == nil {
		s.reads.defined[at.variable] = map[problem.Place]bool{}
	}
	s.reads.defined[at.variable][at.place()] = at.roleDir != "" && tree.Within(path.Join(at.roleDir, "defaults"), at.file)
	if at.variable == "ansible_ssh_args" {
		s.reads.Warnings.Add(at.place(), "The variable ansible_ssh_args is reserved by Pinion, so this value is not used.",
			"Rename it to ansible_ssh_common_args.")
	}
}

func (at scope) on(n *yaml.Node) scope {
	at.line = n.Line
	return at
}

func target(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// mapping is a YAML mapping with its aliases and merge keys resolved.
type mapping map[string]*yaml.Node

func fields(n *yaml.Node) mapping {
	m := mapping{}
	m.merge(target(n), map[*yaml.Node]bool{})
	return m
}

func (m mapping) merge(n *yaml.Node, merged map[*yaml.Node]bool) {
	if n == nil || n.Kind != yaml.MappingNode || merged[n] {
		return
	}
	merged[n] = true
	var parents []*yaml.Node
	// Backwards, because Ansible keeps the last of two equal keys.
	for i := len(n.Content) - 2; i >= 0; i -= 2 {
		key, value := text(n.Content[i]), target(n.Content[i+1])
		if key == "<<" {
			parents = append(parents, items(value)...)
		} else if m[key] == nil {
			m[key] = value
		}
	}
	for _, parent := range parents {
		m.merge(parent, merged)
	}
}

// items treats a single value as a list of one, as Ansible does.
func items(n *yaml.Node) []*yaml.Node {
	n = target(n)
	if n == nil || n.Tag == "!!null" {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	list := slices.Clone(n.Content)
	for i := range list {
		list[i] = target(list[i])
	}
	return list
}

func text(n *yaml.Node) string {
	if n = target(n); n == nil || n.Kind != yaml.ScalarNode || n.Tag == "!!null" {
		return ""
	}
	return n.Value
}

func scalar(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }
