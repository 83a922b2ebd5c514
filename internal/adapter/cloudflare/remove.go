package cloudflare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

func (w *worker) Identify(ctx context.Context) (string, error) {
	found, err := w.find(ctx)
	return found.Identity, err
}

// Remove takes the routes first: once the script has gone, nothing says where they are.
func (w *worker) Remove(ctx context.Context, identity string) error {
	found, err := w.find(ctx)
	switch {
	case err != nil || found.Name == "":
		return err
	case found.Identity != identity:
		return errSuccessor
	}
	if err := w.checkUnused(ctx); err != nil {
		return err
	}
	plan, err := w.planRoutes(ctx, found, nil)
	if err != nil {
		return err
	}
	routed, err := w.reroute(ctx, plan)
	if err == nil {
		err = w.write(ctx, request{action: "delete the Worker", method: http.MethodDelete, path: w.path()}, nil,
			func(ctx context.Context) (bool, error) {
				now, err := w.find(ctx)
				return err == nil && now.Identity != identity, err
			})
	}
	if err == nil || len(routed) == 0 {
		return err
	}
	if !errors.Is(err, release.ErrUnknown) && w.restore(ctx, plan.drop[:len(routed)]) == nil {
		return fmt.Errorf("the Worker stays, and its routes are restored: %w", err)
	}
	return fmt.Errorf("%s, but %w", strings.Join(routed, ", "), err)
}

// restore is for a refusal that could not be foreseen, such as that of a queue's consumer.
func (w *worker) restore(ctx context.Context, routes []route) error {
	for i := range routes {
		routes[i].ID = ""
	}
	_, err := w.reroute(ctx, routePlan{add: routes})
	return err
}

// checkUnused asks what Wrangler asks before it deletes. It is no part of a preview, since an earlier step of the
// same Apply may end the use.
func (w *worker) checkUnused(ctx context.Context) error {
	type user struct{ Service, Script string }
	var references struct {
		Services struct {
			Incoming []user
			Pages    bool `json:"pages_function"`
		}
		Objects   []user `json:"durable_objects"`
		Outbounds []user `json:"dispatch_outbounds"`
	}
	var tails []struct{ Producer user }
	if err := w.get(ctx, "find out what uses it", w.path()+"/references", &references); err != nil {
		return err
	}
	if err := w.get(ctx, "find out whose logs it takes", accountPath(w.spec.Account)+"/workers/tails/by-consumer/"+url.PathEscape(w.spec.Name), &tails); err != nil {
		return err
	}
	users := slices.Concat(references.Services.Incoming, references.Objects, references.Outbounds)
	for _, tail := range tails {
		users = append(users, tail.Producer)
	}
	var names []string
	for _, u := range users {
		if name := cmp.Or(u.Service, u.Script); name != w.spec.Name {
			names = append(names, "the Worker "+name)
		}
	}
	if references.Services.Pages {
		names = append(names, "a Pages project")
	}
	if len(names) == 0 {
		return nil
	}
	return release.Refusal{
		Reason: fmt.Sprintf("%s cannot be removed while it is used by %s.", w.unit.Address(), problem.Some(slices.Compact(slices.Sorted(slices.Values(names))), 10)),
		Next:   "Remove those references to it first, and run again. The Worker and its routes are as they were.",
	}
}
