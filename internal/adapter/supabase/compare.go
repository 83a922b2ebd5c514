package supabase

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"

	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

// comparison is what a release would deploy, beside what is live.
type comparison struct {
	source   source
	settings settings
	// live is nil for a function that does not exist.
	live        *deployment
	differences []change.Attribute
	// missing are the static files that a deployment of this very source does not hold as they are.
	missing []string
}

// settings are what a deployment sets beside its files. The API resets those that it is not sent.
type settings struct {
	name      string
	verifyJWT bool
	// kept means that verifyJWT is the live function's, since nothing declares it.
	kept bool
	// version is the one that the deployment will get.
	version int
}

// note follows the stamp. It is how Verify and Drift, on any worker, know a release's version and what it kept.
func (s settings) note() string {
	note := fmt.Sprintf("-v%d", s.version)
	if s.kept {
		note += fmt.Sprintf("-jwt-%t", s.verifyJWT)
	}
	return note
}

var (
	versionNote = regexp.MustCompile(stampForm.String() + `-v(\d+)\b`)
	jwtNote     = regexp.MustCompile(stampForm.String() + `(?:-v\d+)?-jwt-(true|false)/`)
)

// untouched reports whether the function still has the version that its release gave it. An edit in the dashboard
// can keep the entrypoint's path. A new version proves no edit, since setting a project's secret makes one too.
func (d deployment) untouched() bool {
	note := versionNote.FindStringSubmatch(d.Entrypoint)
	return note != nil && note[1] == strconv.Itoa(d.Version)
}

// stamp is "" for a function that Pinion did not deploy.
func (d deployment) stamp() string { return stampForm.FindString(d.Entrypoint) }

func (f function) compare(ctx context.Context) (c comparison, err error) {
	if c.source, err = readSource(f.site.Files, f.spec); err != nil {
		return c, err
	}
	if c.live, err = f.api.find(ctx, f.spec.Name); err != nil {
		return c, err
	}
	stamp := c.source.stamp()
	c.settings = settings{name: f.spec.Name, verifyJWT: true, version: 1}
	content, jwt := change.Attribute{Path: "source", After: change.JSON(stamp)}, change.Attribute{Path: "verify_jwt"}
	if c.live != nil {
		c.settings = settings{name: cmp.Or(c.live.Name, f.spec.Name), verifyJWT: c.live.verifies(), kept: true, version: c.live.Version + 1}
		content.Before, jwt.Before = change.JSON(cmp.Or(c.live.stamp(), "deployed by other means")), change.JSON(c.live.verifies())
	}
	if f.spec.VerifyJWT != nil {
		c.settings.verifyJWT, c.settings.kept = *f.spec.VerifyJWT, false
	}
	jwt.After = change.JSON(c.settings.verifyJWT)
	for _, a := range []change.Attribute{content, jwt} {
		if a.Before != a.After {
			c.differences = append(c.differences, a)
		}
	}
	if content.Before != content.After || len(c.source.Static) == 0 && c.live.untouched() {
		return c, nil
	}
	b, err := f.api.download(ctx, *c.live)
	if err != nil {
		return c, err
	}
	if c.missing = b.lacks(c.source); c.missing != nil {
		c.differences = append(c.differences, change.Attribute{Path: "static_files", Before: change.JSON("missing or different"), After: change.JSON(some(c.missing))})
	}
	// The service may hand back its modules compiled, so they are compared only if they may have changed.
	if edited := b.edited(c.source); edited != nil && !c.live.untouched() {
		c.differences = append(c.differences, change.Attribute{Path: "files", Before: change.JSON("edited by other means"), After: change.JSON(some(edited))})
	}
	return c, nil
}

// checkKept fails if verify_jwt, which nothing declares, is no longer what the last release kept.
func (c comparison) checkKept(spec release.FunctionSpec) error {
	if c.live == nil || spec.VerifyJWT != nil {
		return nil
	}
	if note := jwtNote.FindStringSubmatch(c.live.Entrypoint); note != nil && note[1] != fmt.Sprint(c.live.verifies()) {
		return fmt.Errorf("verify_jwt was %s at its release, and is now %t: declare the value that is meant", note[1], c.live.verifies())
	}
	return nil
}

// some keeps a long list of files from filling the result.
func some(files []string) string { return problem.Some(files, 20) }
