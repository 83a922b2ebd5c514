package ansible

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// maxCause keeps a report small. The log has the whole text.
	maxCause = 400
	// exitParserError is also Ansible's status for an unreachable host, which leaves a result.
	exitParserError = 4
	hostKeyFailure  = "Host key verification failed"
)

type failure struct {
	kind          FailureKind
	message, next string
}

func (r Run) judge(e ending) Report {
	h := replay(e.events)
	declared := r.declaredNames()
	for i, task := range h.tasks {
		h.tasks[i].Host = cmp.Or(declared[task.Host], task.Host)
	}
	report := r.report(r.failure(e, h))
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

func (r Run) failure(e ending, h history) failure {
	broken := slices.IndexFunc(h.tasks, func(t TaskResult) bool { return t.broke() && !t.Ignored })
	reached := slices.ContainsFunc(h.tasks, func(t TaskResult) bool { return t.Status != StatusUnreachable })
	switch {
	case e.exit.Killed, e.exit.Interrupted && !h.finished:
		return r.stopped(e)
	case broken >= 0 && (h.finished || e.exit.Code != exitParserError):
		return r.taskFailure(h.tasks[broken])
	case !e.exit.OK() && (!h.began || e.exit.Code == exitParserError):
		return r.doesNotParse(e)
	case !e.exit.OK():
		return failure{
			TaskFailed,
			fmt.Sprintf("Ansible stopped in the middle of %s: %s.", r.Playbook, r.brief(lastError(e.output))),
			"Read the log for the cause, correct it and run again.",
		}
	case len(h.unmatched) > 0:
		return r.matchedNoHost(h.unmatched[0])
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
	switch empty := listedPlay.FindStringSubmatch(e.output); {
	case e.exit.Killed, e.exit.Interrupted && !e.exit.OK():
		stopped := r.stopped(e)
		stopped.next = "No task ran. Run again."
		return r.report(stopped)
	case !e.exit.OK():
		return r.report(r.doesNotParse(e))
	case empty != nil && (empty[1] == "1" || !r.AddsHosts):
		return r.report(r.matchedNoHost(empty[2]))
	}
	return Report{}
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
	case t.Status == StatusFailed:
		return failure{
			TaskFailed,
			fmt.Sprintf("The task %q of %s failed on %s: %s.", r.brief(t.Task), r.Playbook, t.Host, cause),
			"Correct the task or the host, and run again.",
		}
	case !strings.Contains(t.Message, hostKeyFailure):
		return failure{
			Unreachable,
			fmt.Sprintf("Host %s is unreachable for %s: %s.", t.Host, r.Playbook, cause),
			"Check the host's address, port, user and key, and that the worker may reach it.",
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
		"Confirm the key, then declare it for the host or add it to the worker's known_hosts.",
	}
}

func (r Run) doesNotParse(e ending) failure {
	return failure{
		DoesNotParse,
		fmt.Sprintf("The playbook %s does not parse: %s.", r.Playbook, r.brief(lastError(e.output))),
		"Correct it; `ansible-playbook --syntax-check` shows more.",
	}
}

func (r Run) matchedNoHost(play string) failure {
	next := fmt.Sprintf("Set the play's hosts to all, %s, localhost or the name of one of the Target's hosts.", r.Group)
	if len(r.Hosts) == 0 {
		next = "The Target has no host: give it one, or set the play's hosts to localhost."
	}
	return failure{MatchedNoHost, fmt.Sprintf("The play %q of %s matches no host.", r.brief(play), r.Playbook), next}
}

func (r Run) report(f failure) Report {
	return Report{Failure: f.kind, Message: r.secrets().String(f.message), Next: r.secrets().String(f.next)}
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
