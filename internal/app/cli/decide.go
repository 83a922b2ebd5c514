package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"pinion/internal/adapter/git"
	"pinion/internal/app/client"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// decision is one call of approve or reject.
type decision struct {
	*starter
	signal, digest, by, key string
	print                   bool
}

func (s *starter) decision(signal, short string) *cobra.Command {
	d := &decision{starter: s, signal: signal}
	cmd := &cobra.Command{Use: signal + " TARGET", Short: short, Args: cobra.MaximumNArgs(1), ValidArgsFunction: s.completeTargets, RunE: action(d.run)}
	cmd.Flags().StringVar(&d.digest, "digest", "", "the digest of the plan; without it, a terminal shows the plan and asks")
	cmd.Flags().StringVar(&d.key, "key", "", "the `file` of the SSH key to sign with (default: an approver's key in the SSH agent)")
	cmd.Flags().StringVar(&d.by, "by", "", "the name to record if the decision is not signed (default: user@host)")
	cmd.Flags().BoolVar(&d.print, "print", false, "print the signal's JSON for the temporal command, and send nothing")
	return s.reach(cmd, false)
}

func (d *decision) run(ctx context.Context, args []string) error {
	name, err := d.oneTarget(args)
	if err != nil || name == "" {
		return cmp.Or(err, wrongCallf("name the Target that is waiting"))
	}
	project, err := d.projectName()
	if err != nil {
		return err
	}
	id := target.Scope{Project: project, Environment: cmp.Or(target.Environment(d.env), target.DefaultEnvironment)}.ID(name)
	if d.print && d.digest != "" {
		return d.conclude(ctx, nil, id, job.SlotStatus{Digest: digest.Digest(d.digest)})
	}
	conn, err := client.Connect(ctx, d.temporal)
	if err != nil {
		return err
	}
	defer conn.Close()
	status, err := d.awaited(ctx, conn, id)
	if err != nil {
		return err
	}
	return d.conclude(ctx, conn, id, status)
}

// awaited is the slot's status, with the digest that is to be decided on. It has nothing else if no worker answered.
func (d *decision) awaited(ctx context.Context, conn *client.Client, id target.ID) (job.SlotStatus, error) {
	status, err := conn.SlotStatus(ctx, id)
	switch {
	case errors.Is(err, client.ErrNoAnswer) && d.digest != "":
		fmt.Fprintln(os.Stderr, "No worker answered, so the digest was not checked. The decision waits for a worker, and is accepted only if the digest is right.")
		return job.SlotStatus{Digest: digest.Digest(d.digest)}, nil
	case err != nil:
	case status.Awaiting == nil:
		err = fmt.Errorf("%s is not waiting for an approval: it is %s", id.Name, status.Outcome)
	case d.digest == "" && (!isTerminal(os.Stdin) || !isTerminal(os.Stderr)):
		d.page(os.Stderr).Awaited(id, withPlan(ctx, conn, id, status))
		err = wrongCallf("there is no terminal in which to confirm, so nothing was sent.\nTo %s the plan above: %s --digest %s",
			d.signal, result.Command(d.signal).On(id).Line(d.reaching()), status.Digest)
	case d.digest == "" && !d.confirm(ctx, id, withPlan(ctx, conn, id, status), strings.ToUpper(d.signal[:1])+d.signal[1:]):
		err = errors.New("nothing was sent")
	case d.digest != "" && digest.Digest(d.digest) != status.Digest:
		err = fmt.Errorf("%s is waiting for the approval of a plan with another digest, so nothing was sent: starter status shows that plan's digest", id.Name)
	}
	return status, err
}

// conclude signs the decision, and prints or sends it.
func (d *decision) conclude(ctx context.Context, conn *client.Client, id target.ID, status job.SlotStatus) error {
	approvers := d.listed()
	if status.Awaiting != nil {
		approvers = status.Awaiting.Approvers
	}
	decided := job.Decision{Digest: status.Digest, By: strings.TrimSpace(d.by)}
	signer, err := findSigner(d.key, approvers)
	switch {
	case errors.Is(err, errNoKey) && (d.signal == job.RejectSignal || len(approvers) == 0):
	case err != nil:
		return err
	default:
		if decided.Signature, err = (approval.Statement{Approves: d.signal == job.ApproveSignal, Target: id, Digest: status.Digest}).Sign(signer); err != nil {
			return fmt.Errorf("the key did not sign: %w", err)
		}
		decided.By = cmp.Or(decided.By, ownerOf(signer, approvers))
	}
	if decided.By = cmp.Or(decided.By, client.Whoami()); d.print {
		return printJSON(decided)
	}
	if err := conn.Decide(ctx, id, d.signal, decided); err != nil {
		return fmt.Errorf("the decision was not sent: %w", err)
	}
	if status.Awaiting != nil {
		var ignored string
		if status, ignored = conn.Receipt(ctx, id, decided); ignored != "" {
			return fmt.Errorf("the decision was not accepted. %s", ignored)
		}
	}
	if d.json {
		return printJSON(decided)
	}
	fmt.Fprintln(page(os.Stdout), d.sent(id, decided.By, status.Awaiting))
	return nil
}

// sent says what follows a decision. Still is nil unless the Target is known to need further approvals.
func (d *decision) sent(id target.ID, by string, still *result.Awaited) string {
	if d.signal == job.RejectSignal {
		return fmt.Sprintf("Sent your rejection of %s, as %s. A rejected plan is not applied, and its Target is Blocked.", id.Name, by)
	}
	text := fmt.Sprintf("Sent your approval of %s, as %s.", id.Name, by)
	if still != nil {
		return text + "\n" + still.Who()
	}
	return text + " An approved Target is planned again, and goes ahead if the plan is the same.\nTo follow it: " +
		result.Command("logs").On(id).Line(d.reaching()) + " --follow"
}

// listed are the approvers of the working tree, for choosing a key where no worker can be asked.
func (d *decision) listed() []approval.Approver {
	top, err := d.top()
	if err != nil {
		return nil
	}
	settings, _ := registry.ReadSettings(git.WorkingTree(top)) // The worker has the last word.
	return settings.Approvers.List
}

// withPlan gives a waiting slot's status the ledger's copy of just the plan that it waits with, if that can be had.
func withPlan(ctx context.Context, conn *client.Client, id target.ID, s job.SlotStatus) job.SlotStatus {
	d, _ := client.Ask[*job.Detail](ctx, conn.Read, job.Question{Topic: job.DetailTopic, Scope: id.Scope, RunKey: result.RunKey{Run: s.Run}, Target: id.Name})
	if d != nil && d.Awaiting != nil && d.Awaiting.Digest == s.Digest {
		s.Target = d.Target
	}
	return s
}

var answers = bufio.NewReader(os.Stdin)

// confirm shows a plan, and asks at the terminal. Anything but yes is no.
func (s *starter) confirm(ctx context.Context, id target.ID, status job.SlotStatus, verb string) bool {
	s.page(os.Stderr).Awaited(id, status)
	fmt.Fprintf(os.Stderr, "%s this plan? [yes/no] ", verb)
	answer := make(chan string, 1)
	go func() {
		line, _ := answers.ReadString('\n') // The end of input is a no.
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false
	case line := <-answer:
		return line == "yes" || line == "y"
	}
}
