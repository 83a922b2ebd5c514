package cloudrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"cloud.google.com/go/run/apiv2/runpb"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/change"
	"pinion/internal/rules/release"
)

var (
	errMoved   = errors.New("someone else has moved its traffic during the rollout, and it is left as they set it: run again once they are done")
	errDeleted = errors.New("someone else has deleted it during the rollout: run again to recreate it")
)

// rollout is one Write. All that a later one needs to go on is kept in the service.
type rollout struct {
	*service
	live *runpb.Service
	// revision is "" until Cloud Run has named it.
	revision revisionName
	// earlier is empty if nothing served before.
	earlier split
	// route is the last that the service is known to have accepted. Its split is nil before the first.
	route route
	// from is the revision whose undeclared settings are kept.
	from    revisionName
	changed changed
}

func (s *service) Write(ctx context.Context, previewed release.Preview) (_ release.Written, err error) {
	defer s.name(&err)
	if release.Unfilled(string(s.unit.Spec)) {
		return release.Written{}, errors.New("its declaration names an output that has no value: declare that output")
	}
	r := &rollout{service: s}
	if r.live, err = s.api.await(ctx, atRest); err != nil {
		return release.Written{}, err
	}
	if err = r.run(ctx); err == nil && r.route.split == nil && len(previewed.Changes) > 0 {
		// What was previewed has been finished by an earlier Write, or needed no revision.
		r.route.split = serving(r.live)
		r.revision = r.route.split.names()[0]
	}
	return r.written(), err
}

func (r *rollout) run(ctx context.Context) error {
	if _, err := r.checkImages(ctx); err != nil {
		return err
	}
	work, err := r.assess(ctx, r.live)
	if err != nil || len(work.differences) == 0 {
		return err
	}
	if err := r.checkAdmitted(ctx, r.live, work.configured); err != nil {
		return err
	}
	if r.from = work.from; !work.rollout {
		return r.configure(ctx, r.rest)
	}
	if r.live != nil {
		if err := r.validate(ctx); err != nil {
			return err
		}
	}
	if err := r.stage(ctx); err != nil {
		return err
	}
	switch err := r.advance(ctx); {
	case err == nil:
		return r.configure(ctx, r.rest)
	case errors.Is(err, release.ErrUnknown), errors.Is(err, errDeleted):
		return err
	case ctx.Err() != nil:
		return fmt.Errorf("the rollout of %s was stopped (%w) with traffic set to %s: run again to go on", r.subject(), ctx.Err(), r.route.split)
	default:
		return r.undo(ctx, err)
	}
}

func (r *rollout) subject() string {
	if r.revision == "" {
		return "a new revision"
	}
	return "revision " + string(r.revision)
}

// undo puts back what a rollout changed before it failed, and says how that went.
func (r *rollout) undo(ctx context.Context, cause error) error {
	err := r.restore(ctx, cause)
	keys := strings.Join(r.changed.keys, ", ")
	if keys == "" {
		return err
	}
	if failure := r.setBack(ctx); failure != nil {
		return fmt.Errorf("%w; and %s could not be set back: %w", err, keys, failure)
	}
	return fmt.Errorf("%s is set back, since %w", keys, err)
}

func (r *rollout) restore(ctx context.Context, cause error) error {
	switch {
	case errors.Is(cause, errMoved):
		return cause
	case len(r.earlier) == 0:
		return fmt.Errorf("%s failed, and there is no earlier traffic to restore; %w", r.subject(), cause)
	}
	if failure := r.shift(ctx, route{split: r.earlier}); failure != nil {
		return fmt.Errorf("%s failed, and the earlier traffic (%s) could not be restored; %w; restoring: %w", r.subject(), r.earlier, cause, failure)
	}
	return fmt.Errorf("%s failed, and the earlier traffic (%s) is restored; %w", r.subject(), r.earlier, cause)
}

// advance checks the revision at each share that it has, before it gives it more.
func (r *rollout) advance(ctx context.Context) error {
	if err := r.start(ctx); err != nil {
		return err
	}
	if err := r.configure(ctx, r.beforeTheCheck(ctx)); err != nil {
		return err
	}
	first := r.route
	if len(r.earlier) > 0 {
		first = r.trying(r.route.split[r.revision])
	}
	if err := r.shift(ctx, first); err != nil {
		return err
	}
	if err := r.check(ctx); err != nil || len(r.earlier) == 0 {
		return err
	}
	for _, percent := range r.spec.Traffic.Steps {
		if percent <= r.route.split[r.revision] {
			continue
		}
		if err := r.shift(ctx, r.trying(percent)); err != nil {
			return err
		}
		if err := r.check(ctx); err != nil {
			return err
		}
	}
	return r.shift(ctx, route{split: split{r.revision: 100}, last: true})
}

func (r *rollout) trying(percent int32) route {
	return route{split: r.earlier.giving(r.revision, percent), trying: r.revision, earlier: r.earlier}
}

func (r *rollout) check(ctx context.Context) error {
	url, percent := r.live.Uri, r.route.split[r.revision]
	if r.route.trying != "" {
		url = tagURL(r.live)
	}
	if 0 < percent && percent < 100 {
		if err := endpoint.Sleep(ctx, r.spec.Traffic.Pause); err != nil {
			return err
		}
	}
	if err := r.probe(ctx, url, r.live); err != nil {
		return fmt.Errorf("it did not pass its health check at %d%% of traffic: %w", percent, err)
	}
	return nil
}

// shift moves traffic only from where this rollout left it.
func (r *rollout) shift(ctx context.Context, to route) error {
	live, err := r.api.get(ctx)
	if err != nil {
		return err
	}
	err = r.api.write(ctx, live, func(live *runpb.Service) (request, error) {
		switch {
		case live == nil:
			return nil, errDeleted
		case to.isAskedOf(live):
			return nil, nil
		case !r.route.isAskedOf(live):
			return nil, errMoved
		}
		return r.update(live, to.onto(live)), nil
	})
	if err != nil {
		return err
	}
	r.route = to
	r.logf("%s: %s; traffic is set to %s", r.unit.Address(), r.subject(), to.split)
	return r.arrive(ctx)
}

// arrive waits until requests take the route. It goes by the traffic, because the service as a whole
// may go on reporting the failure of a revision that no longer gets any.
func (r *rollout) arrive(ctx context.Context) error {
	if err := r.settle(ctx); err != nil {
		return err
	}
	if !r.route.isAskedOf(r.live) {
		return errMoved
	}
	if !maps.Equal(serving(r.live), r.route.split) {
		return fmt.Errorf("traffic did not move to %s (%s): look at the service in Google's console", r.route.split, r.live.TerminalCondition.GetMessage())
	}
	return nil
}

// settle waits for the last update to take effect, and checks that it lost nothing.
func (r *rollout) settle(ctx context.Context) error {
	live, err := r.api.await(ctx, atRest)
	switch {
	case err != nil:
		return err
	case live == nil:
		return errDeleted
	}
	checked := r.live.GetGeneration() == live.Generation
	if r.live = live; checked {
		return nil
	}
	return r.checkKept(ctx, live, "", "")
}

// written says what stands, as last seen.
func (r *rollout) written() release.Written {
	written := release.Written{Facts: facts(r.live)}
	var stands []string
	switch percent := r.route.split[r.revision]; {
	case r.route.split == nil, r.revision == "", r.route.trying == "" && maps.Equal(r.route.split, r.earlier) && percent < 100:
	case percent == 100 && serving(r.live)[r.revision] == 100:
		written.Done = []change.Address{r.unit.Address()}
		stands = append(stands, fmt.Sprintf("revision %s serves all traffic", r.revision))
	default:
		stands = append(stands, fmt.Sprintf("revision %s was last given %d%% of traffic", r.revision, percent))
	}
	if keys := r.changed.keys; len(keys) > 0 {
		stands = append(stands, strings.Join(keys, ", ")+" is set as declared")
	}
	written.Summary = strings.Join(stands, ", and ")
	return written
}
