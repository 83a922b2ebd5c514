package supabase_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pinion/internal/adapter/supabase"
	"pinion/internal/rules/change"
	"pinion/internal/rules/release"
	"pinion/internal/testbed/fakebase"
)

const deployed = "deploy function hello"

var helloDone = []change.Address{"functions.hello"}

// project is a function's declaration, its commit and the service.
type project struct {
	*fakebase.Server
	t     *testing.T
	files commit
	spec  release.FunctionSpec
	token string
}

func newProject(t *testing.T) *project {
	t.Parallel()
	return &project{
		Server: fakebase.Start(t), t: t, token: fakebase.WriteToken,
		files: commit{"fn/hello/index.ts": "v1", "fn/hello/deno.json": "{}", "fn/_shared/cors.ts": "cors", "fn/other/index.ts": "other"},
		spec: release.FunctionSpec{
			Name: "hello", Project: fakebase.Project, Dir: "fn/hello", Shared: []string{"fn/_shared"}, Entrypoint: "fn/hello/index.ts", VerifyJWT: new(true),
		},
	}
}

func (p *project) site() release.Site {
	site := p.files.site()
	site.Env = map[string]string{"SUPABASE_ACCESS_TOKEN": p.token}
	site.Setting = func(name string) string { return p.Settings()[name] }
	return site
}

func (p *project) on(site release.Site) release.Service {
	return open(p.t, supabase.OpenFunction, site, release.Functions, "hello", p.spec)
}

func (p *project) service() release.Service { return p.on(p.site()) }

func (p *project) write() (release.Written, error) {
	return p.service().Write(p.t.Context(), release.Preview{})
}

func (p *project) live() fakebase.Function {
	f, _ := p.Function("hello")
	return f
}

func TestFunctionIsDeployedOnceForEachContent(t *testing.T) {
	p := newProject(t)
	first := preview(t, p.service())
	equal(t, first.Exists, false)
	equal(t, first.Changes[0].Verbs, []change.Verb{change.Create})
	fails(t, p.service().Verify(t.Context()), "does not serve")
	equal(t, apply(t, p.service()), release.Written{
		Done: helloDone, Summary: "function hello is deployed",
		Facts: map[string]string{"url": "https://" + fakebase.Project + ".supabase.co/functions/v1/hello"},
	})
	stamp := strings.Trim(first.Changes[0].Attributes[0].After, `"`) + "-v1"
	equal(t, slices.Sorted(maps.Keys(p.live().Files)), []string{stamp + "/fn/_shared/cors.ts", stamp + "/fn/hello/deno.json", stamp + "/fn/hello/index.ts"})
	equal(t, strings.HasSuffix(p.live().ImportMap, stamp+"/fn/hello/deno.json"), true)

	p.files["fn/other/index.ts"] = "unrelated"
	equal(t, apply(t, p.service()).Done, nil)
	equal(t, p.Writes(), []string{deployed})

	for i, name := range []string{"fn/hello/index.ts", "fn/_shared/cors.ts"} {
		p.files[name] = "v2"
		equal(t, preview(t, p.service()).Changes[0].Verbs, []change.Verb{change.Update})
		apply(t, p.service())
		equal(t, p.live().Version, i+2)
	}
	equal(t, p.live().Main, "v2")

	p.spec.VerifyJWT = new(false)
	equal(t, preview(t, p.service()).Changes[0].Attributes, []change.Attribute{{Path: "verify_jwt", Before: "true", After: "false"}})
	apply(t, p.service())
	equal(t, p.live().VerifyJWT, false)
}

func TestFunctionChangedByHand(t *testing.T) {
	p := newProject(t)
	apply(t, p.service())
	f := p.live()
	f.Status = "THROTTLED"
	p.Put(f)
	fails(t, p.service().Verify(t.Context()), "its status is THROTTLED")
	f.Entrypoint, f.ImportMap, f.Modules = "file:///tmp/source/index.ts", "", []string{"index.ts"}
	p.Put(f)
	equal(t, preview(t, p.service()).Changes[0].Attributes[0].Before, `"deployed by other means"`)
	f.Status = "REMOVED"
	p.Put(f)
	equal(t, preview(t, p.service()).Exists, false)
}

func TestFunctionOutlastsPassingFaults(t *testing.T) {
	p := newProject(t)
	p.Fail(fakebase.List, http.StatusTooManyRequests, 1)
	p.Fail(fakebase.List, http.StatusBadGateway, 1)
	p.Fail(fakebase.Deploy, http.StatusTooManyRequests, 1)
	p.LoseReply(fakebase.Deploy)
	equal(t, apply(t, p.service()).Done, helloDone)
	equal(t, p.Writes(), []string{deployed})
}

func TestFailedDeploymentIsNotSentAgain(t *testing.T) {
	p := newProject(t)
	for status, unknown := range map[int]bool{http.StatusBadRequest: false, http.StatusInternalServerError: false, http.StatusGatewayTimeout: true} {
		p.Fail(fakebase.Deploy, status, 1)
		written, err := p.write()
		fails(t, err, http.StatusText(status))
		equal(t, errors.Is(err, release.ErrUnknown), unknown)
		equal(t, written, release.Written{})
	}
	p.Fail(fakebase.Deploy, http.StatusTooManyRequests, 4)
	_, err := p.write()
	fails(t, err, "answered 429")
	equal(t, p.Writes(), nil)
}

func TestInterruptedDeploymentIsReportedAndNotRepeated(t *testing.T) {
	p := newProject(t)
	reached, _ := p.HoldAfter(fakebase.Deploy)
	ctx, cancel := context.WithCancel(t.Context())
	ended := start(ctx, p.service(), release.Preview{})
	<-reached
	equal(t, apply(t, p.service()).Done, nil)
	cancel()
	o := <-ended
	check(t, o.err)
	equal(t, o.Done, helloDone)
	equal(t, p.Writes(), []string{deployed})
}

func TestFunctionIsRemovedOnlyByItsIdentity(t *testing.T) {
	p := newProject(t)
	apply(t, p.service())
	site := p.site()
	site.Files = nil
	s := p.on(site).(release.Removable)
	id, err := s.Identify(t.Context())
	check(t, err)
	equal(t, id, p.live().ID)
	fails(t, s.Remove(t.Context(), "earlier"), "not the function earlier")
	equal(t, p.Writes(), []string{deployed})

	p.LoseReply(fakebase.Delete)
	check(t, s.Remove(t.Context(), id))
	check(t, s.Remove(t.Context(), id))
	id, err = s.Identify(t.Context())
	check(t, err)
	equal(t, id, "")
	equal(t, p.Writes(), []string{deployed, "delete function hello"})
}

func TestBadFunctionStopsBeforeAnyWrite(t *testing.T) {
	for want, spoil := range map[string]func(*project){
		"SUPABASE_ACCESS_TOKEN is not set":         func(p *project) { p.token = "" },
		"answered 401":                             func(p *project) { p.token = "expired" },
		"check the project's reference":            func(p *project) { p.spec.Project = strings.Repeat("z", 20) },
		"entrypoint fn/hello/index.ts does not":    func(p *project) { delete(p.files, "fn/hello/index.ts") },
		"limit of 5 MiB at fn/_shared/weights.bin": func(p *project) { p.files["fn/_shared/weights.bin"] = strings.Repeat("x", 5<<20) },
	} {
		t.Run(want, func(t *testing.T) {
			p := newProject(t)
			spoil(p)
			_, err := p.service().Preview(t.Context())
			fails(t, err, want)
			_, err = p.write()
			fails(t, err, want)
			equal(t, p.Writes(), nil)
		})
	}
}

func TestReadingTokenOnlyPreviews(t *testing.T) {
	p := newProject(t)
	p.token = fakebase.ReadToken
	equal(t, len(preview(t, p.service()).Changes), 1)
	_, err := p.write()
	fails(t, err, "answered 403")
}

func TestLinkToAFolderIsRefused(t *testing.T) {
	p := newProject(t)
	site := p.site()
	site.Files.(fstest.MapFS)["fn/hello/lib"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../other")}
	fails(t, p.on(site).Verify(t.Context()), "fn/hello/lib is a link to a folder")
}

func TestTokenIsNeverSentInTheClear(t *testing.T) {
	site := release.Site{Setting: func(string) string { return "http://api.invalid" }}
	_, err := supabase.OpenFunction(site, release.Unit{Spec: []byte("{}")})
	fails(t, err, "PINION_SUPABASE_API would send a credential over plain http")
}

func TestAnEditThatKeepsTheEntrypointIsADifference(t *testing.T) {
	p := newProject(t)
	p.files["fn/hello/index.ts"] = "import '../_shared/cors.ts'"
	apply(t, p.service())
	for _, name := range []string{"fn/hello/index.ts", "fn/_shared/cors.ts", "fn/hello/deno.json"} {
		p.EditInPlace("hello", name, "edited")
		changes := preview(t, p.service()).Changes
		if len(changes) != 1 {
			t.Fatalf("an edit of %s gives the changes %v", name, changes)
		}
		equal(t, changes[0].Attributes, []change.Attribute{{Path: "files", Before: `"edited by other means"`, After: `"` + name + `"`}})
		fails(t, p.service().Verify(t.Context()), "does not serve")
		equal(t, apply(t, p.service()).Done, helloDone)
	}

	// Setting a project's secret gives each function a new version of the same code.
	f := p.live()
	f.Version++
	p.Put(f)
	equal(t, apply(t, p.service()).Done, nil)
}

func TestAReleaseSettlesThoughTheServiceRewritesItsCode(t *testing.T) {
	p := newProject(t)
	apply(t, p.service())
	version := p.live().Version
	p.EditInPlace("hello", "fn/hello/index.ts", "as compiled")
	f := p.live()
	f.Version = version
	p.Put(f)
	equal(t, apply(t, p.service()).Done, nil)
}

func TestAStaticFileThatIsAlsoImportedGetsItsTrial(t *testing.T) {
	p := newProject(t)
	p.files["fn/hello/index.ts"], p.files["fn/hello/prices.json"] = "import prices from './prices.json'", "[1]"
	p.spec.Static = []string{"fn/hello/prices.json"}
	theirs := fakebase.Function{
		ID: "theirs", Slug: "hello", Status: "ACTIVE", Version: 1, VerifyJWT: true, Entrypoint: "file:///tmp/source/fn/hello/index.ts",
		Files: p.files, Modules: []string{"fn/hello/index.ts", "fn/hello/prices.json"}, Static: p.spec.Static,
	}
	p.Put(theirs)
	p.DropStaticFiles()
	_, err := p.write()
	refusedWith(t, err, "fn/hello/prices.json", "left as it is")
	equal(t, p.live(), theirs)
}
