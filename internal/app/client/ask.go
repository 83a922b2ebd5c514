package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/target"
)

// queryTimeout outlasts the server's wait for the worker that last ran a workflow, which may be dead.
const queryTimeout = 8 * time.Second

// payload is a query's argument or answer, as Temporal's SDK takes it.
type payload = any

// ErrNoAnswer means that no worker answered a query.
var ErrNoAnswer = errors.New("no worker answered on the task queue " + string(job.MainQueue) + ": start one with worker --repo URL, or use --local")

func (c *Client) query(ctx context.Context, workflowID, name string, answer payload, args ...payload) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	value, err := c.QueryWorkflow(ctx, workflowID, "", name, args...)
	var late *serviceerror.DeadlineExceeded
	var unpolled *serviceerror.FailedPrecondition
	switch {
	case err == nil:
		return value.Get(answer)
	case errors.Is(ctx.Err(), context.DeadlineExceeded), errors.As(err, &late), errors.As(err, &unpolled):
		return ErrNoAnswer
	}
	return err
}

// SlotStatus asks a Target's slot, open or not, how it stands.
func (c *Client) SlotStatus(ctx context.Context, id target.ID) (status job.SlotStatus, err error) {
	if err = c.query(ctx, id.Slot(), job.StatusQuery, &status); notFound(err) {
		err = fmt.Errorf("no run has started the workflow %s: check the Target's name and --env", id.Slot())
	}
	return status, err
}

// Decide sends a slot the signal approve or reject.
func (c *Client) Decide(ctx context.Context, id target.ID, signal string, d job.Decision) error {
	return c.SignalWorkflow(ctx, id.Slot(), "", signal, d)
}

// Receipt waits a few seconds for a slot to judge a signal. It returns how the slot then stands, and why the signal did
// not count, or "". Without a receipt the status is zero, and the signal may still count.
func (c *Client) Receipt(ctx context.Context, id target.ID, d job.Decision) (status job.SlotStatus, ignored string) {
	found, _ := eventually(ctx, func() (found bool, err error) {
		status, err = c.SlotStatus(ctx, id)
		for _, receipt := range status.Receipts {
			if receipt.Signal == digest.Of(d) {
				found, ignored = true, receipt.Ignored
			}
		}
		return found, err
	})
	if !found {
		return job.SlotStatus{}, ""
	}
	return status, ignored
}

// Read has a worker read from the ledger. The workflow that it asks has long ended, and only lends its query.
func (c *Client) Read(ctx context.Context, q job.Question) (page job.Page, err error) {
	const id = "ledger"
	if err = c.query(ctx, id, job.ReadQuery, &page, q); !notFound(err) {
		return page, err
	}
	_, err = c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: string(job.MainQueue), WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary: "Answers starter's questions from the ledger",
	}, job.LedgerWorkflow)
	if err != nil {
		return page, err
	}
	return page, c.query(ctx, id, job.ReadQuery, &page, q)
}

// Pages reads one page of the ledger's answer.
type Pages func(context.Context, job.Question) (job.Page, error)

// Ask gathers an answer's pages, and starts over if the answer changes meanwhile.
func Ask[T any](ctx context.Context, read Pages, q job.Question) (answer T, err error) {
	var whole job.Page
	for whole.Data == nil || len(whole.Data) < whole.Size {
		q.Offset = len(whole.Data)
		page, err := read(ctx, q)
		switch {
		case err != nil:
			return answer, err
		case q.Offset == 0:
			whole = page
		case page.Sum == whole.Sum:
			whole.Data = append(whole.Data, page.Data...)
		default:
			whole = job.Page{}
		}
	}
	return answer, json.Unmarshal(whole.Data, &answer)
}

// Wake has a workflow that waits for a delegated resource look again.
func (c *Client) Wake(ctx context.Context, workflowID string) error {
	if err := c.SignalWorkflow(ctx, workflowID, "", job.WakeSignal, nil); !notFound(err) {
		return err
	}
	return nil
}
