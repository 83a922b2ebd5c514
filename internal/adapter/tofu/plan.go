package tofu

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/parse/plantext"
	"pinion/internal/rules/change"
)

func (r *Root) savedPlan() string { return filepath.Join(r.Scratch, "saved.tfplan") }

// maxPrinted bounds the text of a plan, far above that of 10,000 objects.
const maxPrinted = 64 << 20

// hasChanges is the exit status of a plan that has succeeded, and is not empty.
const hasChanges = 2

// Request says what to plan.
type Request struct {
	Destroy bool
	// Replace are objects to replace even if nothing else asks for that.
	Replace []change.Address
	// JSONIfChanged saves the reading of every provider's schema, where nothing would be learnt from a plan with no
	// change and no warning. Such a plan comes back with no JSON, and as one with no entries.
	JSONIfChanged bool
}

// Planned is a saved plan, with its sensitive values in clear.
type Planned struct {
	*tfjson.Plan
	JSON []byte
	// Text is what the tool printed for people. It is "" if nothing changes.
	Text string
}

// Plan saves a plan, and returns it.
//
// It takes no lock, so a killed plan leaves none behind. Apply takes the lock, and refuses the plan if the state
// has changed since.
func (r *Root) Plan(ctx context.Context, request Request) (Planned, error) {
	args, err := r.varOptions()
	if err != nil {
		return Planned{}, err
	}
	args = append(args, "-input=false", "-detailed-exitcode", "-lock=false", "-out="+r.savedPlan())
	if request.Destroy {
		args = append(args, "-destroy")
	}
	for _, address := range request.Replace {
		args = append(args, "-replace="+string(address))
	}
	output, complaints := &capped{limit: maxPrinted}, &capped{limit: maxPrinted}
	err = r.run(ctx, command{name: "plan", args: args, startsPrograms: r.Scan.PlansWithPrograms, output: output, complaints: complaints})
	text := output.lines()
	// The exit status alone will not do: the wrappers of setup-terraform and setup-opentofu turn a 2 into a 0.
	empty := err == nil && strings.Contains(text, "\nNo changes. ")
	if endedWith(err, hasChanges) {
		err = nil
	}
	// Without a plan's JSON, not all of its secrets are known. So the log gets none of a failed plan's changes, and
	// none of the IDs of a plan whose JSON is not read.
	printed, log := plantext.Split(text), r.events()
	if request.JSONIfChanged && empty && printed.Plan+printed.Diagnostics+complaints.lines() == "" && !output.full() {
		fmt.Fprintln(r.Log, "No changes.")
		return Planned{Plan: &tfjson.Plan{FormatVersion: "1.0"}}, nil
	}
	fmt.Fprint(r.Log, printed.Progress)
	log.ReadText(printed.Diagnostics + "\n" + complaints.lines())
	if r.Warnings = log.Warnings; err != nil {
		if len(log.Errors) == 0 {
			fmt.Fprint(r.Log, complaints.lines())
		}
		return Planned{}, r.failed("plan", explained(log, err))
	}
	if output.full() {
		printed.Plan += fmt.Sprintf("\n\nThe rest is left out: the plan has more than %d MiB of text.", maxPrinted>>20)
	}
	planned := Planned{Text: printed.Plan}
	if planned.JSON, err = r.show(ctx); err == nil {
		planned.Plan, err = change.Parse(planned.JSON)
	}
	return planned, err
}

func (r *Root) show(ctx context.Context) ([]byte, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	shown := &limited{capped{limit: change.MaxPlanSize + 1}, stop}
	err := r.run(ctx, command{name: "show", args: []string{"-json", r.savedPlan()}, variables: true, output: shown})
	if shown.full() {
		return nil, fmt.Errorf("the plan of %s cannot be read: %w", r.Dir, change.ErrPlanTooLarge)
	} else if err != nil {
		return nil, r.failed("show", err)
	}
	return shown.kept.Bytes(), nil
}

// limited stops a command that has printed too much.
type limited struct {
	capped
	stop func()
}

func (l *limited) Write(p []byte) (int, error) {
	n, err := l.capped.Write(p)
	if l.full() {
		l.stop()
	}
	return n, err
}
