package client

import (
	"context"
	"fmt"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"pinion/internal/rules/job"
)

// EndForeign terminates the open workflows that were begun by a worker whose identity fails the test, since their
// histories cannot be replayed. It returns their IDs.
func (c *Client) EndForeign(ctx context.Context, own func(identity string) bool) (ended []string, _ error) {
	var open []*common.WorkflowExecution
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("TaskQueue = '%s' AND ExecutionStatus = 'Running'", job.MainQueue)}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := c.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, info := range page.GetExecutions() {
			open = append(open, info.GetExecution())
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	for _, execution := range open {
		identity, err := c.firstWorker(ctx, execution)
		if err == nil && identity != "" && !own(identity) {
			err = c.TerminateWorkflow(ctx, execution.GetWorkflowId(), execution.GetRunId(), "Another version of Pinion started this workflow. The next Apply continues its work.")
			ended = append(ended, execution.GetWorkflowId())
		}
		if err != nil && !notFound(err) {
			return ended, err
		}
	}
	return ended, nil
}

// firstWorker is the identity that took a workflow's first decisions, or "" if none has yet.
func (c *Client) firstWorker(ctx context.Context, execution *common.WorkflowExecution) (string, error) {
	request := &workflowservice.GetWorkflowExecutionHistoryRequest{Namespace: c.namespace, Execution: execution, MaximumPageSize: 8}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := c.WorkflowService().GetWorkflowExecutionHistory(ctx, request)
		if err != nil {
			return "", err
		}
		for _, event := range page.GetHistory().GetEvents() {
			if completed := event.GetWorkflowTaskCompletedEventAttributes(); completed != nil {
				return completed.GetIdentity(), nil
			}
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	return "", nil
}
