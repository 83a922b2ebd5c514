package supabase

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"pinion/internal/parse/sqlscan"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/release"
)

var (
	migrationName = regexp.MustCompile(`^([0-9]+)_(.*)\.sql$`)
	// The CLI skips a first file of this name from before firstInit: early versions wrote Supabase's own schema there.
	initName = regexp.MustCompile(`^[0-9]{14}_init\.sql$`)
)

const firstInit = "20211209000000"

// file is one migration in the repository.
type file struct{ path, version, name, sql string }

func (f file) address() change.Address { return change.Address(f.path) }

func (f file) operation() change.Operation {
	return change.Operation{Action: change.Migrating, Address: f.address(), Object: change.Object{Identity: digest.Of(f.sql)}}
}

// folder is the migrations as Supabase's CLI finds and orders them.
type folder struct {
	dir      string
	files    []file
	warnings []string
}

func readFolder(commit fs.FS, dir string) (folder, error) {
	found := folder{dir: dir}
	err := fs.WalkDir(commit, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.EqualFold(path.Ext(name), ".sql") {
			return err
		}
		parts := migrationName.FindStringSubmatch(entry.Name())
		switch {
		case parts == nil || path.Dir(name) != dir:
			found.warnings = append(found.warnings, fmt.Sprintf("%s is never run: a migration is named <digits>_<name>.sql and must be directly in %s.", name, dir))
		case found.files == nil && initName.MatchString(entry.Name()) && parts[1] < firstInit:
			found.warnings = append(found.warnings, name+" is never run: Supabase's CLI skips a first migration of that age called init.")
		default:
			sql, err := fs.ReadFile(commit, name)
			found.files = append(found.files, file{name, parts[1], parts[2], string(sql)})
			return err
		}
		return nil
	})
	if err != nil {
		return folder{}, fmt.Errorf("the migrations in %s cannot be read: %w", dir, err)
	}
	slices.SortStableFunc(found.files, func(a, b file) int { return cmp.Compare(a.version, b.version) })
	for i := 1; i < len(found.files); i++ {
		switch a, b := found.files[i-1], found.files[i]; {
		case a.version == b.version:
			return folder{}, release.Refusal{
				Reason: fmt.Sprintf("%s and %s have the same version.", a.path, b.path),
				Next:   "Give the one that has not been applied a later version.",
			}
		case len(strings.TrimLeft(a.version, "0")) > len(strings.TrimLeft(b.version, "0")):
			found.warnings = append(found.warnings, fmt.Sprintf("%s runs before %s: versions compare as text, so give them one length.", a.path, b.path))
		}
	}
	return found, nil
}

// pending is a file that the history lacks, ready to run.
type pending struct {
	file
	sqlscan.Script
	// run leaves a transaction open, for the history's row.
	run []sqlscan.Statement
	// outside says why the file is not all or nothing, or is nil.
	outside *sqlscan.Finding
}

// compare gives the files that remain to be applied, if the history is the beginning of the folder.
func (f folder) compare(applied history) (todo []pending, warnings []string, err error) {
	for _, version := range applied.versions() {
		if !slices.ContainsFunc(f.files, func(f file) bool { return f.version == version }) {
			return nil, nil, release.Refusal{
				Reason: fmt.Sprintf("The database has applied migration %s, which %s lacks.", version, f.dir),
				Next:   fmt.Sprintf("Commit its file, or if it was undone, run `supabase migration repair --status reverted %s`.", version),
			}
		}
	}
	latest := applied.latest()
	for _, file := range f.files {
		switch statements, done := applied[file.version]; {
		case !done && file.version < latest:
			return nil, nil, release.Refusal{
				Reason: fmt.Sprintf("%s is out of order: the database has already applied the later migration %s.", file.path, latest),
				Next:   fmt.Sprintf("Give it a version after %s.", latest),
			}
		case !done:
			next, err := prepare(file)
			if err != nil {
				return nil, nil, err
			}
			todo = append(todo, next)
		case sqlscan.Recorded(file.sql, statements):
		case statements == nil:
			warnings = append(warnings, file.path+" was applied without a record of its statements, so an edit to it goes unnoticed.")
		default:
			return nil, nil, release.Refusal{
				Reason: file.path + " has been edited since it was applied.",
				Next:   "Restore the file, and make the change in a new migration.",
			}
		}
	}
	return todo, warnings, nil
}

func prepare(f file) (pending, error) {
	if !utf8.ValidString(f.sql) || strings.ContainsRune(f.sql, 0) {
		return pending{}, release.Refusal{Reason: f.path + " is not UTF-8 text.", Next: "Save it as UTF-8."}
	}
	script := sqlscan.Scan(f.sql)
	run, outside := script.Transaction()
	if outside != nil {
		var obstacle *sqlscan.Finding
		if run, obstacle = script.Stepwise(); obstacle != nil {
			return pending{}, release.Refusal{
				Reason: fmt.Sprintf("%s cannot be run (%s).", f.path, obstacle),
				Next:   "Rewrite it, or apply it yourself and record that with `supabase migration repair --status applied " + f.version + "`.",
			}
		}
	}
	return pending{f, script, run, outside}, nil
}
