package supabase

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

type function struct {
	site    release.Site
	address change.Address
	spec    release.FunctionSpec
	api     api
}

// OpenFunction is the release.Opener for an Edge Function. Its Service is release.Removable.
func OpenFunction(site release.Site, unit release.Unit) (release.Service, error) {
	f := function{site: site, address: unit.Address()}
	err := json.Unmarshal(unit.Spec, &f.spec)
	if err == nil {
		f.api, err = newAPI(site, f.spec.Project)
	}
	if err != nil {
		return nil, f.fail(err)
	}
	return f, nil
}

func (f function) Preview(ctx context.Context) (release.Preview, error) {
	c, err := f.compare(ctx)
	if err != nil {
		return release.Preview{}, f.fail(err)
	}
	preview := release.Preview{Exists: c.live != nil, Facts: f.facts()}
	if err := c.checkKept(f.spec); err != nil {
		preview.Warnings = append(preview.Warnings, problem.Sentence(f.fail(err)))
	}
	if c.differences == nil {
		return preview, nil
	}
	verb := change.Create
	if preview.Exists {
		verb = change.Update
	}
	preview.Changes = []change.Change{{Address: f.address, Verbs: []change.Verb{verb}, Attributes: c.differences}}
	if c.settings.kept && !c.settings.verifyJWT {
		preview.Warnings = append(preview.Warnings, fmt.Sprintf("%s keeps verify_jwt false, which nothing declares: it takes requests without a JWT.", f.address))
	}
	atRisk, err := f.checkTakeover(ctx, c)
	if atRisk != nil {
		preview.Warnings = append(preview.Warnings, fmt.Sprintf("Before it replaces %s, Apply tries its static files on a function %s, and deletes that again.", f.address, f.trialName()))
	}
	return preview, f.fail(err)
}

func (f function) Write(ctx context.Context, _ release.Preview) (release.Written, error) {
	c, err := f.compare(ctx)
	if err != nil {
		return release.Written{}, f.fail(err)
	}
	if c.differences == nil {
		return release.Written{Facts: f.facts()}, nil
	}
	atRisk, err := f.checkTakeover(ctx, c)
	if atRisk != nil {
		err = f.tryStatic(ctx, c.source, atRisk)
	}
	if err == nil {
		err = f.deploy(ctx, c)
	}
	if err != nil {
		return release.Written{}, f.fail(err)
	}
	return release.Written{Done: []change.Address{f.address}, Summary: "function " + f.spec.Name + " is deployed", Facts: f.facts()}, nil
}

func (f function) deploy(ctx context.Context, c comparison) error {
	r, stamp := request{method: http.MethodPost, path: "/deploy?slug=" + url.QueryEscape(f.spec.Name)}, c.source.stamp()
	r.contentType, r.body = c.source.form(c.settings)
	fmt.Fprintf(f.site.Log, "Deploying function %s as %s\n", f.spec.Name, stamp)
	return f.write(ctx, r, func(now *deployment) bool {
		return now != nil && now.stamp() == stamp && now.verifies() == c.settings.verifyJWT && (c.live == nil || now.Version != c.live.Version)
	})
}

func (f function) Verify(ctx context.Context) error {
	switch c, err := f.compare(ctx); {
	case err != nil:
		return f.fail(err)
	case c.missing != nil:
		return f.fail(fmt.Errorf("its bundle lacks these static files, or has other content in them: %s; run Apply again, and if they are still missing, deploy it with the CLI and Docker", some(c.missing)))
	case c.differences != nil:
		return f.fail(fmt.Errorf("the service does not serve %s as declared: find what else deploys it, and run Apply again", c.source.stamp()))
	case c.live.Status != "ACTIVE":
		return f.fail(fmt.Errorf("its status is %s: check the project's usage limits", c.live.Status))
	default:
		return f.fail(c.checkKept(f.spec))
	}
}

func (f function) Identify(ctx context.Context) (string, error) {
	live, err := f.api.find(ctx, f.spec.Name)
	if live == nil {
		return "", f.fail(err)
	}
	return live.ID, nil
}

func (f function) Remove(ctx context.Context, identity string) error {
	switch id, err := f.Identify(ctx); {
	case err != nil || id == "":
		return err
	case id != identity:
		return f.fail(fmt.Errorf("it is now %s, and not the function %s that was to be removed: run again to review it", id, identity))
	}
	gone := func(live *deployment) bool { return live == nil || live.ID != identity }
	return f.fail(f.write(ctx, request{method: http.MethodDelete, path: "/" + url.PathEscape(f.spec.Name)}, gone))
}

func (function) Close() {}

// write sends a request, and unless it succeeds asks the service whether it took effect. Only one that the rate limit
// turned away is sent again.
func (f function) write(ctx context.Context, r request, done func(*deployment) bool) error {
	for try := 0; ; try++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		_, cause := f.api.send(ctx, writeTimeout, r)
		switch {
		case cause == nil:
			return nil
		case !cause.Refused():
			return f.settle(ctx, cause, done)
		case cause.Throttled() && !again(ctx, try, cause):
			return cause
		}
		live, err := f.api.find(ctx, f.spec.Name)
		if err == nil && done(live) {
			return nil
		}
		if err != nil || !cause.Throttled() {
			return cause
		}
	}
}

// settle looks for the effect of a request that got no clear answer. Its absence proves nothing while the service may
// still be at work, which only a 500 from the service itself rules out.
func (f function) settle(ctx context.Context, cause *endpoint.Failure, done func(*deployment) bool) error {
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	for try := 0; ; try++ {
		live, err := f.api.find(asking, f.spec.Name)
		switch {
		case err == nil && done(live):
			return nil
		case err == nil && cause.Status == http.StatusInternalServerError:
			return cause
		case err != nil || !backoff.Again(ctx, try, 0):
			return fmt.Errorf("the request may yet take effect, and %w: %w", release.ErrUnknown, cause)
		}
	}
}

func (f function) facts() map[string]string {
	return map[string]string{"url": fmt.Sprintf("https://%s.supabase.co/functions/v1/%s", f.spec.Project, f.spec.Name)}
}

// fail names the function in an error, if there is one.
func (f function) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the function %s in project %s: %w", f.spec.Name, f.spec.Project, err)
}
