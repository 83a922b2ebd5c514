package runs

import (
	"context"
	"time"

	"go.temporal.io/api/enums/v1"

	"pinion/internal/job"
)

// silence outlasts one long poll, which takes a minute. Temporal goes on listing a dead worker for five.
const silence = 90 * time.Second

// CheckNamespace fails if the namespace is missing, or closed to this client.
func (c *Client) CheckNamespace(ctx context.Context) (namespace string, err error) {
	_, err = c.pollers(ctx, job.MainQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	return c.namespace, err
}

// Polling counts the workers that are asking a queue for work now.
func (c *Client) Polling(ctx context.Context, queue job.Queue) (n int, err error) {
	described, err := c.DescribeTaskQueue(ctx, string(queue), kindOf(queue))
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < silence {
			n++
		}
	}
	return n, err
}

// Workers counts the workers that have lately asked a queue for work.
func (c *Client) Workers(ctx context.Context, queue job.Queue) int {
	n, _ := c.pollers(ctx, queue, kindOf(queue)) // It is only a guide to how much to start at once.
	return n
}

// kindOf is the kind of task by which a queue's workers are counted. One that is full asks for no activity, but
// still for workflow tasks.
func kindOf(queue job.Queue) enums.TaskQueueType {
	if queue == job.MainQueue {
		return enums.TASK_QUEUE_TYPE_WORKFLOW
	}
	return enums.TASK_QUEUE_TYPE_ACTIVITY
}

func (c *Client) pollers(ctx context.Context, queue job.Queue, kind enums.TaskQueueType) (int, error) {
	described, err := c.DescribeTaskQueue(ctx, string(queue), kind)
	return len(described.GetPollers()), err
}
