package forges

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pinion/internal/rules/forge"
	"pinion/internal/rules/tree"
	"pinion/internal/testbed"
	"pinion/internal/testbed/fakehub"
	"pinion/internal/testbed/fakelab"
	"pinion/internal/testbed/giteahost"
)

const secret = "planted-hook-secret"

var (
	shared testbed.Shared
	tea    = testbed.Share(&shared, giteahost.Start)
)

func TestMain(m *testing.M) {
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

// bed is a forge as its users see it.
type bed interface {
	WorkerSettings() map[string]string
	CloneURL() string
	AddWriter(forge.Login)
	AddReader(forge.Login)
	AddHook(url, secret string)
	Commit(branch string, files map[string]string) string
	Propose(as forge.Login, branch string) int
	ProposeFork(as forge.Login, branch string, files map[string]string) int
	Head(number int) string
	MergeAs(as forge.Login, number int, style testbed.MergeStyle) string
	Close(number int)
	Comment(as forge.Login, number int, body string) forge.CommentID
	EditComment(as forge.Login, id forge.CommentID, body string)
	Comments(number int) []forge.Comment
	Statuses(commit string) map[string]forge.Status
}

// got is the value of a call that has to succeed.
func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// settingsOf takes further variables as a name and then a value.
func settingsOf(b bed, more ...string) *Settings {
	env := b.WorkerSettings()
	env["PINION_HOOK_SECRET"] = secret
	for pair := range slices.Chunk(more, 2) {
		env[pair[0]] = pair[1]
	}
	s := got(FromEnv(func(name string) string { return env[name] }))
	s.access.Backoff.First = time.Millisecond
	return s
}

func open(b bed) forge.Forge { return got(settingsOf(b).Open(b.CloneURL())) }

type contract struct {
	bed
	forge    forge.Forge
	settings *Settings

	mu    sync.Mutex
	hints []forge.Hint
}

func TestContract(t *testing.T) {
	for name, start := range map[string]func(*testing.T) bed{
		"GitHub":     func(t *testing.T) bed { return fakehub.Start(t) },
		"GitHub App": func(t *testing.T) bed { hub := fakehub.Start(t); hub.InstallApp(); return hub },
		"GitLab":     func(t *testing.T) bed { return fakelab.Start(t) },
		"Gitea":      func(t *testing.T) bed { return tea(t).Repo(t, "contract") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			c := &contract{bed: b, forge: open(b), settings: settingsOf(b)}
			c.AddWriter("writer")
			c.AddReader("reader")
			for _, step := range []func(*testing.T){c.setUp, c.pulls, c.comments, c.statuses, c.people, c.merges, c.refusals} {
				step(t)
			}
		})
	}
}

// hears waits for an event, and forgets those that have come.
func (c *contract) hears(t *testing.T, want ...forge.Hint) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		c.mu.Lock()
		heard := c.hints
		all := !slices.ContainsFunc(want, func(h forge.Hint) bool { return !slices.Contains(heard, h) })
		if all {
			c.hints = nil
		}
		c.mu.Unlock()
		if all {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("heard %+v, want %+v", heard, want)
		}
	}
}

func verdicts(findings []Finding) (words []string) {
	for _, f := range findings {
		words = append(words, f.Name+map[[2]bool]string{{true, false}: " failed", {false, true}: " unchecked"}[[2]bool{f.Failed, f.Unchecked}])
	}
	return words
}

func (c *contract) setUp(t *testing.T) {
	worker := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		hint, err := c.settings.ReadEvent(r.Header, body)
		other := Settings{Kind: c.settings.Kind, HookSecret: "another"}
		if _, wrong := other.ReadEvent(r.Header, body); err != nil || !errors.Is(wrong, forge.ErrUnsigned) {
			t.Errorf("an event gave %v, and with another secret %v", err, wrong)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.hints = append(c.hints, hint)
	}))
	t.Cleanup(worker.Close)
	check := func(s *Settings, url string, want ...string) {
		t.Helper()
		findings := s.Check(t.Context(), c.CloneURL(), url)
		equal(t, fmt.Sprint(findings), verdicts(findings), want)
	}
	hook := worker.URL + "/hooks/shop"
	check(c.settings, "", "forge", "webhook failed")
	c.AddHook(hook, secret)
	check(c.settings, "", "forge", "webhook")
	check(c.settings, hook, "forge", "webhook")
	check(c.settings, hook+"ping", "forge", "webhook failed")
	check(settingsOf(c, "PINION_HOOK_SECRET", ""), hook, "forge", "webhook failed")
}

func (c *contract) pulls(t *testing.T) {
	first := c.Commit("topic/one", map[string]string{"one": "1"})
	equal(t, "the head of a branch", got(c.forge.LastChange(t.Context(), "topic/one", "")), tree.Revision(first))
	c.Propose("writer", "topic/one")
	c.hears(t, forge.Hint{Branch: "topic/one"}, forge.Hint{Pull: 1})
	pull := got(c.forge.Pull(t.Context(), 1))
	equal(t, "its link", pull.URL, c.settings.Kind.PullLink(strings.TrimSuffix(c.CloneURL(), ".git"), 1))
	equal(t, "a new one", pull, forge.Pull{Number: 1, URL: pull.URL, State: forge.Open, Author: "writer", Base: "main", Head: tree.Revision(first), Updated: pull.Updated})
	second := c.Commit("topic/one", map[string]string{"one": "2"})
	c.hears(t, forge.Hint{Pull: 1})
	equal(t, "its head after a push", got(c.forge.Pull(t.Context(), 1)).Head, tree.Revision(second))

	c.ProposeFork("reader", "main", map[string]string{"theirs": "1"})
	c.Commit("three", map[string]string{"three": "1"})
	c.Propose("writer", "three")
	forks := map[forge.Number]bool{}
	for _, p := range got(c.forge.Pulls(t.Context(), "main")) {
		forks[p.Number] = p.Fork
		equal(t, "a listed head", string(p.Head), c.Head(int(p.Number)))
	}
	equal(t, "which are forks", forks, map[forge.Number]bool{1: false, 2: true, 3: false})
	equal(t, "a fork alone", got(c.forge.Pull(t.Context(), 2)).Fork, true)
	equal(t, "those for another base", len(got(c.forge.Pulls(t.Context(), "prod"))), 0)
}

func (c *contract) comments(t *testing.T) {
	const approval = "/pinion approve dns 1a2b3c4d"
	before := got(c.forge.Pull(t.Context(), 1)).Updated
	honest := c.Comment("reader", 1, approval)
	c.hears(t, forge.Hint{Pull: 1})
	if after := got(c.forge.Pull(t.Context(), 1)).Updated; !after.After(before) && c.settings.Kind != forge.GitHub {
		t.Errorf("a comment left Updated at %v", after)
	}
	// The edit has to fall within the comment's own second, where its times do not show it.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	forged := c.Comment("reader", 1, "Looks good.")
	c.EditComment("writer", forged, approval)
	copied := c.Comment("writer", 1, forge.Marker)
	got(0, c.forge.Say(t.Context(), 1, 0, forge.Marker+"\nPlanning"))
	comments := got(c.forge.Comments(t.Context(), 1))
	own := c.Comments(1)[3]
	equal(t, "the comments", comments, []forge.Comment{
		{ID: honest, Author: "reader", Body: approval},
		{ID: forged, Author: "reader", Body: approval, Edited: true},
		{ID: copied, Author: "writer", Body: forge.Marker},
		{ID: own.ID, Author: own.Author, Body: forge.Marker + "\nPlanning", Own: true},
	})

	long := forge.Marker + "\n" + strings.Repeat("x", c.settings.Kind.CommentLimit()-len(forge.Marker)-1)
	got(0, c.forge.Say(t.Context(), 1, own.ID, long))
	if now := c.Comments(1); len(now) != 4 || now[3].Body != long {
		t.Errorf("after the longest edit there are %d comments, and the fourth has %d bytes", len(now), len(now[3].Body))
	}
}

func (c *contract) statuses(t *testing.T) {
	for _, number := range []int{1, 2} {
		head := c.Head(number)
		other := forge.Status{Name: "Apply result", State: forge.Failure, Summary: "Blocked"}
		got(0, c.forge.SetStatus(t.Context(), tree.Revision(head), other))
		for _, state := range []forge.State{forge.Pending, forge.Pending, forge.Success, forge.Pending, forge.Failure, forge.Success, forge.Success} {
			want := forge.Status{Name: "Plan result", State: state, Summary: "It is " + string(state), URL: "https://pinion.example.com/runs/1?s=a"}
			got(0, c.forge.SetStatus(t.Context(), tree.Revision(head), want))
			statuses := c.Statuses(head)
			for _, s := range []forge.Status{want, other} {
				shown := statuses[s.Name]
				shown.Details = ""
				equal(t, fmt.Sprint("a status of #", number), shown, s)
			}
		}
	}
}

func (c *contract) people(t *testing.T) {
	for who, want := range map[forge.Login]bool{"writer": true, "reader": false, "nobody": false, "": false} {
		equal(t, "may "+string(who)+" write", got(c.forge.MayWrite(t.Context(), who)), want)
	}
}

func (c *contract) merges(t *testing.T) {
	c.Close(2)
	equal(t, "a closed one", got(c.forge.Pull(t.Context(), 2)).State, forge.Closed)
	c.Commit("four", map[string]string{"four": "1"})
	c.Propose("writer", "four")
	for i, style := range []testbed.MergeStyle{testbed.Rebase, testbed.Squash, testbed.MergeCommit} {
		number := []int{1, 3, 4}[i]
		if _, err := c.forge.MergedAs(t.Context(), tree.Revision(c.Head(number))); !errors.Is(err, forge.ErrNotFound) {
			t.Errorf("before the merge, MergedAs gave %v", err)
		}
		commit := tree.Revision(c.MergeAs("writer", number, style))
		p := got(c.forge.MergedAs(t.Context(), commit))
		equal(t, string(style), []any{p.Number, p.State, p.MergeCommit, p.MergedBy, p.Author, p.Fork},
			[]any{forge.Number(number), forge.Merged, commit, forge.Login("writer"), forge.Login("writer"), false})
		got(0, c.forge.SetStatus(t.Context(), commit, forge.Status{Name: "Apply result", State: forge.Success, Summary: "Applied"}))
		equal(t, "the status on main", c.Statuses(string(commit))["Apply result"].State, forge.Success)
	}
	c.hears(t, forge.Hint{Branch: "main"}, forge.Hint{Pull: 4})
	equal(t, "those left open", len(got(c.forge.Pulls(t.Context(), "main"))), 0)
}

func errorOf[T any](_ T, err error) error { return err }

func (c *contract) refusals(t *testing.T) {
	calls := func(f forge.Forge) map[string]error {
		return map[string]error{
			"Pull": errorOf(f.Pull(t.Context(), 99)), "Comments": errorOf(f.Comments(t.Context(), 99)),
			"MergedAs": errorOf(f.MergedAs(t.Context(), tree.Revision(strings.Repeat("a", 40)))),
			"Say":      f.Say(t.Context(), 99, 0, "Hello"), "an edit": f.Say(t.Context(), 1, 9999, "Hello"),
		}
	}
	for call, err := range calls(c.forge) {
		if !errors.Is(err, forge.ErrNotFound) {
			t.Errorf("%s of what is not there gave %v", call, err)
		}
	}
	wrong := settingsOf(c, "PINION_FORGE_TOKEN", "planted-wrong-token", "PINION_FORGE_APP_ID", "", "PINION_FORGE_APP_KEY_FILE", "")
	for want, f := range map[string]forge.Forge{
		"404 ": got(c.settings.Open(strings.TrimSuffix(c.CloneURL(), ".git") + "-hidden")),
		"401 ": got(wrong.Open(c.CloneURL())),
	} {
		failures := calls(f)
		failures["Pulls"], failures["MayWrite"] = errorOf(f.Pulls(t.Context(), "main")), errorOf(f.MayWrite(t.Context(), "writer"))
		for call, err := range failures {
			if text := fmt.Sprint(err); errors.Is(err, forge.ErrNotFound) || !strings.Contains(text, want) || !strings.Contains(text, "check the name") || strings.Contains(text, "planted") {
				t.Errorf("%s gave %v, want %s", call, err, want)
			}
		}
	}
	equal(t, "doctor with a wrong token", verdicts(wrong.Check(t.Context(), c.CloneURL(), "")), []string{"forge failed", "webhook unchecked"})
}
