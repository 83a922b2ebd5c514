package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"
)

const (
	// longestHold ends a provider whose test has forgotten it.
	longestHold  = 2 * time.Minute
	pollInterval = 10 * time.Millisecond
)

// perform runs effect between the faults that the cloud has been given for it.
func (c cloud) perform(ctx context.Context, op operation, name string, effect func() error) error {
	if err := c.fault(ctx, fmt.Sprintf("before-%s-%s", op, name)); err != nil {
		return err
	}
	if err := effect(); err != nil {
		return err
	}
	return c.fault(ctx, fmt.Sprintf("after-%s-%s", op, name))
}

func (c cloud) fault(ctx context.Context, point string) error {
	if c.has("hold-" + point) {
		if err := c.hold(ctx, point); err != nil {
			return err
		}
	}
	if c.has("fail-" + point) {
		return fmt.Errorf("injected failure: remove fail-%s to let the call succeed", point)
	}
	return nil
}

func (c cloud) has(name string) bool {
	_, err := os.Stat(c.file(name))
	return err == nil
}

func (c cloud) hold(ctx context.Context, point string) error {
	if err := c.publish(c.file("reached-"+point), fmt.Appendf(nil, "%d %d", os.Getppid(), os.Getpid())); err != nil {
		return err
	}
	for deadline := time.Now().Add(longestHold); time.Now().Before(deadline); time.Sleep(pollInterval) {
		content, err := os.ReadFile(c.file("hold-" + point))
		if os.IsNotExist(err) {
			return nil
		}
		if ctx.Err() != nil && !bytes.Contains(content, []byte("stubborn")) {
			return fmt.Errorf("cancelled while waiting at hold-%s", point)
		}
	}
	return fmt.Errorf("hold-%s was not removed within %s", point, longestHold)
}
