package supabase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

// checkTakeover refuses to replace a function that something else deployed, if it would lose by that. Otherwise it
// lists that function's static files. What Pinion deployed was declared, and a later commit may leave it out.
func (f function) checkTakeover(ctx context.Context, c comparison) (atRisk []string, _ error) {
	if c.live == nil || c.live.stamp() != "" {
		return nil, nil
	}
	if c.source.ImportMap == "" && strings.HasPrefix(path.Ext(c.live.ImportMap), ".json") {
		return nil, release.Refusal{
			Reason: fmt.Sprintf("The live function %s has the import map %s, which this release would drop.", f.spec.Name, path.Base(c.live.ImportMap)),
			Next:   "Commit it, and name it with import_map. To be rid of it, deploy the function once without it by other means.",
		}
	}
	b, err := f.api.download(ctx, *c.live)
	if err != nil {
		return nil, err
	}
	var lost []string
	imported := modules(c.source.read, c.source.Entrypoint, c.source.ImportMap)
	for _, name := range b.static(c.source) {
		if !slices.Contains(c.source.Static, name) && !slices.Contains(imported, name) {
			lost = append(lost, name)
		}
	}
	// A file that is declared static counts even if it is imported too.
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		if name = b.placed(name, c.source); slices.Contains(c.source.Static, name) {
			atRisk = append(atRisk, name)
		}
	}
	if lost != nil {
		return nil, release.Refusal{
			Reason: fmt.Sprintf("The live function %s has static files that this release would drop: %s.", f.spec.Name, some(lost)),
			Next: fmt.Sprintf("Commit them, and list them under static_files; `supabase functions download %s` in an empty folder fetches them. "+
				"To be rid of them, deploy the function once without them by other means.", f.spec.Name),
		}
	}
	return atRisk, nil
}

// trialName is always the same for one function, so that a later trial clears away one that was interrupted.
func (f function) trialName() string { return "pinion-trial-" + digest.Of(f.spec.Name).Short() }

// tryStatic learns whether the service bundles static files, on a function that has nothing else and serves nothing.
// The CLI sends them to this API, yet Supabase's page of limits says that they need Docker, and a deployment cannot be
// taken back.
func (f function) tryStatic(ctx context.Context, s source, files []string) error {
	trial := f
	trial.spec.Name = f.trialName()
	empty := source{Entrypoint: path.Join(path.Dir(s.Entrypoint), trial.spec.Name+".ts"), Static: files}
	empty.Files = map[string][]byte{empty.Entrypoint: []byte("Deno.serve(() => new Response(null, { status: 404 }));\n")}
	for _, name := range files {
		empty.Files[name] = s.Files[name]
	}
	missing, err := trial.deployAndRemove(ctx, empty)
	if err != nil {
		// Whatever became of the trial, it is certain that the function itself was not touched.
		return fmt.Errorf("it was left as it is, since the trial of its static files on the function %s failed: %s", trial.spec.Name, problem.Clip(err.Error(), 2000))
	}
	if missing != nil {
		return release.Refusal{
			Reason: fmt.Sprintf("In a trial, Supabase's API dropped the static files %s, so the function %s was left as it is.", some(missing), f.spec.Name),
			Next:   "Have the function import what it needs as modules, or go on deploying it with the CLI and Docker.",
		}
	}
	return nil
}

// deployAndRemove lists the static files that the deployment lacked.
func (f function) deployAndRemove(ctx context.Context, s source) (missing []string, _ error) {
	if err := f.deploy(ctx, comparison{source: s, settings: settings{name: f.spec.Name, verifyJWT: true, version: 1}}); err != nil {
		return nil, err
	}
	live, err := f.api.find(ctx, f.spec.Name)
	if err != nil {
		return nil, err
	} else if live == nil {
		return nil, errors.New("the service does not list it")
	}
	b, err := f.api.download(ctx, *live)
	return b.lacks(s), errors.Join(err, f.Remove(ctx, live.ID))
}
