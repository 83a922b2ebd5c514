package tofu

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"pinion/internal/parse/rootscan"
	"pinion/internal/platform/process"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// oldest is the first release whose plans and events have the format that Pinion reads.
const oldest = ">= 1.0"

// Programs lists an engine's programs on PATH: first those with its plain name, then those with a version after it,
// newest first.
func Programs(engine target.Engine) []string {
	named := regexp.MustCompile(`^` + engine.Program() + `(?:[-_]?v?(\d+(?:\.\d+)*))?$`)
	var plain, numbered []string
	versions := map[string]*version.Version{}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir) // PATH may name a folder that does not exist.
		for _, e := range entries {
			match := named.FindStringSubmatch(e.Name())
			if match == nil || !filepath.IsAbs(dir) {
				continue
			}
			path, err := exec.LookPath(filepath.Join(dir, e.Name()))
			if err != nil || slices.Contains(plain, path) || versions[path] != nil {
				continue
			}
			if versions[path], _ = version.NewVersion(match[1]); versions[path] == nil {
				plain = append(plain, path)
			} else {
				numbered = append(numbered, path)
			}
		}
	}
	slices.SortStableFunc(numbered, func(a, b string) int { return versions[b].Compare(versions[a]) })
	return slices.Concat(plain, numbered)
}

// chooseProgram takes the first program whose version meets every demand.
func (r *Root) chooseProgram(ctx context.Context) error {
	demands := append(slices.Clip(r.Scan.Versions), r.Version, rootscan.Constraint{Text: oldest})
	var found []string
	fits := func(program string) bool {
		r.program = program
		if err := r.askVersion(ctx); err != nil {
			found = append(found, fmt.Sprintf("%s, which fails (%s)", program, err))
			return false
		}
		found = append(found, fmt.Sprintf("%s at %s", r.version, program))
		return !slices.ContainsFunc(demands, r.fails)
	}
	// The usual program is tried before PATH is searched for others.
	first, missing := process.Find(r.Engine.Program(), r.Engine.Package())
	if missing == nil && fits(first) || slices.ContainsFunc(Programs(r.Engine), func(program string) bool { return program != first && fits(program) }) {
		r.Resolved = result.Resolved{Engine: target.Engine(r.Engine.Program()), Version: r.version.String()}
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	} else if len(found) == 0 {
		return missing
	}
	var wanted []string
	for _, d := range demands {
		if d.At.File != "" && d.Text != "" {
			wanted = append(wanted, fmt.Sprintf("%s (%s)", d.Text, d.At))
		}
	}
	if len(wanted) == 0 {
		wanted = []string{oldest}
	}
	return &NoProgramError{Engine: r.Engine, Root: r.Dir, Wanted: wanted, Found: found}
}

// fails leaves a constraint that does not parse for the engine to report.
func (r *Root) fails(demand rootscan.Constraint) bool {
	constraint, err := version.NewConstraint(demand.Text)
	return err == nil && !constraint.Check(r.version.Core()) && !constraint.Check(r.version)
}

func (r *Root) since(tofu, terraform string) bool {
	first := tofu
	if r.Engine == target.TerraformEngine {
		first = terraform
	}
	return first != "" && !r.fails(rootscan.Constraint{Text: ">= " + first})
}

// NoProgramError is a root that none of the worker's programs may run.
type NoProgramError struct {
	Engine        target.Engine
	Root          string
	Wanted, Found []string
}

func (e *NoProgramError) Error() string {
	return fmt.Sprintf("%s needs %s %s, and the worker has only %s", e.Root, e.Engine.Title(), strings.Join(e.Wanted, " and "), strings.Join(e.Found, ", "))
}
