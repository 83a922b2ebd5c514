package pulls

import (
	"context"
	"fmt"

	"pinion/internal/rules/forge"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
)

// keptAnswers is how many commands without effect the comment explains.
const keptAnswers = 3

// command is a new comment that speaks to Pinion.
type command struct {
	gate.Vouched
	// ignored says why it has had no effect, or is "".
	ignored string
}

// runCommands carries out the new commands, and reports whether one has asked for another Plan. Someone who may not push gets
// no answer, so that a stranger cannot make Pinion write.
func (p pullLook) runCommands(ctx context.Context) (planAgain bool, _ error) {
	commands, err := p.newCommands(ctx)
	if err != nil {
		return false, err
	}
	// Rejections go first: an approval that has been taken back by the time it is read must start no write.
	for _, verb := range []forge.Verb{forge.Reject, forge.Approve} {
		for i, c := range commands {
			if c.Verb != verb {
				continue
			}
			if commands[i].ignored, err = p.decide(ctx, c.Vouched); err != nil {
				return false, err
			}
		}
	}
	n := &p.notes.now
	for _, c := range commands {
		switch n.Heard = c.Comment.ID; {
		case !c.MayWrite:
		case c.ignored == "":
			n.Answers, planAgain = nil, planAgain || c.Verb == forge.PlanAgain
		default:
			n.Answers = append(n.Answers[max(len(n.Answers)-keptAnswers+1, 0):], fmt.Sprintf("The command of %s had no effect. %s", c.Comment.Author, c.ignored))
		}
	}
	return planAgain, nil
}

// newCommands come oldest first.
func (p pullLook) newCommands(ctx context.Context) (commands []command, err error) {
	writers := map[forge.Login]bool{}
	for _, comment := range p.comments {
		asked, refused := comment.Command()
		if comment.ID <= p.notes.now.Heard || asked == (forge.Command{}) && refused == nil {
			continue
		}
		if _, known := writers[comment.Author]; !known {
			if writers[comment.Author], err = p.forge.MayWrite(ctx, comment.Author); err != nil {
				return nil, err
			}
		}
		c := command{Vouched: gate.Vouched{Command: asked, Pull: p.pull, Comment: comment, MayWrite: writers[comment.Author]}}
		if refused != nil {
			c.ignored = problem.Sentence(refused)
		} else if c.Verb == forge.PlanAgain && p.pull.State == forge.Merged {
			c.ignored = "A merged pull request is not planned again. To apply main again, run starter apply."
		}
		commands = append(commands, c)
	}
	return commands, nil
}

// decide enters a decision in the ledger, and has the slot read it there. It returns why the command does not count, or "".
func (p pullLook) decide(ctx context.Context, v gate.Vouched) (ignored string, _ error) {
	environments, err := p.Reader.Ledger.Environments(ctx, p.watch.Project)
	if err != nil {
		return "", err
	}
	for _, env := range environments {
		id := p.scope(env).ID(v.Target)
		switch by, ignored, err := p.Attempts.DecideVouched(ctx, id, v); {
		case ignored != "" || err != nil:
			return ignored, err
		case by != "":
			// A slot that has ended needs no signal, and must not hold up the commands after this one.
			if running, err := p.Scheduler.Running(ctx, id.Slot()); !running {
				return "", err
			}
			return "", p.Scheduler.Decide(ctx, id, job.ApproveSignal, job.Decision{Digest: v.Digest, By: by})
		}
	}
	return fmt.Sprintf("No Target named %s is waiting with that digest.", problem.Clip(string(v.Target), 100)), nil
}
