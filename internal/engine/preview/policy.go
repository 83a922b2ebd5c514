package preview

import (
	"context"
	"sync"

	"pinion/internal/engine/steps"
	"pinion/internal/engine/workdir"
	"pinion/internal/rules/change"
	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
)

// policies are those at main's head. An attempt goes by the head that the ledger has recorded for it.
func policies(ctx context.Context, w *workdir.Workdir) (policy.Judge, problem.List, error) {
	main := w.Run.Main
	if open := w.Record().Open; !w.Run.Operation.OnlyReads() && open.Admission != nil {
		main = open.Admission.Main
	}
	return w.Project.Policies(ctx, main)
}

func judge(ctx context.Context, w *workdir.Workdir, p *steps.Preview, ask policy.Judge, faults problem.List) policy.Answer {
	if ask == nil {
		return policy.Answer{Faults: faults}
	}
	plan := p.Unmasked
	if plan == nil {
		plan = []byte(policy.NoPlan)
	}
	// A policy can quote any part of the plan, and not all of those have been searched for secrets yet.
	search := sync.OnceFunc(func() {
		if p.JSON == nil {
			_, _ = change.Redact(plan, w.Secrets) // It has been parsed before.
		}
	})
	return ask(ctx, plan, w.Subject(p.Findings), func(text string) string { search(); return w.Secrets.String(text) })
}
