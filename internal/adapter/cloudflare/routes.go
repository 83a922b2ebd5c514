package cloudflare

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"pinion/internal/rules/release"
)

type route struct {
	ID      string `json:"id,omitempty"`
	Pattern string `json:"pattern"`
	// Script is "" for a route that keeps all Workers off its pattern.
	Script string `json:"script"`
	zone   string
}

// routePlan takes a Worker's patterns from before to after.
type routePlan struct {
	before, after []string
	add, drop     []route
}

func (w *worker) planRoutes(ctx context.Context, found script, want []string) (routePlan, error) {
	plan := routePlan{after: slices.Compact(slices.Sorted(slices.Values(want)))}
	patterns := slices.DeleteFunc(slices.Clone(plan.after), release.Unfilled)
	for _, r := range found.Routes {
		patterns = append(patterns, r.Pattern)
	}
	zoneOf, existing := map[string]string{}, map[string][]route{}
	for _, pattern := range patterns {
		zone, err := w.zone(ctx, pattern)
		if _, listed := existing[zone]; err == nil && !listed {
			existing[zone], err = w.routes(ctx, zone)
			for _, r := range existing[zone] {
				if r.Script != w.spec.Name {
					continue
				}
				if plan.before = append(plan.before, r.Pattern); !slices.Contains(want, r.Pattern) {
					plan.drop = append(plan.drop, r)
				}
			}
		}
		if err != nil {
			return plan, err
		}
		zoneOf[pattern] = zone
	}
	slices.Sort(plan.before)

	for _, pattern := range plan.after {
		zone := zoneOf[pattern]
		switch i := slices.IndexFunc(existing[zone], func(r route) bool { return r.Pattern == pattern }); {
		case i < 0:
			plan.add = append(plan.add, route{Pattern: pattern, Script: w.spec.Name, zone: zone})
		case existing[zone][i].Script != w.spec.Name:
			return plan, release.Refusal{
				Reason: fmt.Sprintf("The route %s of %s exists already, and leads to %s.", pattern, w.unit.Address(), cmp.Or(existing[zone][i].Script, "no Worker")),
				Next:   "Pinion does not take over an existing route. Remove it from its owner first, or declare another pattern.",
			}
		}
	}
	return plan, nil
}

// reroute adds before it drops, so that a pattern which widens or narrows leaves no gap. It says what it has done.
func (w *worker) reroute(ctx context.Context, plan routePlan) (done []string, err error) {
	for _, r := range plan.add {
		add := request{action: "add the route " + r.Pattern, method: http.MethodPost, path: routesPath(r.zone), body: jsonPayload(r)}
		if err := w.write(ctx, add, nil, w.routed(r, true)); err != nil {
			return done, err
		}
		done = append(done, "route "+r.Pattern+" is added")
	}
	for _, r := range plan.drop {
		drop := request{action: "remove the route " + r.Pattern, method: http.MethodDelete, path: routesPath(r.zone) + "/" + r.ID}
		if err := w.write(ctx, drop, nil, w.routed(r, false)); err != nil {
			return done, err
		}
		done = append(done, "route "+r.Pattern+" is removed")
	}
	return done, nil
}

func (w *worker) routed(r route, want bool) evidence {
	return func(ctx context.Context) (bool, error) {
		all, err := w.routes(ctx, r.zone)
		has := slices.ContainsFunc(all, func(other route) bool { return other.Pattern == r.Pattern && other.Script == r.Script })
		return err == nil && has == want, err
	}
}

func routesPath(zone string) string { return "/zones/" + zone + "/workers/routes" }

func (w *worker) routes(ctx context.Context, zone string) (all []route, err error) {
	err = w.get(ctx, "list a zone's routes", routesPath(zone), &all)
	for i := range all {
		all[i].zone = zone
	}
	return all, err
}

// zone finds the account's zone with the longest name that the pattern's host ends in.
func (w *worker) zone(ctx context.Context, pattern string) (string, error) {
	host, _ := splitRoute(pattern)
	for domain := strings.TrimLeft(host, "*."); strings.Contains(domain, "."); _, domain, _ = strings.Cut(domain, ".") {
		if _, asked := w.zones[domain]; !asked {
			var zones []struct{ ID string }
			query := url.Values{"name": {domain}, "account.id": {w.spec.Account}}
			if err := w.get(ctx, "look up the zone "+domain, "/zones?"+query.Encode(), &zones); err != nil {
				return "", err
			}
			if w.zones[domain] = ""; len(zones) > 0 {
				w.zones[domain] = zones[0].ID
			}
		}
		if id := w.zones[domain]; id != "" {
			return id, nil
		}
	}
	return "", fmt.Errorf("the account has no zone for the route %s: correct the pattern, or let %s read that zone", pattern, tokenVariable)
}

func splitRoute(pattern string) (host, path string) {
	host, path, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(pattern, "https://"), "http://"), "/")
	return host, path
}

// routeURL is the address of the first route that names one host.
func routeURL(patterns []string) string {
	for _, pattern := range patterns {
		if host, path := splitRoute(pattern); !strings.HasPrefix(host, "*") && !release.Unfilled(pattern) {
			scheme := "https://"
			if strings.HasPrefix(pattern, "http://") {
				scheme = "http://"
			}
			return scheme + strings.TrimRight(host+"/"+path, "/*")
		}
	}
	return ""
}
