package page_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/app/page"
	"pinion/internal/engine/query"
	"pinion/internal/parse/plantext"
	"pinion/internal/platform/mask"
	"pinion/internal/rules/change"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

const revision = "4f1c2d9e7ab05c83d1f6a2b94e07c5d83a1f6b29"

var prod = target.Scope{Project: "shop", Environment: "prod"}

// site is the pages over a real ledger.
type site struct {
	*testing.T
	http.Handler
	links  page.Links
	ledger *ledger.Ledger
	lost   atomic.Bool
	public atomic.Bool
	log    strings.Builder
	said   int64
}

func newSite(t *testing.T) *site {
	l, err := ledger.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	s := &site{T: t, links: page.Links{Base: "https://pinion.example.com/", Secret: "the-hook-secret"}, ledger: l}
	reader := query.Reader{Ledger: l, Running: func(context.Context, string) (bool, error) { return !s.lost.Load(), nil }}
	s.Handler = page.Handler(s.links, reader, func(context.Context, target.Project) bool { return !s.public.Load() }, slog.New(slog.NewTextHandler(&s.log, nil)))
	return s
}

func (s *site) write(work func(*ledger.Tx) error) {
	s.Helper()
	if err := s.ledger.Update(s.Context(), prod, work); err != nil {
		s.Error(err)
	}
}

func keyOf(id result.RunID) result.RunKey { return result.RunKey{Run: id, Execution: "e"} }

func (s *site) link(id result.RunID) string { return s.links.To(prod, id, time.Now().Add(time.Hour)) }

// begin pins a run, stores its Targets' results, and returns its link.
func (s *site) begin(op result.Operation, id result.RunID, targets ...result.Target) string {
	s.write(func(tx *ledger.Tx) error {
		_, err := tx.Start(ledger.Run{RunKey: keyOf(id), Started: tx.Now}, false)
		for _, t := range targets {
			err = errors.Join(err, ledger.Results.Put(tx, keyOf(id), t.Target, t))
		}
		return errors.Join(err, ledger.Origins.Put(tx, keyOf(id), revision, job.Origin{Operation: op}))
	})
	return s.link(id)
}

// end stores a run that has ended, and returns its link.
func (s *site) end(id result.RunID, run result.Run) string {
	link := s.begin(run.Operation, id, run.Targets...)
	run.Scope, run.RunKey, run.Revision = prod, keyOf(id), revision
	run.Conclude()
	all := run.Targets
	run.Targets = nil
	for _, t := range all {
		run.Targets = append(run.Targets, t.Brief())
	}
	s.write(func(tx *ledger.Tx) error {
		return errors.Join(ledger.Summaries.Put(tx, keyOf(id), "", run), tx.End(keyOf(id)))
	})
	return link
}

// writing begins an Apply in which the Target database writes.
func (s *site) writing(id result.RunID) string {
	t := database(s.T)
	t.Verdict, t.Attempt, t.Permission = result.Verdict{Outcome: result.Running}, 1, nil
	s.write(func(tx *ledger.Tx) error {
		r := record.Record{Open: &record.Attempt{Number: 1, RunKey: keyOf(id), Admission: &record.Admission{}, Cleared: &record.Clearance{}}}
		r.Begin(record.Step{Name: result.ApplyPlan, Worker: "w", Until: tx.Now.Add(time.Hour)})
		w := job.Writing{Step: result.ApplyPlan, Began: tx.Now.Add(-time.Minute), Objects: job.Objects{Done: 1, Total: 4, InFlight: "terraform_data.database"}}
		return errors.Join(tx.Put(t.Target, r), ledger.Writings.Put(tx, keyOf(id), t.Target, w))
	})
	return s.begin(result.Apply, id, t)
}

func (s *site) say(text string) {
	s.write(func(tx *ledger.Tx) error {
		return tx.AppendLog("database", 1, result.ApplyPlan, job.Said{From: s.said, Text: text})
	})
	s.said += int64(len(text))
}

func (s *site) keepLog(id result.RunID, name target.Name, step result.StepName, text string) {
	s.write(func(tx *ledger.Tx) error { return tx.KeepLog(keyOf(id), name, step, text) })
}

// database is Blocked, with a plan that OpenTofu made.
func database(t *testing.T) result.Target {
	text, unread := os.ReadFile("testdata/plan.txt")
	document, err := os.ReadFile("testdata/plan.json")
	raw, unparsed := change.Parse(document)
	if err := errors.Join(unread, err, unparsed); err != nil {
		t.Fatal(err)
	}
	plan, err := change.Classify(raw, &mask.Set{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range plan.Changes {
		plan.Changes[i].InText = true
	}
	draft := grant.Entries{}.NewDraft(prod.ID("database"), true, nil, plan.Destructive, time.Date(2027, 1, 6, 0, 0, 0, 0, time.UTC))
	return result.Target{
		Target: "database", Changes: plan.Changes, PlanText: plantext.Split(string(text)).Plan, Permission: &draft, SelectedBecause: "the branch changes it",
		DependsOn: []target.Name{"network"},
		Verdict: result.Blocked.For(result.NoGrant, "%s", grant.Entries{}.Explain(nil, plan.Destructive)).
			Then("If you did not mean this, change the configuration to avoid it. To permit it, merge this as %s:\n%s", draft.Path, draft.Indented()),
		Steps: []result.Step{{Name: result.PrepareInputs, Outcome: result.Succeeded}, {Name: result.CreatePreview, Outcome: result.Succeeded}, {Name: result.CheckPermission, Outcome: result.Blocked}},
	}
}

func ready(name target.Name, verbs ...change.Verb) result.Target {
	t := result.Target{Target: name, Verdict: result.Verdict{Outcome: result.Ready}}
	for _, verb := range verbs {
		t.Changes = append(t.Changes, change.Change{Address: "a.b", Verbs: []change.Verb{verb}})
	}
	return t
}

// shop is an everyday Plan.
func shop(t *testing.T) result.Run {
	api := ready("api")
	api.Deferred = true
	return result.Run{Operation: result.Plan, Targets: []result.Target{
		ready("network", change.Create, change.Create, change.Update), database(t), api, ready("dns", change.Import, change.Move),
	}}
}

const hostile = `"'></a></pre></title><script>document.title="ran"</script><img id=forged src=/forged onerror=alert(1)>` + "\u202e\x1b[31m\x00"

// hostileRun has such a text in every place, and no space in it at which a line could break.
func hostileRun() result.Run {
	text := hostile + strings.Repeat("wide", 200)
	verdict := result.Failed.Because("%s\n%[1]s", text).ThenRun(result.ShowRun(result.RunID(text)), "%s", text)
	t := result.Target{
		Target: "a", Verdict: verdict, SelectedBecause: text, DependsOn: []target.Name{target.Name(text)}, Warnings: []string{text}, PlanText: "  + " + text,
		Details: "javascript:alert(1)", SupersededBy: result.RunID(text), ApprovedBy: []result.Person{{Name: text}}, Permission: &grant.Draft{Path: text, Content: text},
		Changes:   []change.Change{{Address: change.Address(text), Verbs: []change.Verb{change.Update}, Attributes: []change.Attribute{{Path: text, After: text}}}},
		Playbooks: []result.Playbook{{Path: text, Hosts: []result.Host{{Host: text}}}}, Steps: []result.Step{{Name: result.StepName(text), Outcome: result.Failed}},
		Reviewed: result.Reviewed{Review: result.Differs, Differences: []change.Difference{{Now: text}}},
	}
	named := result.Target{Target: target.Name(strings.ReplaceAll(text, "\x00", "")), Verdict: verdict}
	return result.Run{
		Operation: result.Plan, Targets: []result.Target{t, named}, Warnings: []string{text}, Problems: problem.List{{Place: problem.Place{File: text}, Cause: text, Remedy: text}},
	}
}

func (s *site) get(link string, status int, says ...string) string {
	s.Helper()
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, link, nil))
	body := answer.Body.String()
	_, main, found := strings.Cut(body, "</style>")
	if !found {
		main = body
	}
	if answer.Code != status {
		s.Fatalf("got %d, want %d: %.3000s\n%s", answer.Code, status, main, &s.log)
	}
	for _, text := range says {
		if !strings.Contains(main, text) {
			s.Errorf("%q is not in: %.6000s", text, main)
		}
	}
	for name, want := range map[string]string{
		"Content-Security-Policy": "default-src 'none'", "Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex", "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff",
	} {
		if got := answer.Header().Get(name); !strings.HasPrefix(got, want) {
			s.Errorf("%s is %q", name, got)
		}
	}
	return body
}

func wantNone(t *testing.T, body string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(body, text) {
			t.Errorf("the page has %q", text)
		}
	}
}
