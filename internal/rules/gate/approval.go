package gate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinion/internal/rules/approval"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

// Loosening is the reason for an approval of a commit that weakens the Target's guard, even if it changes nothing else.
// A Target that declared no rule has none to weaken.
func (c Case) Loosening(now, former approval.Guard) (reasons []string) {
	if how := now.Loosens(former); how != "" && former.Declared() && !c.Unlocks() {
		return []string{"it loosens its approval, " + how + ", which must be approved under the rule of its last successful Apply"}
	}
	return nil
}

// Await says who can approve a plan, or why nobody can.
func Await(admitted record.Admission, trust approval.Trust, awaited result.Awaited) (result.Awaited, result.Verdict) {
	guard, because := admitted.InForce.Without(admitted.Authors), strings.Join(awaited.Because, "; ")
	switch awaited.Count = 1; {
	case admitted.InForce.TakesName(trust):
		return awaited, result.Verdict{}
	case len(admitted.InForce.Eligible) == 0:
		return awaited, result.Blocked.For(result.NoApprovers, "It needs an approval, and pinion.yaml on main lists no approvers: %s.", because).
			Then("Add this to pinion.yaml, merge it, and run again. To let anyone who can reach Temporal approve without a signature, write approvers: anyone instead.\n" +
				"  approvers:\n    - {name: YOUR-NAME, ssh_key: \"the line in ~/.ssh/id_ed25519.pub\"}")
	case guard.ExcludeAuthors && admitted.AuthorsUnknown != "":
		return awaited, result.Blocked.For(result.NoApprovers, "It needs an approval by others than its authors, who cannot be listed. %s", admitted.AuthorsUnknown).
			Then("Give the worker a repository with its whole history, and run again.")
	case len(guard.Eligible) < guard.Needed():
		return awaited, result.Blocked.For(result.NoApprovers, "It needs %s who wrote none of the change, and there are only %d. Its authors are %s.",
			problem.Count(guard.Needed(), "approver"), len(guard.Eligible), problem.Some(admitted.Authors, 10)).
			Then("Someone who has the team's ledger and credentials can approve it in a terminal, with --local. Then add approvers.")
	}
	awaited.Approvers, awaited.Count = guard.Eligible, guard.Needed()
	return awaited, result.Verdict{}
}

// Decide checks an answer to the approval that an attempt awaits. An error says why it does not count.
func Decide(open *record.Attempt, answer job.Answer, trust approval.Trust, now time.Time) (result.Approval, error) {
	guard := open.Admission.InForce
	guard.Eligible = open.Awaiting.Approvers
	guard.Anyone = len(guard.Eligible) == 0 && open.Admission.InForce.TakesName(trust)
	statement := approval.Statement{Approves: answer.Approved, Target: answer.ID(), Digest: open.Awaiting.Digest}
	name, proven, err := guard.Identify(statement, approval.Claim{By: answer.By, Signature: answer.Signature}, approval.TrustNobody)
	if err != nil {
		return result.Approval{}, err
	}
	d := result.Approval{By: name, Approved: answer.Approved, At: now, Proven: proven}
	if proven {
		d.Signature = answer.Signature
	}
	return counted(open, d)
}

// counted completes a decision, unless it would count someone twice.
func counted(open *record.Attempt, d result.Approval) (result.Approval, error) {
	d.Digest, d.Because = open.Awaiting.Digest, open.Awaiting.Because
	earlier := open.Approvers(d.Digest)
	if d.Approved && slices.Contains(earlier, d.By) {
		return d, fmt.Errorf("%s has approved this plan already", d.By)
	}
	d.Partial = d.Approved && len(earlier)+1 < open.Awaiting.Count
	return d, nil
}

// Vouched is a decision that a worker has read from the forge itself.
type Vouched struct {
	forge.Command
	Pull     forge.Pull
	Comment  forge.Comment
	MayWrite bool
	// Merges are the pull requests that came with the attempt's commit.
	Merges []forge.Merge
}

func (v Vouched) byAuthor() bool {
	return v.Pull.State == forge.Merged && v.Comment.Author == v.Pull.Author ||
		slices.ContainsFunc(v.Merges, func(m forge.Merge) bool { return m.Author == v.Comment.Author })
}

// DecideVouched is Decide for a comment. Where a bare name would do, the login has to be of someone who may push.
func DecideVouched(open *record.Attempt, v Vouched, now time.Time) (result.Approval, error) {
	login, approvers := string(v.Comment.Author), open.Awaiting.Approvers
	d := result.Approval{By: login, Approved: v.Verb == forge.Approve, At: now, Proven: true, Comment: fmt.Sprintf("%s, comment %d by %s", v.Pull.URL, v.Comment.ID, login)}
	switch i := slices.IndexFunc(approvers, func(person approval.Approver) bool { return login != "" && strings.EqualFold(person.Login, login) }); {
	case d.Approved && open.Admission.InForce.ExcludeAuthors && v.byAuthor():
		return d, errors.New("its rule lets no author of the change approve")
	case i >= 0:
		d.By = approvers[i].Name
	case !v.MayWrite || d.Approved && len(approvers) > 0:
		return d, fmt.Errorf("nobody who can approve this plan has that login in pinion.yaml. %s", open.Awaiting.Who())
	}
	return counted(open, d)
}
