// Package query answers questions about Targets, runs and resources. It changes nothing.
package query

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"weak"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/source"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/target"
)

// pageSize stays under Temporal's limit on a payload, after encoding.
const pageSize = 1 << 20

// Reader answers questions from the ledger.
type Reader struct {
	Ledger   *ledger.Ledger
	Projects source.Projects
	// Running reports whether a workflow with this ID is open.
	Running func(ctx context.Context, workflowID string) (bool, error)
	// Long may be nil.
	Long *LongAnswer
}

// LongAnswer keeps the latest answer of several pages while they are fetched, so that it is put together once.
type LongAnswer struct{ atomic.Pointer[answered] }

type answered struct {
	question digest.Digest
	whole    job.Page
}

// answerLife is how long a starter has for fetching the pages.
const answerLife = time.Minute

// Read returns one page of an answer. The answer is null if the ledger holds no such thing.
func (r Reader) Read(ctx context.Context, q job.Question) (job.Page, error) {
	long, from := cmp.Or(r.Long, &LongAnswer{}), max(q.Offset, 0)
	q.Offset = 0
	a := long.Load()
	if a == nil || from == 0 || a.question != digest.Of(q) {
		data, err := r.answer(ctx, q)
		if err != nil {
			return job.Page{}, err
		}
		if a = (&answered{digest.Of(q), job.Page{Data: data, Size: len(data), Sum: digest.Of(data)}}); len(data) > pageSize {
			long.Store(a)
			kept := weak.Make(a)
			time.AfterFunc(answerLife, func() { long.CompareAndSwap(kept.Value(), nil) })
		}
	}
	page := a.whole
	page.Data = page.Data[min(from, page.Size):min(from+pageSize, page.Size)]
	return page, nil
}

func (r Reader) answer(ctx context.Context, q job.Question) ([]byte, error) {
	environments := []target.Environment{q.Environment}
	if q.Environment == "" {
		var err error
		if environments, err = r.Ledger.Environments(ctx, q.Project); err != nil {
			return nil, err
		}
	}
	switch q.Topic {
	case job.StatusTopic:
		return marshal(r.status(ctx, q.Scope, environments))
	case job.PipelineTopic:
		return marshal(r.pipeline(ctx, q.Scope))
	case job.RunTopic:
		return marshal(r.run(ctx, q, environments))
	case job.ResourcesTopic:
		return marshal(r.Resources(ctx, q.Filter))
	case job.DetailTopic:
		return marshal(first(ctx, r.Ledger, q, environments, detail))
	case job.PlanTopic:
		return marshal(first(ctx, r.Ledger, q, environments, planJSON))
	case job.WritingTopic:
		return marshal(first(ctx, r.Ledger, q, environments, writings))
	case job.LogTopic:
		return marshal(r.logs(ctx, q, environments))
	case job.HistoryTopic:
		return marshal(r.history(ctx, q, environments))
	}
	return nil, fmt.Errorf("this worker does not know the topic %q: use a starter of the same release", q.Topic)
}

func marshal[T any](value T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// first asks each environment, and refuses an answer that more than one could give.
func first[T any](ctx context.Context, l *ledger.Ledger, q job.Question, environments []target.Environment,
	ask func(*ledger.Tx, job.Question) (*T, error),
) (answer *T, err error) {
	for _, q.Environment = range environments {
		err := l.View(ctx, q.Scope, func(tx *ledger.Tx) error {
			found, err := ask(tx, q)
			if found != nil && answer != nil {
				return errors.New("more than one environment has such a result: give --env")
			}
			answer = cmp.Or(answer, found)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return answer, nil
}
