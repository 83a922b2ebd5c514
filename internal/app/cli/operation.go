package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"pinion/internal/app/render"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// operation is one call of plan, apply, promote, drift, deploy, destroy or unlock.
type operation struct {
	*starter
	kind        result.Operation
	ref, to     string
	all, detach bool
	untrusted   bool
	wait        time.Duration
	// checkout is zero unless --repo is one.
	checkout checkout
}

func (s *starter) operation(kind result.Operation, short string) *cobra.Command {
	o := &operation{starter: s, kind: kind}
	cmd := &cobra.Command{
		Use: strings.ToLower(string(kind)), Short: short, Args: cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error { return o.perform(ctx) }),
	}
	byDefault := "main's head"
	if kind == result.Plan {
		byDefault = "the commit that is checked out"
		cmd.Flags().BoolVar(&o.untrusted, "untrusted", false, "only validate, here, with no server, credentials or state")
	}
	if !kind.OnlyReads() {
		o.addWaitFlag(cmd)
	}
	cmd.Flags().StringVar(&o.ref, "ref", "", "the branch, tag or commit (default: "+byDefault+")")
	cmd.Flags().BoolVar(&o.all, "all", false, "select every Target, even those that are up to date")
	cmd.Flags().BoolVar(&o.detach, "detach", false, "print the run's ID, and do not wait")
	return s.reach(cmd, true)
}

func (s *starter) unlock() *cobra.Command {
	o := &operation{starter: s, kind: result.Unlock}
	cmd := &cobra.Command{
		Use: "unlock TARGET", Short: "Show the lock on a Target's state, and free it after an approval", Args: cobra.MaximumNArgs(1), ValidArgsFunction: s.completeTargets,
		RunE: action(func(ctx context.Context, args []string) error {
			name, err := s.oneTarget(args)
			if err != nil || name == "" {
				return cmp.Or(err, wrongCallf("name the Target whose state is locked"))
			}
			s.targets = []string{string(name)}
			return o.perform(ctx)
		}),
	}
	o.addWaitFlag(cmd)
	cmd.Flags().BoolVar(&o.detach, "detach", false, "print the run's ID, and do not wait")
	return s.reach(cmd, true)
}

func (o *operation) perform(ctx context.Context) error {
	run, err := o.run(ctx)
	if err == nil {
		defer o.warnOfUnmerged(ctx, run)
	}
	return o.report(run, err)
}

func (o *operation) run(ctx context.Context) (run result.Run, err error) {
	if err := o.checkWait(); err != nil {
		return run, err
	}
	request := job.Request{Project: target.Project(o.project), Environment: target.Environment(o.env), Ref: o.ref, All: o.all, To: target.Environment(o.to)}
	for _, name := range o.targets {
		if name == "" {
			return run, wrongCallf("--target needs a Target's name")
		}
		request.Targets = append(request.Targets, target.Name(name))
	}
	var looking sync.WaitGroup
	defer looking.Wait()
	f := o.newFollower()
	if o.checkout = f.inspectCheckout(ctx, &looking); o.kind == result.Plan && o.ref == "" {
		request.Ref = string(o.checkout.head)
	}
	if o.untrusted {
		return o.inspect(ctx, request)
	}
	if inActions() {
		forgetUnsetSecrets()
	}
	ctx, stop := f.heedSignals(ctx)
	defer stop()
	if o.local {
		var end func()
		if ctx, end, err = f.startLocal(ctx, &request); err != nil {
			return run, err
		}
		defer end()
	} else {
		if f.conn, request.Project, err = o.connect(ctx); err != nil {
			return run, err
		}
		defer f.conn.Close()
	}
	// A signal cancels the run once it has an ID. It must not cut off the call that gets one.
	id, err := f.conn.Start(context.WithoutCancel(ctx), o.kind, request, o.caller())
	run = result.Run{Scope: target.Scope{Project: request.Project, Environment: cmp.Or(request.Environment, target.DefaultEnvironment)}, RunKey: result.RunKey{Run: id}}
	if f.scope.Project = request.Project; o.kind == result.Promote {
		run.Environment = ""
	}
	if err != nil || o.detach {
		run.Verdict = result.Running.Because("It was started as %s.", id).ThenRun(result.Call{Command: result.StatusCommand}, "To see how it goes:")
		return run, err
	}
	followed, err := f.follow(ctx, id)
	if err != nil {
		return run, err
	}
	o.logTargets(ctx, f.conn, &followed)
	return followed, nil
}

// report prints the result. With --json there is a document even if the run could not be started.
func (o *operation) report(run result.Run, err error) error {
	if run.Operation = o.kind; run.Targets == nil {
		run.Targets = []result.Target{}
	}
	if err != nil {
		run.Verdict, run.WrongCall = o.kind.Says(result.Failed.Because("%s", problem.Sentence(err))), isWrongCall(err)
		if inActions() {
			o.tellGitHub(run)
		}
		if o.json {
			err = errors.Join(err, printJSON(run))
		}
		return err
	}
	if o.word(&run); o.kind == result.Plan && run.Outcome == result.Failed && run.Revision != "" && !run.WrongCall {
		run.Next = strings.TrimSpace(run.Next + "\nTo reproduce it: " + o.reproduction(run))
	}
	if inActions() {
		defer o.tellGitHub(run)
	}
	switch {
	case o.json:
		page(os.Stderr).Problems(run.Problems)
		page(os.Stderr).Verdict(run)
		err = printJSON(run)
	case o.detach:
		fmt.Println(run.Run)
	case o.kind.OnlyReads():
		o.page(os.Stdout).Run(run, render.Glance)
	default:
		o.page(os.Stdout).Run(run, render.Outline)
	}
	if status := exitOf(run); status != exitOK && !o.detach {
		return status
	}
	return err
}

// reproduction repeats a Plan. It names no Target that was not named, since one may need its upstream's plan.
func (o *operation) reproduction(run result.Run) string {
	call := "starter plan" + string(o.reaching()) + " --ref " + string(run.Revision)
	if o.env != "" {
		call += " --env " + o.env
	}
	for _, name := range o.targets {
		call += " --target " + name
	}
	if o.all {
		call += " --all"
	}
	if o.untrusted {
		call += " --untrusted"
	}
	return call
}
