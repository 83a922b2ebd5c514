package page_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/app/page"
	"pinion/internal/rules/change"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

func TestARunAndItsTargets(t *testing.T) {
	s := newSite(t)
	link := s.end("plan/1", shop(t))
	s.keepLog("plan/1", "database", result.CreatePreview, "Refreshing state")
	file := `<pre class="copy">` + html.EscapeString(database(t).Permission.Content) + "</pre>"

	run := s.get(link, http.StatusOK, `Plan: <span class="outcome">Blocked`, `href="?target=database"`, `data-verb="Destroy">1`, "Ready, not planned", "There may be more changes", file)
	one := s.get(link+"?target=database", http.StatusOK, "No live grant covers", file, "Refreshing state", "Check permission",
		`<span class="remove">          - - daily: 7`, `<span class="force">-/&#43; resource`, "<span>            - weekly: 4")
	wantNone(t, run+one, "<script", "http-equiv", "<form", "<button", "http://", "https://")
	s.get(link+"?target=database&text", http.StatusOK, `~ size = "db.m6g.large" -> "db.m6g.xlarge"`, "Refreshing state")
	s.get(link+"?target=other", http.StatusNotFound, "no result for that Target")
	s.get(link+"?target=%00", http.StatusBadRequest, "not a Target")
}

func TestAPublicRepositorysPageHasNoLogs(t *testing.T) {
	s := newSite(t)
	played := database(t)
	played.Playbooks = []result.Playbook{{Path: "site.yml"}}
	if err := json.Unmarshal([]byte(`[{"task": "Join", "message": "task-output"}]`), &played.Playbooks[0].Tasks); err != nil {
		t.Fatal(err)
	}
	ended, live := s.end("plan/1", result.Run{Operation: result.Plan, Targets: []result.Target{played}}), s.writing("apply/1")
	s.keepLog("plan/1", "database", result.CreatePreview, "kept-output")
	s.say("live-output\n")
	s.get(ended+"?target=database&text", http.StatusOK, "kept-output", "task-output")
	s.get(live+"?target=database", http.StatusOK, "live-output")

	s.public.Store(true)
	for _, link := range []string{ended, live} {
		wantNone(t, s.get(link, http.StatusOK, "database"), "-output")
		for _, query := range []string{"?target=database", "?target=database&text"} {
			wantNone(t, s.get(link+query, http.StatusOK, "db.m6g.xlarge", "Logs are not shown here", "starter show --env prod --target database --run"), "-output")
		}
	}
}

func TestALinkOpensOnlyItsOwnRun(t *testing.T) {
	s := newSite(t)
	link, other := s.end("plan/1", shop(t)), s.end("plan/2", result.Run{Operation: result.Plan, Targets: []result.Target{ready("private")}})
	if !strings.HasPrefix(link, "https://pinion.example.com/runs/") || strings.Contains(link, s.links.Secret) {
		t.Fatal(link)
	}
	cut := strings.LastIndex(link, ".")
	for _, wrong := range []string{
		link[:len(link)-1], link + "A", link[:cut], link[:cut+1], link + "/x", other[:cut] + link[cut:], "/runs/", "/runs/plan/2",
		page.Links{Base: s.links.Base, Secret: "another"}.To(prod, "plan/2", time.Now().Add(time.Hour)),
	} {
		wantNone(t, s.get(wrong, http.StatusForbidden, "not valid", "pull request"), "private", "database")
	}
	expired := s.links.To(prod, "plan/1", time.Now())
	wantNone(t, s.get(expired+"?target=database", http.StatusGone, "expired", "starter show --run plan/1"), "database")
	s.get(link+"?target=private&run=plan/2", http.StatusNotFound)
	s.get(s.links.To(target.Scope{Project: "shop", Environment: "dev"}, "plan/1", time.Now().Add(time.Hour)), http.StatusNotFound, "nothing to show for this run")
	s.get(s.link(""), http.StatusNotFound)

	answer := httptest.NewRecorder()
	if s.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, link, nil)); answer.Code != http.StatusMethodNotAllowed {
		t.Errorf("a POST got %d", answer.Code)
	}
	s.Handler = page.Handler(page.Links{Base: s.links.Base}, nil, nil, nil)
	s.get(link, http.StatusNotFound, "PINION_HOOK_SECRET")
	if got := (page.Links{Base: "https://x"}).To(prod, "r", time.Now()) + (page.Links{Secret: "s"}).To(prod, "r", time.Now()); got != "" {
		t.Errorf("half the settings give the link %s", got)
	}
}

func TestALedgerThatFailsIsOnlyLogged(t *testing.T) {
	s := newSite(t)
	link := s.end("plan/1", shop(t))
	s.ledger.Close()
	wantNone(t, s.get(link, http.StatusServiceUnavailable, "cannot be read"), "closed")
	if log := s.log.String(); !strings.Contains(log, "closed") || strings.Contains(log, link[strings.LastIndex(link, "."):]) {
		t.Errorf("the log should have the cause, and not the link: %s", log)
	}
}

func TestARunThatGoesOn(t *testing.T) {
	s := newSite(t)
	s.get(s.link("apply/1"), http.StatusNotFound, "no worker has begun it", "http-equiv")
	link := s.writing("apply/1")
	s.write(func(tx *ledger.Tx) error {
		return tx.Put("gated", record.Record{Open: &record.Attempt{Number: 1, RunKey: keyOf("apply/1"), Awaiting: &result.Awaited{Digest: "d1"}}})
	})
	s.get(link, http.StatusOK, `Apply: <span class="outcome">Running`, "1 of 4 objects done", "Awaits approval", "starter approve --env prod --target gated --digest d1",
		`<noscript><meta http-equiv="refresh"`)
	s.say("first\n")
	s.say("second\n")
	s.get(link+"?target=database", http.StatusOK, "first\nsecond\n", "<progress", "<script")

	s.lost.Store(true)
	wantNone(t, s.get(link, http.StatusOK, `Apply: <span class="outcome">Failed`, "without a result"), "Awaits approval")
	wantNone(t, s.get(link+"?target=gated", http.StatusOK, "never reported"), "<script")
}

func TestHostileTextIsEscaped(t *testing.T) {
	s := newSite(t)
	link := s.end("plan/1", hostileRun())
	s.keepLog("plan/1", "a", "<img>", hostile)
	for _, query := range []string{"", "?target=a"} {
		wantNone(t, s.get(link+query, http.StatusOK, "&lt;script&gt;"), "<script", "<img", "javascript:", "\u202e", "\x1b", "\x00")
	}
}

func TestLargeRunsMakeSmallPages(t *testing.T) {
	s := newSite(t)
	huge, blocked := ready("huge"), database(t)
	for i := range 3000 {
		huge.Changes = append(huge.Changes, change.Change{Address: change.Address(fmt.Sprintf("a.b[%d]", i)), Verbs: []change.Verb{[]change.Verb{change.Create, change.Destroy}[i%2]}})
	}
	run := result.Run{Operation: result.Plan, Targets: []result.Target{huge}}
	for i := range 1999 {
		blocked.Target, blocked.PlanText = target.Name(fmt.Sprint("t", i)), ""
		for j := range blocked.Changes {
			blocked.Changes[j].Attributes = nil
		}
		run.Targets = append(run.Targets, blocked)
	}
	link, long := s.end("plan/1", run), "the start\n"+strings.Repeat("a line of a log that goes on\n", 100_000)+"the end\n"
	s.keepLog("plan/1", "huge", result.CreatePreview, long)
	live := s.writing("apply/1") + "?target=database"
	for from := 0; from < len(long); from += 50_000 {
		s.say(long[from:min(from+50_000, len(long))])
	}
	for address, says := range map[string][]string{
		link:                  {"?target=t1998", "So do 1979 more"},
		link + "?target=huge": {"2000 more changes, 500 of them destructive", "the end of a long log", "the end\n"},
		live:                  {"the end of a long log", "the end\n"},
	} {
		if body := s.get(address, http.StatusOK, says...); len(body) > 1<<20 {
			t.Errorf("%s has %d bytes", address, len(body))
		}
	}
	s.get(link+"?target=huge&text", http.StatusOK, "a.b[2999]", "the start", "the end")
	s.get(live+"&text", http.StatusOK, "the start", "the end")
}
