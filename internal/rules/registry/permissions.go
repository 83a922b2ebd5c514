package registry

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"pinion/internal/rules/grant"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Unexplained is a permission file whose reason is still the printed one.
type Unexplained struct {
	Change grant.ChangeID
	At     problem.Place
}

func (l *loader) permissions() {
	type use struct {
		id     target.ID
		change grant.ChangeID
	}
	type claim struct {
		at     problem.Place
		grants []grant.Grant
	}
	claims, environments := map[use]claim{}, l.settings.Environments(l.tree)
	for _, name := range l.permissionFiles(grant.Dir) {
		if l.problems.Full() {
			return
		}
		before := len(l.problems)
		// An address is OpenTofu's own text, and its key may look like a secret.
		doc := l.parseUnchecked(name)
		refuseSecrets(doc.Get("reason"))
		file := grant.ReadFile(doc, l.HasMatrix)
		if named := doc.Get("environment"); !l.settings.NamesEnvironments() && file.Environment != "" && file.Environment != l.Environment {
			named.Fault("This repository has no matrix, and no Target names an environment.", "Remove the key.")
		}
		home := cmp.Or(l.placed[file.Target], l.Environment)
		if file.Environment = cmp.Or(file.Environment, home); len(l.problems) > before || doc == nil {
			continue
		}
		key, at := use{target.Scope{Environment: file.Environment}.ID(file.Target), file.Change}, doc.Get("change").Place
		if first, taken := claims[key]; taken {
			if !slices.Equal(first.grants, file.Grants) {
				l.problems.Add(at, fmt.Sprintf("The change %s is already used at %s.", file.Change, first.at), "A change is never reused: give this one a new name.")
			}
			continue
		}
		claims[key] = claim{at, file.Grants}
		switch t, known := l.Target(file.Target); {
		case !slices.Contains(environments, file.Environment):
			l.Warnings.Add(doc.Get("environment").Place, fmt.Sprintf("There is no environment %s, so the file permits nothing.", file.Environment), "Set environment to one that exists, or delete the file.")
		case !l.HasMatrix && file.Environment != home:
			l.Warnings.Add(doc.Get("environment").Place, fmt.Sprintf("%s is not in %s, so the file permits nothing.", file.Target, file.Environment), "Set environment to the Target's own, or delete the file.")
		case file.Environment != l.Environment:
		case !known:
			l.Warnings.Add(doc.Get("target").Place, fmt.Sprintf("There is no Target %s, so the file permits nothing.", file.Target), "Set target to a name that starter validate lists, or delete the file.")
		default:
			if t.Grants, t.PermissionFiles = append(t.Grants, file.Grants...), append(t.PermissionFiles, name); file.Unexplained {
				t.Unexplained = append(t.Unexplained, Unexplained{file.Change, doc.Get("reason").Place})
			}
		}
	}
	for _, t := range l.Targets {
		slices.SortFunc(t.Grants, grant.Compare)
	}
}

func (l *loader) permissionFiles(dir string) []string {
	entries, err := tree.ReadDir(l.tree, dir)
	l.fail(err)
	var files []string
	for _, e := range entries {
		name := path.Join(dir, e.Name)
		switch ext := strings.ToLower(path.Ext(name)); {
		case strings.HasPrefix(e.Name, "."):
		case e.Kind != tree.Dir && (ext == ".yaml" || ext == ".yml" || ext == ".json"):
			files = append(files, name)
		case e.Kind == tree.Dir:
			files = append(files, l.permissionFiles(name)...)
		}
	}
	return files
}

// Sharing lists the Targets that hold a grant of a change.
func (r *Registry) Sharing(id grant.ChangeID) (names []target.Name) {
	for _, t := range r.Targets {
		if _, holds := slices.BinarySearchFunc(t.Grants, id, func(g grant.Grant, id grant.ChangeID) int { return cmp.Compare(g.Change, id) }); holds {
			names = append(names, t.Name)
		}
	}
	return names
}
