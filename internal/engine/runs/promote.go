package runs

import (
	"context"
	"slices"

	"pinion/internal/engine/query"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// PinPromotion fixes a promotion's commit and its stages, and enters them in the ledger. It enters a refusal too.
func (r *Runs) PinPromotion(ctx context.Context, start job.Start) (job.Run, error) {
	p := job.Promotion{
		Run: job.Run{Operation: result.Promote, Scope: target.Scope{Project: start.Project}, ID: start.Run, Execution: start.Execution, Limits: r.Limits},
		To:  start.To, Details: r.Scheduler.Link(start.Run, string(start.Run), ""),
	}
	var err error
	if p.Refusal, p.Problems, err = refusalOf(r.stage(ctx, start, &p)); err != nil {
		return p.Run, err
	}
	if p.By, err = r.Scheduler.Starter(ctx, start.Run); err != nil {
		return p.Run, err
	}
	return r.Attempts.StartPromotion(ctx, p, start.Work(result.Promote, p.Run.Revision))
}

func (r *Runs) stage(ctx context.Context, start job.Start, p *job.Promotion) error {
	if start.Environment != "" || len(start.Targets) > 0 || start.All {
		return result.Failed.For(result.WrongCall, "A promotion carries a whole commit, so it takes no environment, targets or all.").
			Then(`Give its last environment in the input field "to", or leave that field out to promote through all of them.`).Err()
	}
	project, err := r.Projects.Get(start.Project)
	if err == nil {
		err = project.OnMain(ctx, start, &p.Run)
	}
	if err != nil {
		return err
	}
	settings, environments, err := project.Environments(ctx, p.Run.Revision)
	switch {
	case err != nil:
		return err
	case len(environments) == 0:
		return result.Failed.For(result.InvalidFile, "No environment has a matrix.").Then("Commit %s.", settings.Matrix).Err()
	case p.To != "" && !slices.Contains(environments, p.To):
		return result.Failed.For(result.WrongCall, "There is no environment %q.", problem.Clip(string(p.To), 120)).Then("%s", problem.Choose(string(p.To), environments)).Err()
	case p.To != "":
		environments = append(settings.Promotion.Earlier(p.To), p.To)
	}
	for _, env := range settings.Promotion.Sorted(environments) {
		p.Stages = append(p.Stages, job.PromotionStage{
			Environment: env, After: settings.Promotion[env].After, Verdict: result.Pending.Because("It has not begun."),
		})
	}
	if p.To != "" {
		return nil
	}
	abandoned, err := query.Reader{Ledger: r.Ledger}.Abandoned(ctx, settings, environments)
	for _, left := range abandoned {
		p.Stages = append(p.Stages, job.PromotionStage{Environment: left.Environment, Verdict: left.Verdict})
	}
	return err
}
