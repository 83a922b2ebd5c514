package cloudflare

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

type worker struct {
	service
	spec release.WorkerSpec
	// source gives the modules. Removal never calls it.
	source  func(context.Context) (build, error)
	code    *code
	secrets workerSecrets
	// zones are the zone IDs of the domains asked about, "" for one that is no zone.
	zones map[string]string
}

// OpenWorker is the release.Opener of Workers.
func OpenWorker(site release.Site, unit release.Unit) (release.Service, error) {
	s, spec, err := open[release.WorkerSpec](site, unit)
	if err != nil {
		return nil, err
	}
	w := &worker{service: s, spec: spec, zones: map[string]string{}}
	w.source = func(ctx context.Context) (build, error) { return s.gather(ctx, spec.Build, workerLimits) }
	if spec.Config != "" {
		w.source = w.configuredModules
	}
	return w, nil
}

func (w *worker) path() string {
	return accountPath(w.spec.Account) + "/workers/scripts/" + url.PathEscape(w.spec.Name)
}

// script is a Worker in its account's list, the one place that gives its lasting identity and its routes in all zones.
type script struct {
	Name     string  `json:"id"`
	Identity string  `json:"tag"`
	Routes   []route `json:"routes"`
}

// find gives the zero script if there is none.
func (w *worker) find(ctx context.Context) (script, error) {
	var scripts []script
	err := w.get(ctx, "list the account's Workers", accountPath(w.spec.Account)+"/workers/scripts", &scripts)
	for _, s := range scripts {
		if s.Name == w.spec.Name {
			return s, err
		}
	}
	return script{}, err
}

// workerState is a Worker as the service has it, beside what it should be.
type workerState struct {
	exists bool
	live   serving
	plan   versionPlan
	routes routePlan
	url    string
	// stale is what needs a new version, and others the rest of the differences.
	stale, others differences
}

func (s workerState) differences() differences { return slices.Concat(s.stale, s.others) }

func (w *worker) look(ctx context.Context) (state workerState, err error) {
	found, err := w.find(ctx)
	if err != nil {
		return state, err
	}
	if err := w.load(ctx); err != nil {
		return state, err
	}
	if state.exists = found.Name != ""; state.exists {
		if state.live, err = w.serving(ctx); err != nil {
			return state, err
		}
	}
	if state.plan, err = w.planVersion(state.live); err != nil {
		return state, err
	}
	state.stale = w.stale(state.plan, state.live)
	if err := w.lookAtTriggers(ctx, found, &state); err != nil {
		return state, err
	}
	state.url, err = w.url(ctx, state.live)
	return state, err
}

// lookAtTriggers lets no takeover drop one. After it, each list that is declared is the whole list.
func (w *worker) lookAtTriggers(ctx context.Context, found script, state *workerState) (err error) {
	if w.spec.Routes != nil {
		if state.routes, err = w.planRoutes(ctx, found, w.spec.Routes); err != nil {
			return err
		}
	}
	var all adjustment
	all.replace("routes", "the route", state.routes.before, state.routes.after)
	for _, look := range w.adjusters(state.live) {
		a, err := look(ctx, state.exists)
		if err != nil {
			return err
		}
		all.differences, all.drops = append(all.differences, a.differences...), append(all.drops, a.drops...)
	}
	// An output that is not known yet may turn out to be the very route.
	known := !slices.ContainsFunc(slices.Concat(w.spec.Routes, w.spec.Domains, w.spec.Crons), release.Unfilled)
	if state.others = all.differences; state.live.taken() && known && len(all.drops) > 0 {
		return w.wouldDrop(all.drops)
	}
	return nil
}

// lookAhead also refuses a new version that could not be made without harm.
func (w *worker) lookAhead(ctx context.Context) (workerState, error) {
	state, err := w.look(ctx)
	switch {
	case err != nil || len(state.stale) == 0:
		return state, err
	case len(state.live.shares) > 1:
		return state, w.gradual(state.live.shares)
	}
	return state, w.checkInheritance(ctx, state.plan, state.live.version)
}

func (w *worker) Preview(ctx context.Context) (release.Preview, error) {
	state, err := w.lookAhead(ctx)
	if err != nil {
		return release.Preview{}, err
	}
	p := w.preview(state.exists, state.differences(), state.url)
	if unread := w.secrets.unread; len(unread) > 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("Only Apply can tell whether the secrets of %s have changed, since only Apply may read %s.",
			w.unit.Address(), problem.Some(unread, 5)))
	}
	return p, nil
}

func (w *worker) Write(ctx context.Context, previewed release.Preview) (written release.Written, err error) {
	if release.Unfilled(string(w.unit.Spec)) {
		return written, fmt.Errorf("it uses an output that the Target does not have: correct the name in %s", release.Hole("NAME"))
	}
	state, err := w.lookAhead(ctx)
	if err != nil {
		return written, err
	}
	written.Facts = facts(state.url)
	if len(state.differences()) == 0 && len(previewed.Changes) == 0 {
		return written, nil
	}

	switch {
	case !state.exists:
		err = w.create(ctx, state.plan)
	case len(state.stale) > 0:
		var made version
		if made, err = w.upload(ctx, state.plan); err == nil {
			written.Summary = "version " + w.code.tag + " is uploaded"
			err = w.checkUpload(ctx, state.plan, state.live, made)
		}
		if err == nil {
			err = w.deploy(ctx, made.ID)
		}
	}
	if err != nil {
		return written, err
	}
	done, err := w.reroute(ctx, state.routes)
	for _, look := range w.adjusters(state.live) {
		if err == nil {
			var more []string
			more, err = w.adjust(ctx, look)
			done = append(done, more...)
		}
	}
	written.Summary = strings.Join(append([]string{"version " + w.code.tag + " serves all traffic"}, done...), ", ")
	if err == nil {
		written.Done = []change.Address{w.unit.Address()}
	}
	return written, err
}

func (w *worker) Verify(ctx context.Context) error {
	state, err := w.look(ctx)
	if err != nil {
		return err
	}
	switch lost, err := w.lost(ctx, state.plan, state.live.version); {
	case err != nil:
		return err
	case len(lost) > 0:
		return fmt.Errorf("the live version has not kept %s of the one that it replaced: restore that in Cloudflare, or roll back", problem.Some(lost.paths(), 5))
	}
	return w.verify(ctx, state.differences(), w.spec.Health)
}
