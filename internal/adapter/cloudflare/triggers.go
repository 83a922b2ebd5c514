package cloudflare

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"pinion/internal/rules/release"
)

// codeNoSubdomain answers an account that has not chosen its name under workers.dev.
const codeNoSubdomain = 10007

// adjustment is the one write that brings a part of a Worker that has no versions into line.
type adjustment struct {
	differences differences
	// drops names what it would take away.
	drops   []string
	request request
	// done says that it has been made.
	done string
}

// adjuster looks at one part. It reads nothing of a part that is not declared.
type adjuster func(ctx context.Context, exists bool) (adjustment, error)

// adjusters put workers.dev last, so that it is not turned off before the Worker has its other addresses.
func (w *worker) adjusters(live serving) []adjuster {
	return []adjuster{w.adjustSettings, w.adjustDomains, w.adjustCrons, func(ctx context.Context, exists bool) (adjustment, error) {
		return w.adjustAddress(ctx, exists, live)
	}}
}

func (w *worker) adjust(ctx context.Context, look adjuster) (done []string, _ error) {
	a, err := look(ctx, true)
	if err != nil || len(a.differences) == 0 {
		return nil, err
	}
	err = w.write(ctx, a.request, nil, func(ctx context.Context) (bool, error) {
		left, err := look(ctx, true)
		return err == nil && len(left.differences) == 0, err
	})
	if err != nil {
		return nil, err
	}
	return []string{a.done}, nil
}

func (a *adjustment) replace(path, noun string, before, after []string) {
	a.differences.compare(path, shown(slices.Sorted(slices.Values(before))), shown(slices.Compact(slices.Sorted(slices.Values(after)))))
	for _, each := range before {
		if !slices.Contains(after, each) {
			a.drops = append(a.drops, noun+" "+each)
		}
	}
}

func (w *worker) adjustSettings(ctx context.Context, exists bool) (a adjustment, err error) {
	declared, path := w.spec.ScriptSettings, w.path()+"/script-settings"
	var live release.APIFields
	// A setting that is sent is replaced whole, with what others have added to it.
	patch := release.APIFields{}
	if exists && len(declared) > 0 {
		err = w.get(ctx, "read its settings", path, &live)
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if !satisfies(live[name], declared[name]) {
			patch[name] = declared[name]
			a.differences.compare(name, setting{value: live[name]}.shown(), string(declared[name]))
		}
	}
	a.request, a.done = request{action: "change its settings", method: http.MethodPatch, path: path, body: jsonPayload(patch)}, "its settings are changed"
	return a, err
}

func (w *worker) adjustCrons(ctx context.Context, exists bool) (a adjustment, err error) {
	if w.spec.Crons == nil {
		return a, nil
	}
	type schedule struct {
		Cron string `json:"cron"`
	}
	var live struct{ Schedules []schedule }
	if exists {
		err = w.get(ctx, "read its cron triggers", w.path()+"/schedules", &live)
	}
	before, wanted := []string{}, []schedule{}
	for _, each := range live.Schedules {
		before = append(before, each.Cron)
	}
	for _, cron := range slices.Compact(slices.Sorted(slices.Values(w.spec.Crons))) {
		wanted = append(wanted, schedule{cron})
	}
	a.replace("crons", "the cron trigger", before, w.spec.Crons)
	a.request = request{action: "set its cron triggers", method: http.MethodPut, path: w.path() + "/schedules", body: jsonPayload(wanted)}
	a.done = "its cron triggers are set"
	return a, err
}

type customDomain struct {
	Hostname string `json:"hostname"`
	Service  string `json:"service,omitempty"`
	Zone     string `json:"zone_id"`
}

func (w *worker) domains(ctx context.Context, key, value string) (found []customDomain, err error) {
	err = w.get(ctx, "list custom domains", accountPath(w.spec.Account)+"/workers/domains?"+url.Values{key: {value}}.Encode(), &found)
	return found, err
}

func (w *worker) adjustDomains(ctx context.Context, _ bool) (a adjustment, _ error) {
	if len(w.spec.Domains) == 0 {
		return a, nil
	}
	own, err := w.domains(ctx, "service", w.spec.Name)
	if err != nil {
		return a, err
	}
	var before []string
	for _, each := range own {
		before = append(before, each.Hostname)
	}
	var wanted []customDomain
	for _, host := range slices.DeleteFunc(slices.Clone(w.spec.Domains), release.Unfilled) {
		zone, err := w.zone(ctx, host)
		var others []customDomain
		if err == nil && !slices.Contains(before, host) {
			others, err = w.domains(ctx, "hostname", host)
		}
		if err != nil {
			return a, err
		}
		if len(others) > 0 {
			return a, release.Refusal{
				Reason: fmt.Sprintf("The custom domain %s of %s exists already, and leads to %s.", host, w.unit.Address(), others[0].Service),
				Next:   "Pinion does not take over an existing domain. Remove it from its owner first, or declare another.",
			}
		}
		wanted = append(wanted, customDomain{Hostname: host, Zone: zone})
	}
	a.replace("custom_domains", "the custom domain", before, w.spec.Domains)
	// Unlike Wrangler in CI, this overwrites neither a DNS record nor another Worker's domain.
	body := jsonPayload(struct {
		Scope   bool           `json:"override_scope"`
		Origin  bool           `json:"override_existing_origin"`
		Record  bool           `json:"override_existing_dns_record"`
		Origins []customDomain `json:"origins"`
	}{Scope: true, Origins: wanted})
	a.request = request{action: "set its custom domains", method: http.MethodPut, path: w.path() + "/domains/records", body: body}
	a.done = "its custom domains are set"
	return a, nil
}

func (w *worker) unrouted() bool { return len(w.spec.Routes)+len(w.spec.Domains) == 0 }

// followsDefaultAddress reports whether workers.dev is on just while the Worker has no route, as with Wrangler.
// Without Wrangler's file, that holds only for a Worker that Pinion has made with none.
func (w *worker) followsDefaultAddress(live serving) bool {
	return w.unit.Kind == release.Workers && w.spec.WorkersDev == nil &&
		(w.spec.Config != "" || live.ID == "" && w.unrouted() || live.base.label().owns(defaultAddress))
}

// workersDev is nil if the address is left to others.
func (w *worker) workersDev(live serving) *bool {
	if w.followsDefaultAddress(live) {
		return new(w.unrouted())
	}
	return w.spec.WorkersDev
}

func (w *worker) adjustAddress(ctx context.Context, exists bool, live serving) (a adjustment, _ error) {
	enabled := w.workersDev(live)
	if enabled == nil {
		return a, nil
	}
	var before struct {
		Enabled  bool `json:"enabled"`
		Previews bool `json:"previews_enabled"`
	}
	if exists {
		if err := w.get(ctx, "read its workers.dev setting", w.path()+"/subdomain", &before); err != nil {
			return a, err
		}
	}
	after := before
	// Cloudflare's default for the previews is to follow the address.
	if after.Enabled = *enabled; w.spec.PreviewURLs != nil {
		after.Previews = *w.spec.PreviewURLs
	} else if after.Enabled != before.Enabled {
		after.Previews = after.Enabled
	}
	if w.spec.WorkersDev == nil && after.Enabled != before.Enabled && live.taken() {
		return a, release.Refusal{
			Reason: fmt.Sprintf("%s has workers_dev set to %t, and Wrangler's default would change that.", w.unit.Address(), before.Enabled),
			Next:   fmt.Sprintf("Set workers_dev in %s.", w.spec.Config),
		}
	}
	a.differences.compare("workers_dev", string(rawJSON(before.Enabled)), string(rawJSON(after.Enabled)))
	a.differences.compare("preview_urls", string(rawJSON(before.Previews)), string(rawJSON(after.Previews)))
	a.request = request{action: "change its workers.dev setting", method: http.MethodPost, path: w.path() + "/subdomain", body: jsonPayload(after)}
	a.done = "workers.dev is " + map[bool]string{true: "on", false: "off"}[after.Enabled]
	return a, nil
}

// url is the first route that names one host, or else the first custom domain, or else the workers.dev address.
func (w *worker) url(ctx context.Context, live serving) (string, error) {
	address := routeURL(slices.Concat(w.spec.Routes, w.spec.Domains))
	if enabled := w.workersDev(live); enabled == nil || !*enabled {
		return address, nil
	}
	var account struct{ Subdomain string }
	switch err := w.get(ctx, "read the account's workers.dev subdomain", accountPath(w.spec.Account)+"/workers/subdomain", &account); {
	case hasCode(err, codeNoSubdomain):
		return "", release.Refusal{
			Reason: fmt.Sprintf("%s would be unreachable: its account has no workers.dev subdomain.", w.unit.Address()),
			Next:   "Choose one in Cloudflare, give the Worker a route, or set workers_dev to false.",
		}
	case err != nil || address != "":
		return address, err
	}
	return fmt.Sprintf("https://%s.%s.workers.dev", w.spec.Name, account.Subdomain), nil
}
