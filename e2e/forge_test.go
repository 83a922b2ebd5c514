package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"pinion/internal/rules/forge"
	"pinion/internal/testbed"
	"pinion/internal/testbed/fakehub"
	"pinion/internal/testbed/giteahost"
)

const hookSecret = "a secret of the webhook"

type hosted interface {
	CloneURL() string
	WorkerSettings() map[string]string
	AddHook(address, secret string)
	Comments(number int) []forge.Comment
	Statuses(commit string) map[string]forge.Status
}

// atForge is a world whose repository a forge has, with a webhook for its worker.
type atForge struct {
	*world
	host   hosted
	listen string
}

func (w *world) pushTo(host hosted, pushURL string) atForge {
	f := atForge{w, host, fmt.Sprint("127.0.0.1:", testbed.FreePort(w.t))}
	w.commit()
	w.sh(`git remote add origin "$1" && git remote set-url --push origin "$2" && git push --quiet --force origin main`, host.CloneURL(), pushURL)
	w.source = host.CloneURL()
	w.setenv(host.WorkerSettings())
	w.setenv(map[string]string{"PINION_HOOK_SECRET": hookSecret, "PINION_PUBLIC_URL": "http://" + f.listen})
	host.AddHook("http://"+f.listen+"/hooks/shop", hookSecret)
	return f
}

// listening starts a worker that would never look by itself.
func (f atForge) listening() *program { return f.worker("--listen", f.listen, "--follow-every", "1h") }

func (f atForge) branch(name string) { f.git("checkout", "--quiet", "-B", name, "main") }

func (f atForge) push() (commit string) {
	commit = f.commit()
	f.git("push", "--quiet", "origin", "HEAD")
	return commit
}

func (f atForge) shows(commit, name string, state forge.State, summary string) (s forge.Status) {
	f.t.Helper()
	defer func() {
		if f.t.Failed() {
			f.t.Logf("the status is %+v", s)
		}
	}()
	f.until(fmt.Sprintf("%s is %s, with %q", name, state, summary), func() bool {
		s = f.host.Statuses(commit)[name]
		return s.State == state && strings.Contains(s.Summary, summary)
	})
	return s
}

// said waits for Pinion's one comment to hold a text.
func (f atForge) said(pull int, text string) (body string) {
	f.t.Helper()
	defer func() {
		if f.t.Failed() {
			f.t.Logf("the comment is:\n%s", body)
		}
	}()
	f.until(fmt.Sprintf("the comment says %q", text), func() bool {
		body = ""
		for _, c := range f.host.Comments(pull) {
			if c.Own && body != "" {
				f.t.Fatal("there is a second comment")
			} else if c.Own {
				body = c.Body
			}
		}
		return strings.Contains(body, text)
	})
	return body
}

func (f atForge) runs(kind string) int {
	return strings.Count(f.cli("workflow", "list", "--query", "WorkflowType = '"+kind+"'", "--output", "jsonl"), "workflowId\":\""+strings.ToLower(kind))
}

func (f atForge) send(request *http.Request, err error) (status int, body string) {
	f.must(err)
	answer, err := http.DefaultClient.Do(request)
	f.must(err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	f.must(err)
	return answer.StatusCode, string(text)
}

func TestAPullRequestOnGiteaFromItsPushToItsApply(t *testing.T) {
	t.Parallel()
	w, repo := newWorld(t), giteahost.Start(t).EmptyRepo(t, "shop")
	repo.AddWriter("dev-1")
	repo.AddWriter("ops-1")
	repo.AddReader("visitor")
	w.write("pinion.yaml", "project: shop\napprovers: [{name: Operations, login: OPS-1}]\n")
	w.objects("a", "one", "two")
	f := w.pushTo(repo, repo.PushURL("dev-1"))
	first := f.listening()
	f.shows(f.git("rev-parse", "main"), "Apply result", forge.Success, "1 Succeeded")
	f.wantIn(f.starter("doctor").output(), `"name": "forge",`+"\n      "+`"status": "ok"`, `"name": "webhook",`+"\n      "+`"status": "ok"`)

	// A new head cancels the Plan of the old one.
	f.hold("tofu-plan")
	f.branch("tidy")
	f.objects("a", "one", "two", "mistake")
	old := f.push()
	pull := repo.Propose("dev-1", "tidy")
	f.reached("tofu-plan")
	f.shows(old, "Plan result", forge.Pending, "")
	f.objects("a", "one")
	f.write("targets/a/target.yaml", "approval: required\n")
	head := f.push()
	f.shows(old, "Plan result", forge.Failure, "cancelled")
	f.release("tofu-plan")
	link := f.shows(head, "Plan result", forge.Failure, "1 Blocked (a)").URL
	printed := regexp.MustCompile("(?s)(permissions/[\\w-]+\\.yaml).*?```yaml\n(.*?)```").FindStringSubmatch(f.said(pull, "probe_object.two"))
	if status, page := f.send(http.NewRequest(http.MethodGet, link+"?target=a", nil)); status != http.StatusOK || !strings.Contains(page, "will be destroyed") {
		t.Fatalf("the page gave %d:\n%s", status, page)
	}
	f.write(printed[1], printed[2])
	head = f.push()
	f.shows(head, "Plan result", forge.Success, "1 Ready")

	// Only someone who may push is heard, and a fork's code never runs.
	repo.Comment("visitor", pull, "/pinion plan")
	repo.Comment("dev-1", pull, "> /pinion plan")
	repo.Comment("dev-1", pull, "/pinion apply")
	f.said(pull, "had no effect")
	fork := repo.ProposeFork("visitor", "gift", map[string]string{"targets/a/target.yaml": "before: [[gate, fork]]\n"})
	f.shows(repo.Head(fork), "Plan result", forge.Failure, "comes from a fork")
	f.until("three Plans are listed", func() bool { return f.runs("Plan") == 3 })

	f.branch("docs")
	f.write("README.md", "Shop\n")
	docs := f.push()
	repo.Propose("dev-1", "docs")
	f.shows(docs, "Plan result", forge.Success, "No Target is selected")
	f.branch("rival")
	f.objects("a", "one", "two", "three")
	rival := f.push()
	repo.Propose("dev-1", "rival")
	f.shows(rival, "Plan result", forge.Success, "1 Ready")

	// From here on every event is lost.
	first.kill()
	merged := repo.MergeAs("ops-1", pull, testbed.Squash)
	f.worker("--follow-every", "2s")
	f.shows(merged, "Apply result", forge.Pending, "Waiting for an approval of a")
	f.shows(rival, "Plan result", forge.Failure, "1 Blocked (a)")
	approve := regexp.MustCompile(`/pinion approve a \w+`).FindString(f.said(pull, "/pinion approve a"))
	repo.EditComment("dev-1", repo.Comment("ops-1", pull, "Not yet."), approve)
	repo.Comment("dev-1", pull, approve)
	f.said(pull, "can approve this plan has that login")
	f.wantEffects("create one", "create two")
	repo.Comment("ops-1", pull, approve)
	f.shows(merged, "Apply result", forge.Success, "1 Succeeded")
	f.wantIn(f.said(pull, "Succeeded"), "Operations")
	f.wantEffects("create one", "create two", "delete two")
	f.wantIn(f.starter("history", "--limit", "1").output(), `"author": "dev-1"`, `"merged_by": "ops-1"`, `"review": "matches"`, `"proven": true`)
	if applies, ran := f.runs("Apply"), count(f.lines("calls"), "fork"); applies != 2 || ran > 0 {
		t.Fatalf("there were %d Applies, and the fork's code ran %d times", applies, ran)
	}
}

// event posts one as GitHub would.
func (f atForge) event(project, kind, secret, body string) int {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	request, err := http.NewRequest(http.MethodPost, "http://"+f.listen+"/hooks/"+project, strings.NewReader(body))
	f.must(err)
	request.Header = http.Header{"X-Github-Event": {kind}, "Content-Type": {"application/json"}, "X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))}}
	status, _ := f.send(request, nil)
	return status
}

func TestAGitHubAppIsToldTheTruthInFewWrites(t *testing.T) {
	t.Parallel()
	w, hub := newWorld(t), fakehub.Start(t)
	hub.InstallApp()
	hub.AddWriter("dev-1")
	w.objects("a", "one")
	w.write("targets/a/target.yaml", "verify: [{command: [gate, check], retries: 0}]\n")
	mend := w.fail("check")
	f := w.pushTo(hub, hub.PushURL())
	f.listening()

	// A failed Apply is repeated only by a person, and then that run counts.
	main := f.git("rev-parse", "main")
	f.shows(main, "Apply result", forge.Failure, "1 Failed (a)")
	mend()
	f.starter("apply").want(0, "a=Succeeded")
	f.signal("main/shop", "wake", "null")
	f.shows(main, "Apply result", forge.Success, "1 Succeeded")

	f.branch("many")
	f.write("targets/a/target.yaml", "approvals: required\n")
	head := f.push()
	pull := hub.Propose("dev-1", "many")
	if notes := f.shows(head, "Plan result", forge.Failure, "1 error").Annotations; len(notes) != 1 || notes[0].Place.String() != "targets/a/target.yaml:1" {
		t.Fatalf("the annotations are %+v", notes)
	}
	f.said(pull, "approvals")

	f.git("checkout", "main", "--", "targets/a/target.yaml")
	for i := range 100 {
		f.write(fmt.Sprintf("targets/t%d/target.yaml", i), "delegated: {provider: manual}\n")
	}
	// The push, and then the status and the comment twice each.
	writes := len(hub.Writes())
	head = f.push()
	opened := fmt.Sprintf(`{"action": "synchronize", "number": %d, "pull_request": {"number": %[1]d}}`, pull)
	for range 1000 {
		f.event("shop", "pull_request", hookSecret, opened)
	}
	f.shows(head, "Plan result", forge.Success, "100 Ready")
	f.said(pull, "t99")
	if writes = len(hub.Writes()) - writes; writes > 5 || f.runs("Plan") != 2 {
		t.Fatalf("a hundred Targets and a thousand events took %d writes, and there are %d Plans", writes, f.runs("Plan"))
	}
	got := []int{
		f.event("shop", "pull_request", "wrong", opened), f.event("shop", "star", hookSecret, "{}"), f.event("blog", "pull_request", hookSecret, opened),
		f.event("shop", "push", hookSecret, "not JSON"),
	}
	if fmt.Sprint(got) != "[401 200 404 200]" {
		t.Fatalf("the answers are %v", got)
	}

	// A run that is lost is never green.
	f.hold("tofu-plan")
	f.branch("lost")
	f.objects("a", "one", "two")
	head = f.push()
	pull = hub.Propose("dev-1", "lost")
	f.reached("tofu-plan")
	f.cli("workflow", "terminate", "--query", "WorkflowType = 'Plan' AND ExecutionStatus = 'Running'", "--yes")
	f.shows(head, "Plan result", forge.Failure, "ended without a result")
	f.release("tofu-plan")
	hub.Comment("dev-1", pull, "/pinion plan")
	f.shows(head, "Plan result", forge.Success, "1 Ready")

	f.git("checkout", "--quiet", "-b", "gh-readonly-queue/main/pr-2-"+main)
	queued := f.push()
	f.event("shop", "push", hookSecret, fmt.Sprintf(`{"ref": "refs/heads/gh-readonly-queue/main/pr-2-%s", "after": %q}`, main, queued))
	f.shows(queued, "Plan result", forge.Success, "1 Ready")
	f.wantEffects("create one")
}

func TestAStatusStaysTrueWhenMainIsPutBackOrTheForgeIsAway(t *testing.T) {
	t.Parallel()
	w, hub := newWorld(t), fakehub.Start(t)
	hub.AddWriter("dev-1")
	w.objects("a", "one")
	w.objects("b", "two")
	w.write("targets/b/target.yaml", "environment: prod\n")
	f := w.pushTo(hub, hub.PushURL())
	f.listening()
	first := f.git("rev-parse", "main")
	f.shows(first, "Apply result", forge.Success, "")

	// No run of this commit looks at prod.
	f.branch("drop")
	f.remove("targets/b")
	head := f.push()
	hub.Withhold(fakehub.Statuses)
	pull := hub.Propose("dev-1", "drop")
	f.said(pull, "is no longer declared")
	hub.Withhold()
	f.shows(head, "Plan result", forge.Failure, "prod: b is no longer declared")
	hub.Close(pull)
	f.until("its workflow ends", func() bool { _, running := f.execution("pull/shop/1", ""); return !running })
	hub.Reopen(pull)
	f.until("it is planned again", func() bool { return f.runs("Plan") == 2 })

	f.git("checkout", "--quiet", "main")
	f.write("targets/a/more.tf", "output \"more\" { value = 1 }\n")
	f.shows(f.push(), "Apply result", forge.Success, "")
	f.sh(`git reset --quiet --hard "$1" && git push --quiet --force origin main`, first)
	f.shows(first, "Apply result", forge.Pending, "Waiting for an approval of a")
	digest := f.awaited(slot)
	hub.Comment("dev-1", pull, "/pinion reject a "+digest)
	f.shows(first, "Apply result", forge.Failure, "1 Blocked (a)")
	f.wantEffects("create one", "create two")
}

func TestAPullRequestFollowsItsChangeToTheLastEnvironment(t *testing.T) {
	t.Parallel()
	w, hub := newWorld(t), fakehub.Start(t)
	hub.AddWriter("dev-1")
	order := func(soak string) {
		w.write("pinion.yaml", openSettings+"environments: {prod: {after: staging, soak: "+soak+"}}\n")
	}
	order("1s")
	for _, env := range []string{"staging", "prod"} {
		w.objects(env, env)
		w.write("targets/"+env+"/target.yaml", "environment: "+env+"\n")
	}
	f := w.pushTo(hub, hub.PushURL())
	f.listening()
	f.shows(f.git("rev-parse", "main"), "Apply result", forge.Success, "prod")

	f.branch("risky")
	order("3d")
	f.objects("staging", "staging", "tried")
	f.objects("prod", "prod", "risky")
	head := f.push()
	pull := hub.Propose("dev-1", "risky")
	f.shows(head, "Plan result", forge.Success, "staging: 1 Ready")
	merged := hub.MergeAs("dev-1", pull, testbed.Squash)
	link := f.shows(merged, "Apply result", forge.Pending, "soak of 3d").URL
	f.wantIn(f.said(pull, "soak of 3d"), "`staging`: Succeeded", "probe_object.tried", "`prod`: Pending")
	_, page := f.send(http.NewRequest(http.MethodGet, link, nil))
	f.wantIn(page, "Promote:", "soak of 3d")
	_, page = f.send(http.NewRequest(http.MethodGet, regexp.MustCompile(`href="([^"]+)">staging`).FindStringSubmatch(page)[1], nil))
	f.wantIn(page, "shop / staging", "Succeeded")

	f.sh("git checkout --quiet main && git pull --quiet \"$1\" main", hub.PushURL())
	f.objects("prod", "prod")
	f.shows(f.push(), "Apply result", forge.Success, "")
	f.shows(merged, "Apply result", forge.Success, "")
	f.said(pull, "`prod`: Succeeded")
	f.wantEffects("create staging", "create prod", "create tried")
}

// BenchmarkPullRequest measures on real Gitea how soon a push shows as pending, beside the time that Gitea takes to send
// its event, and how soon the comment follows the end of the Plan.
func BenchmarkPullRequest(b *testing.B) {
	w, repo := newWorld(b), giteahost.Start(b).EmptyRepo(b, "shop")
	repo.AddWriter("dev-1")
	w.objects("a", "one")
	f := w.pushTo(repo, repo.PushURL("dev-1"))
	sent := make(chan time.Time, 100)
	witness := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Gitea-Event") == "pull_request" {
			sent <- time.Now()
		}
	}))
	defer witness.Close()
	repo.AddHook(witness.URL, hookSecret)
	f.listening()
	f.shows(f.git("rev-parse", "main"), "Apply result", forge.Success, "")
	f.branch("change")
	f.push()
	pull := repo.Propose("dev-1", "change")
	f.said(pull, "Ready")
	<-sent

	const pushes = 5
	var event, pending, comment time.Duration
	for i := range pushes {
		f.objects("a", "one", fmt.Sprint("new", i))
		head := f.push()
		pushed := time.Now()
		f.until("there is a status", func() bool { return repo.Statuses(head)["Plan result"].State != "" })
		pending, event = pending+time.Since(pushed), event+(<-sent).Sub(pushed)
		f.said(pull, fmt.Sprint("probe_object.new", i))
		commented := time.Now()
		var plan struct{ WorkflowExecutionInfo struct{ CloseTime time.Time } }
		id := regexp.MustCompile(`plan/shop/default/pull-\d+-` + head[:10] + `-\w+`).FindString(f.cli("workflow", "list", "--output", "jsonl"))
		f.must(json.Unmarshal([]byte(f.cli("workflow", "describe", "--workflow-id", id, "--output", "json")), &plan))
		comment += commented.Sub(plan.WorkflowExecutionInfo.CloseTime)
	}
	b.ReportMetric(event.Seconds()/pushes, "s/event")
	b.ReportMetric(pending.Seconds()/pushes, "s/pending")
	b.ReportMetric(comment.Seconds()/pushes, "s/comment")
}
