package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	ownRepository = "team/shop"
	installAction = ".github/actions/install-starter/action.yml"
)

// standIns take the place of the actions that the workflows use. Each is its inputs, and its script.
var standIns = map[string][2]string{
	"actions/checkout": {`{persist-credentials: {}, fetch-depth: {default: "1"}}`, `
        git init --quiet
        if [ "${{ inputs.fetch-depth }}" = 0 ]; then
          git fetch --quiet "$ORIGIN" "$GITHUB_REF" '+refs/heads/*:refs/remotes/origin/*'
        else
          git fetch --quiet --depth 1 "$ORIGIN" "$GITHUB_REF"
        fi
        git checkout --quiet FETCH_HEAD`},
	"opentofu/setup-opentofu": {`{tofu_version: {}, tofu_wrapper: {}}`, `
        tofu version`},
}

// hub runs a repository's workflows under act, on this machine. As it starts, act opens a socket to a public address to
// learn its own, and no flag stops that. So it gets no network at all: Temporal is a Unix socket, and an archive a file.
type hub struct {
	*world
	flags, variables []string
	// stub is an archive whose starter is a link to the built one, since a release's takes seconds to unpack.
	stub string
	runs int
}

// github commits the workflows that init writes. The world needs its Temporal first.
func (w *world) github() *hub {
	w.t.Helper()
	h := &hub{world: w, stub: filepath.Join(w.dir, "stub.tar.gz"), variables: []string{"--var", "TEMPORAL_ADDRESS=unix://" + w.temporalSocket()}}
	if w.namespace != "" {
		h.variables = append(h.variables, "--var", "TEMPORAL_NAMESPACE="+w.namespace)
	}
	w.sh(`starter init --github && tofu fmt -recursive && cd "$1" && ln -s "$2/starter" && tar -czf "$3" --owner=0 --group=0 starter`, w.dir, binDir, h.stub)
	w.commit()
	for _, used := range strings.Fields(w.sh(`grep -ho '[a-z/-]*@[0-9a-f]\{40\}' .github/workflows/* | sort -u`)) {
		name, _, _ := strings.Cut(used, "@")
		action, known := standIns[name]
		if !known {
			w.t.Fatalf("%s has no stand-in", used)
		}
		dir := filepath.Join(w.dir, "actions", name)
		w.put(filepath.Join(dir, "action.yml"), fmt.Sprintf("inputs: %s\nruns:\n  using: composite\n  steps:\n    - shell: bash\n      run: |%s\n", action[0], action[1]))
		h.flags = append(h.flags, "--local-repository", used+"="+dir)
	}
	// act may drop the last lines of a step that fails, so each step writes to its job's file.
	w.put(filepath.Join(w.dir, "step.sh"), `unset BASH_ENV; echo $$ >"$JOBS/$GITHUB_JOB.pid"; exec >>"$JOBS/$GITHUB_JOB.log" 2>&1`+"\n")
	return h
}

func (w *world) temporalSocket() string {
	dir, err := os.MkdirTemp("", "act-") // A test's own folder may be too long for a socket's name.
	w.must(err)
	listener, err := net.Listen("unix", filepath.Join(dir, "temporal"))
	w.must(err)
	w.t.Cleanup(func() { _ = listener.Close(); _ = os.Remove(dir) })
	address := fmt.Sprint("127.0.0.1:", w.temporalPort)
	pour := func(to, from net.Conn) { _, _ = io.Copy(to, from); _ = to.Close() }
	go func() {
		for job, err := listener.Accept(); err == nil; job, err = listener.Accept() {
			if server, err := net.Dial("tcp", address); err == nil {
				go pour(server, job)
				go pour(job, server)
			}
		}
	}()
	return listener.Addr().String()
}

// pin commits the name of the archive that jobs install.
func (h *hub) pin(archive, sum string) {
	h.sh(`sed -i -e "s|PINION_URL: .*|PINION_URL: file://$1|" -e "s|PINION_SHA256: .*|PINION_SHA256: '$2'|" "$3"`, archive, sum, installAction)
	h.commit()
}

func (h *hub) pinStub() { h.pin(h.stub, strings.Fields(h.sh(`sha256sum "$1"`, h.stub))[0]) }

func (h *hub) push() *workflowRun {
	return h.start("apply.yml", "push", "refs/heads/main", `{}`, h.variables)
}

func (h *hub) dispatch(file, branch, target string) *workflowRun {
	return h.start(file, "workflow_dispatch", "refs/heads/"+branch, fmt.Sprintf(`{"inputs": {"target": %q}}`, target), h.variables)
}

// pullRequest commits the working tree as its head. GitHub checks out a trial merge, and gives a fork no variables.
func (h *hub) pullRequest(from string) *workflowRun {
	head, variables := h.commit(), h.variables
	if from != ownRepository {
		variables = nil
	}
	h.sh(`git update-ref refs/pull/7/merge "$(git commit-tree -p main -p HEAD -m Merge 'HEAD^{tree}')"`)
	const event = `{"number": 7, "pull_request": {"base": {"ref": "main"}, "head": {"sha": %q, "repo": {"full_name": %q}}}}`
	return h.start("plan.yml", "pull_request", "refs/pull/7/merge", fmt.Sprintf(event, head, from), variables)
}

// workflowRun is one attempt of a workflow.
type workflowRun struct {
	*program
	dir string
	// summary is that of all its jobs, once want has seen them end.
	summary string
	again   func() *workflowRun
}

func (h *hub) start(file, event, ref, payload string, variables []string) *workflowRun {
	h.runs++
	id, attempt := h.runs, 0
	var again func() *workflowRun
	again = func() *workflowRun {
		attempt++
		dir := filepath.Join(h.dir, fmt.Sprintf("run-%d-%d", id, attempt))
		h.put(filepath.Join(dir, "event.json"), payload)
		// The only starter on this PATH is the one that a job installs. A token, though empty, keeps act from asking gh for one.
		return &workflowRun{dir: dir, again: again, program: h.launch("env", slices.Concat([]string{
			"PATH=" + os.Getenv("PATH"), "ACT_DISABLE_VERSION_CHECK=1", "DOCKER_HOST=unix://" + dir + "/absent",
			"BASH_ENV=" + filepath.Join(h.dir, "step.sh"), "JOBS=" + dir, "ORIGIN=file://" + h.repo,
			"unshare", "--map-root-user", "--net",
			"act", event, "--workflows", ".github/workflows/" + file, "--eventpath", dir + "/event.json", "--json", "--rm",
			"-P", "ubuntu-24.04=-self-hosted", "--no-cache-server", "--no-skip-checkout", "--secret", "GITHUB_TOKEN=",
			"--env", "GITHUB_REPOSITORY=" + ownRepository, "--env", "GITHUB_REF=" + ref,
			"--env", fmt.Sprint("GITHUB_RUN_ID=", id), "--env", fmt.Sprint("GITHUB_RUN_ATTEMPT=", attempt),
		}, h.flags, variables)...)}
	}
	return again()
}

// want checks the jobs that were not skipped, as "check=success plan=failure", and what their summaries hold.
func (r *workflowRun) want(jobs string, inSummary ...string) *workflowRun {
	r.w.t.Helper()
	status := r.status()
	var results []string
	for line := range strings.Lines(r.printed()) {
		var entry struct{ JobID, JobResult, Command, Content string }
		if r.w.must(json.Unmarshal([]byte(line), &entry)); entry.JobResult != "" {
			results = append(results, entry.JobID+"="+entry.JobResult)
		} else if entry.Command == "summary" {
			r.summary += entry.Content
		}
	}
	slices.Sort(results)
	if got := strings.Join(results, " "); got != jobs || (status != 0) != strings.Contains(jobs, "failure") {
		r.w.t.Fatalf("act gave %d with %q, want %q:\n%.9000s", status, got, jobs, r.w.sh(`tail -n 40 "$1"/*.log || true`, r.dir))
	}
	r.w.wantIn(r.summary, inSummary...)
	return r
}

func (r *workflowRun) log(job string) string {
	data, _ := os.ReadFile(filepath.Join(r.dir, job+".log"))
	return string(data)
}

func (r *workflowRun) says(job, text string) {
	r.w.t.Helper()
	r.w.until(fmt.Sprintf("the job %s says %q", job, text), func() bool { return r.over() || strings.Contains(r.log(job), text) })
	r.w.wantIn(r.log(job), text)
}

// timeOut does what GitHub's runner does first to a job that times out or is cancelled. act has no time-out for a job.
func (r *workflowRun) timeOut(job string) {
	pid, err := strconv.Atoi(r.w.sh(`cat "$1"`, filepath.Join(r.dir, job+".pid")))
	r.w.must(err)
	r.w.must(syscall.Kill(pid, syscall.SIGINT))
}
