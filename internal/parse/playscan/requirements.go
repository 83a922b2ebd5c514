package playscan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

// Install is the work for ansible-galaxy.
type Install struct {
	// Files are the requirements files that list something which the repository does not hold itself.
	Files []string
	// Sources are those files, and the files and folders in the repository that they name.
	Sources []string
	// Settings are those of ansible.cfg for Galaxy, sorted.
	Settings []string
	// Unpinned means that one of them is required at a branch, or at any of several versions.
	Unpinned bool
}

// requirement is one role or collection.
type requirement struct {
	name, source, version string
	at                    problem.Place
	committed             bool
}

func (s *scanner) requirements() {
	install := &s.reads.Install
	for _, file := range s.reads.Requirements {
		reads := []string{file}
		listed := slices.DeleteFunc(s.required(file, &reads), func(r requirement) bool { return r.committed })
		if len(listed) > 0 {
			install.Files = append(install.Files, file)
		}
		var unpinned []requirement
		for _, r := range listed {
			if local := s.reads.fromTop(r.source); r.source != "" && s.exists(local) {
				reads = append(reads, local)
			} else if r.name != "" && !r.pinned() {
				unpinned = append(unpinned, r)
			}
		}
		s.warnUnpinned(unpinned)
		install.Unpinned = install.Unpinned || len(unpinned) > 0
		for _, name := range reads {
			if s.add(name); len(listed) > 0 && s.exists(name) {
				install.Sources = append(install.Sources, name)
			}
		}
	}
	for setting, value := range s.reads.config {
		if strings.HasPrefix(setting.Section, "galaxy") {
			install.Settings = append(install.Settings, fmt.Sprintf("%s=%q", setting, value))
		}
	}
	slices.Sort(install.Settings)
}

// required lists a file's entries, and adds the files that it includes to reads.
func (s *scanner) required(file string, reads *[]string) (all []requirement) {
	data, err := tree.ReadFile(s.tree, file)
	var doc yaml.Node
	if err != nil || !s.affords(scope{file: file}, 1, parsingCost(data)) || yaml.Unmarshal(data, &doc) != nil {
		return []requirement{{}} // It is for ansible-galaxy to say what is wrong with the file.
	}
	if len(doc.Content) == 0 {
		return nil
	}
	roles, collections := doc.Content[0], (*yaml.Node)(nil)
	if lists := fields(roles); roles.Kind == yaml.MappingNode {
		roles, collections = lists["roles"], lists["collections"]
	}
	for _, entry := range items(roles) {
		if included := text(fields(entry)["include"]); included == "" {
			r := entryOf(file, entry, "src")
			r.committed = slices.ContainsFunc(s.roleBases(s.top), func(base string) bool { return s.exists(base + "/" + r.name) })
			all = append(all, r)
		} else if included = s.reads.fromTop(included); !slices.Contains(*reads, included) {
			*reads = append(*reads, included)
			all = append(all, s.required(included, reads)...)
		}
	}
	for _, entry := range items(collections) {
		r := entryOf(file, entry, "source")
		r.committed = slices.ContainsFunc(s.collectionBases(), func(base string) bool {
			return strings.Count(r.name, ".") == 1 && s.exists(path.Join(base, strings.ReplaceAll(r.name, ".", "/")))
		})
		all = append(all, r)
	}
	return all
}

// entryOf reads a mapping, or the short form source[,version[,name]].
func entryOf(file string, entry *yaml.Node, sourceKey string) requirement {
	keys := fields(entry)
	name := cmp.Or(text(keys["name"]), text(keys["role"]))
	parts := append(strings.Split(cmp.Or(text(keys[sourceKey]), name, text(entry)), ","), "", "")
	return requirement{
		name: cmp.Or(name, parts[2], parts[0], unknown), source: strings.TrimPrefix(parts[0], "git+"),
		version: cmp.Or(text(keys["version"]), parts[1]), at: problem.Place{File: file, Line: entry.Line},
	}
}

func (r requirement) pinned() bool {
	moving := slices.Contains([]string{"", "main", "master", "HEAD", "devel", "develop"}, r.version) || strings.ContainsAny(r.version, "<>*!")
	return !moving || strings.HasSuffix(r.source, ".tar.gz")
}

func (s *scanner) warnUnpinned(unpinned []requirement) {
	var names []string
	for _, r := range unpinned {
		// An address may hold a token.
		names = append(names, path.Base(r.name))
	}
	if len(names) > 0 {
		s.reads.Warnings.Add(unpinned[0].at, "Git pins no version of "+problem.Some(names, 3)+
			": each run installs the newest, so a later run may use another version with no commit.", "Give each an exact version.")
	}
}

// mention keeps the values that may be paths. A role that the scan cannot see may read any of them.
func (s *scanner) mention(at scope, values ...string) {
	for _, value := range values {
		if strings.ContainsAny(value, "./") && !strings.ContainsAny(expression.ReplaceAllString(value, ""), " \n") && path.Clean(value) != "." {
			s.mentions[mention{expression.ReplaceAllString(value, "*"), at.playbookDir}] = true
		}
	}
}

type mention struct{ value, playbookDir string }

func (s *scanner) addMentioned() {
	for m := range s.mentions {
		s.addNamed(m.value, m.playbookDir)
	}
}
