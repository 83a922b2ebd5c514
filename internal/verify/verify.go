// Package verify runs the checks of a Target's verify block.
package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"pinion/internal/endpoint"
	"pinion/internal/process"
	"pinion/internal/target"
)

const (
	// maxAnswer is how much of a reply or a command's output is searched.
	maxAnswer    = 4 << 20
	maxRedirects = 10
	grace        = 2 * time.Second
)

// Place is where checks run. Nothing that goes to Log, or into an error, is masked.
type Place struct {
	// Dir is the top of a checkout.
	Dir string
	Env process.Env
	Log io.Writer
}

// Run tries a check until it passes or its retries are used up. The error is that of the last try.
func (p Place) Run(ctx context.Context, c target.Check) error {
	for try := 1; ; try++ {
		err := p.try(ctx, c)
		if err == nil {
			fmt.Fprintf(p.Log, "%s: passed\n", Describe(c))
			return nil
		}
		fmt.Fprintf(p.Log, "%s: try %d of %d: %v\n", Describe(c), try, c.Retries+1, err)
		if try > c.Retries {
			return err
		}
		if err := endpoint.Sleep(ctx, c.Interval); err != nil {
			return err
		}
	}
}

// Describe names a check.
func Describe(c target.Check) string {
	if address, err := url.Parse(c.HTTP); err == nil && c.HTTP != "" {
		return "GET " + address.Redacted()
	}
	return c.HTTP + strings.Join(c.Command, " ")
}

func (p Place) try(ctx context.Context, c target.Check) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	ask := p.command
	if c.HTTP != "" {
		ask = get
	}
	answer, err := ask(ctx, c)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("it gave no answer within %s", c.Timeout)
	case err != nil:
		return err
	case !bytes.Contains(answer, []byte(c.Contains)):
		return fmt.Errorf("its answer does not contain %q", c.Contains)
	}
	return nil
}

func get(ctx context.Context, c target.Check) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.HTTP, nil)
	if err != nil {
		return nil, err
	}
	// A connection kept from before the release could still lead to the old server.
	request.Close = true
	// A login page elsewhere says nothing of this service.
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if c.Status/100 == 3 || next.URL.Host != request.URL.Host || len(via) == maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	reply, err := client.Do(request)
	if err != nil {
		return nil, endpoint.WithoutURL(err)
	}
	defer reply.Body.Close()
	if c.Status != 0 && reply.StatusCode != c.Status || c.Status == 0 && reply.StatusCode/100 != 2 {
		if elsewhere, err := reply.Location(); err == nil {
			return nil, fmt.Errorf("it answered %s, leading to %s", reply.Status, elsewhere.Host+elsewhere.Path)
		}
		return nil, fmt.Errorf("it answered %s", reply.Status)
	}
	return io.ReadAll(io.LimitReader(reply.Body, maxAnswer))
}

func (p Place) command(ctx context.Context, c target.Check) ([]byte, error) {
	program := c.Command[0]
	if !strings.Contains(program, "/") {
		var err error
		if program, err = exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("the program %s is not on PATH; a file in the repository starts with ./", c.Command[0])
		}
	}
	var answer head
	exit, err := process.Run(ctx, process.Command{
		Path: program, Args: c.Command[1:], Dir: p.Dir, Env: p.Env, Output: io.MultiWriter(&answer, p.Log), Grace: grace,
	})
	switch {
	case err != nil:
		return nil, err
	case exit.Killed || exit.Interrupted:
		return nil, errors.New("it was stopped before it ended")
	case !exit.OK():
		return nil, fmt.Errorf("it exited with status %d", exit.Code)
	}
	return answer, nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxAnswer-len(*h))]...)
	return len(p), nil
}
