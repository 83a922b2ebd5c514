package ansible

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinion/internal/rules/problem"
)

const (
	// maxCause keeps a report small. The log has the whole text.
	maxCause = 400
	// exitParserError is also Ansible's status for an unreachable host, which leaves a result.
	exitParserError = 4
	hostKeyFailure  = "Host key verification failed"
	givePassword    = "Add the password to the Target's secrets, and set vault_password_file in ansible.cfg to a committed script that prints it."
)

type failure struct {
	kind          FailureKind
	message, next string
}

func (r Run) judge(e ending) Report {
	h := replay(e.events)
	var ran []string
	var shown map[string]string
	r.Hosts, shown = r.named(h.names)
	for i, task := range h.tasks {
		ran, h.tasks[i].Host = append(ran, task.Host), cmp.Or(shown[task.Host], task.Host)
	}
	report := r.report(r.failure(e, h, ran), h)
	for _, task := range h.tasks {
		task.Play, task.Task, task.Message = r.brief(task.Play), r.brief(task.Task), r.brief(task.Message)
		task.Host = r.brief(task.Host)
		report.Tasks = append(report.Tasks, task)
	}
	report.Hosts = tally(report.Tasks)
	// A clean exit that left no last event may have run anything.
	report.Began = h.began || e.exit.OK() && !h.finished
	return report
}

func (r Run) failure(e ending, h history, ran []string) failure {
	broken := slices.IndexFunc(h.tasks, func(t TaskResult) bool { return t.broke() && !t.Ignored })
	reached := slices.ContainsFunc(h.tasks, func(t TaskResult) bool { return t.Status != StatusUnreachable })
	unmatched := r.unmatched(h, ran)
	switch {
	case e.exit.Killed, e.exit.Interrupted && !h.finished:
		return r.stopped(e)
	case h.refusal.kind != None:
		return r.refused(h.refusal)
	case h.unreadable != "":
		return failure{
			NoResult,
			fmt.Sprintf("Tasks of %s ran, and their results cannot be read: %s.", r.Playbook, r.brief(h.unreadable)),
			"starter logs shows what they did. Install a version of ansible-core that docs/guides/hosts.md lists, and run again.",
		}
	case broken >= 0 && (h.finished || e.exit.Code != exitParserError):
		return r.taskFailure(h.tasks[broken])
	case !e.exit.OK() && (!h.began || e.exit.Code == exitParserError):
		return r.doesNotParse(e)
	case !e.exit.OK():
		return failure{
			TaskFailed,
			fmt.Sprintf("Ansible stopped in the middle of %s: %s.", r.Playbook, r.brief(lastError(e.output))),
			"starter logs prints all of Ansible's output, with the last task that it started. Fix that task, and run again.",
		}
	case unmatched.kind != None:
		return unmatched
	case !h.finished, len(h.tasks) == 0:
		return failure{
			NoResult,
			fmt.Sprintf("Ansible ended without an error, but with no task result that shows that %s ran.", r.Playbook),
			"Give the playbook at least one task, and check that ansible.cfg does not leave its tags out.",
		}
	case !reached:
		return r.taskFailure(h.tasks[0])
	}
	return failure{}
}

func (r Run) judgeListing(e ending) Report {
	h := replay(e.events)
	switch {
	case e.exit.Killed, e.exit.Interrupted && !e.exit.OK():
		stopped := r.stopped(e)
		stopped.next = "No task ran. Run again."
		return r.report(stopped, h)
	case h.refusal.kind != None:
		return r.report(r.refused(h.refusal), h)
	case !e.exit.OK():
		return r.report(r.doesNotParse(e), h)
	}
	var matched, undecided []string
	for _, listed := range listedPlay.FindAllStringSubmatch(e.listing, -1) {
		p, hosts := play{name: listed[2], pattern: listed[1]}, strings.Fields(listed[3])
		switch {
		case len(hosts) > 0:
			matched = append(matched, hosts...)
		case len(matched) == 0 || !r.AddsHosts:
			h.unmatched = append(h.unmatched, p)
		case !h.leftOut[p.pattern]:
			undecided = append(undecided, r.brief(p.pattern))
		}
	}
	report := r.report(r.unmatched(h, matched), h)
	if len(undecided) > 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s has plays for %s, which the inventory does not know. "+
			"The run will fail unless a task adds such hosts. To avoid that, add them to the inventory, as empty groups.", r.Playbook, problem.Some(undecided, 5)))
	}
	return report
}

// refused words what one of our plugins has refused.
func (r Run) refused(f failure) failure {
	if f.message = r.brief(f.message) + "."; noPassword.MatchString(f.message) {
		f.next = givePassword
	}
	return f
}

func (r Run) stopped(e ending) failure {
	const next = "A task may be half done. Check the hosts, then run again."
	if e.exit.Interrupted {
		return failure{Interrupted, fmt.Sprintf("%s was interrupted before it finished.", r.Playbook), next}
	}
	return failure{
		Killed,
		fmt.Sprintf("Ansible was killed during %s. The worker may have run out of memory.", r.Playbook),
		next,
	}
}

func (r Run) taskFailure(t TaskResult) failure {
	cause := cmp.Or(r.brief(t.Message), "it gave no reason")
	switch {
	case t.Status == StatusFailed && noPassword.MatchString(t.Message):
		return failure{TaskFailed, fmt.Sprintf("The task %q of %s needs an ansible-vault password: %s.", r.brief(t.Task), r.Playbook, cause), givePassword}
	case t.Status == StatusFailed:
		return failure{
			TaskFailed,
			fmt.Sprintf("The task %q of %s failed on %s: %s.", r.brief(t.Task), r.Playbook, t.Host, cause),
			"starter logs prints all of Ansible's output. Fix the task and commit, or fix the host, and run again.",
		}
	case !strings.Contains(t.Message, hostKeyFailure):
		return failure{
			Unreachable,
			fmt.Sprintf("Host %s is unreachable for %s: %s.", t.Host, r.Playbook, cause),
			"Check the host's address, port, user and key, and that the worker may reach it.",
		}
	case r.trustsFirstUse():
		return failure{
			HostKeyRefused,
			fmt.Sprintf("Host %s showed a host key that is not the one trusted for it, so %s did not log in.", t.Host, r.Playbook),
			"If the host was rebuilt, confirm its new key and add it to the worker's known_hosts. Otherwise find out what answers at its address.",
		}
	case slices.ContainsFunc(r.Hosts, func(h Host) bool { return h.Name == t.Host && len(h.HostKeys) > 0 }):
		return failure{
			HostKeyRefused,
			fmt.Sprintf("Host %s showed a host key that is not the one recorded for it, so %s did not log in.", t.Host, r.Playbook),
			"If the host was rebuilt, confirm its new key and declare it. Otherwise find out what answers at its address.",
		}
	}
	return failure{
		HostKeyRefused,
		fmt.Sprintf("Host %s showed a host key that the worker does not know, so %s did not log in.", t.Host, r.Playbook),
		"Confirm the key, then declare it for the host or add it to the worker's known_hosts. Or set trust_first_use under ssh_access.",
	}
}

func (r Run) doesNotParse(e ending) failure {
	cause := r.brief(lastError(e.output))
	if noPassword.MatchString(e.output) {
		return failure{Refused, fmt.Sprintf("%s needs an ansible-vault password: %s.", r.Playbook, cause), givePassword}
	}
	if source := unreadSource.FindStringSubmatch(e.output); source != nil {
		return failure{
			Refused,
			fmt.Sprintf("Ansible cannot read the inventory %s.", r.brief(source[1])),
			"starter logs shows Ansible's error. If that file is not an inventory, add it to ignore_patterns under [inventory] in ansible.cfg.",
		}
	}
	next := "To see the whole error, run `ansible-playbook --syntax-check` on the playbook. Then fix it and commit."
	if notInstalled.MatchString(cause) {
		next = "Correct the name, or list the role or collection in a requirements.yml beside the playbook or its ansible.cfg."
	}
	return failure{DoesNotParse, fmt.Sprintf("The playbook %s does not parse: %s.", r.Playbook, cause), next}
}

func (r Run) report(f failure, h history) Report {
	report := Report{Failure: f.kind, Message: r.secrets().String(f.message), Next: r.secrets().String(f.next)}
	if len(h.unlisted) > 0 {
		report.Warnings = []string{r.secrets().String(fmt.Sprintf(
			"The inventory does not list %s, by name or address, so only the variables of the groups all and %s apply there.",
			problem.Some(h.unlisted, 3), r.Group))}
	}
	return report
}

// brief masks before it reshapes, since a secret that is cut or rewrapped is no longer recognized.
func (r Run) brief(text string) string {
	text = strings.TrimPrefix(r.secrets().String(text), "Task failed: ")
	if strings.Contains(text, "/") {
		if checkout, err := filepath.EvalSymlinks(r.Checkout); err == nil && filepath.IsAbs(checkout) {
			text = strings.ReplaceAll(text, checkout+"/", "")
		}
	}
	text = strings.TrimRight(strings.Join(strings.Fields(text), " "), ".:")
	if len(text) > maxCause {
		return strings.ToValidUTF8(text[:maxCause], "") + "…"
	}
	return text
}
