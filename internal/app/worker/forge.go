package worker

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"pinion/internal/adapter/forges"
	"pinion/internal/app/client"
	"pinion/internal/app/markdown"
	"pinion/internal/app/page"
	"pinion/internal/app/server"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/pulls"
	"pinion/internal/engine/query"
	"pinion/internal/engine/source"
	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/target"
)

// atForge is a worker's forge, with the events that it has not passed on yet.
type atForge struct {
	settings     *forges.Settings
	repos        map[target.Project]forge.Forge
	projects     source.Projects
	links        page.Links
	visibilities map[target.Project]*visibility

	mu     sync.Mutex
	hinted map[subject]bool
	more   chan struct{}
}

// subject is a pull request or, with no number, a main branch.
type subject struct {
	project target.Project
	pull    forge.Number
}

// openForge is nil without one.
func openForge(projects source.Projects, locations map[target.Project]string) (*atForge, error) {
	settings, err := forges.FromEnv(os.Getenv)
	if settings == nil {
		return nil, err
	}
	public, err := PublicURL()
	f := &atForge{
		settings: settings, repos: map[target.Project]forge.Forge{}, projects: projects, links: page.Links{Base: public, Secret: settings.HookSecret},
		visibilities: map[target.Project]*visibility{}, hinted: map[subject]bool{}, more: make(chan struct{}, 1),
	}
	for project, location := range locations {
		if err == nil {
			f.repos[project], err = settings.Open(location)
			f.visibilities[project] = &visibility{forge: settings, location: location}
		}
	}
	return f, err
}

// PublicURL is where people and the forge reach --listen, or "".
func PublicURL() (string, error) {
	public := strings.TrimRight(strings.TrimSpace(os.Getenv("PINION_PUBLIC_URL")), "/")
	if u, err := url.Parse(public); public != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "") {
		return "", errors.New("PINION_PUBLIC_URL is not a plain address: write it as in https://pinion.example.com")
	}
	return public, nil
}

func (f *atForge) watcher(s Settings, c *client.Client, reader query.Reader, attempts *attempt.Attempts) *pulls.Watcher {
	return &pulls.Watcher{
		Forges: f.repos, Reader: reader, Attempts: attempts, Scheduler: c, Page: f.links.To, Limits: s.Limits, Log: s.Log,
		Comment: func(r forge.Report) string { return markdown.Comment(r, f.settings.Kind.CommentLimit()) },
	}
}

// Take notes what an event hints at.
func (f *atForge) Take(project target.Project, header http.Header, body []byte) error {
	hint, err := f.settings.ReadEvent(header, body)
	p := f.projects[project]
	switch {
	case err != nil:
		return err
	case p == nil:
		return server.ErrNoProject
	case hint.Pull > 0 || hint.Branch == p.Main || strings.HasPrefix(hint.Branch, forge.QueueBranches(p.Main)):
		f.mu.Lock()
		defer f.mu.Unlock()
		f.hinted[subject{project, max(hint.Pull, 0)}] = true
		select {
		case f.more <- struct{}{}:
		default:
		}
	}
	return nil
}

// eventPause gathers a burst of events into one signal for each subject.
const eventPause = 200 * time.Millisecond

// passOn wakes the workflows that events have hinted at, until ctx ends.
func (w *Worker) passOn(ctx context.Context, c *client.Client) {
	for f := w.forge; f != nil; {
		select {
		case <-ctx.Done():
			return
		case <-f.more:
		}
		f.mu.Lock()
		hinted := f.hinted
		f.hinted = map[subject]bool{}
		f.mu.Unlock()
		for s := range hinted {
			if err := c.WakeWatch(ctx, job.Watch{Project: s.project, Pull: s.pull, Limits: w.settings.Limits}); err != nil && ctx.Err() == nil {
				w.settings.Log.Warn("A webhook event could not be passed on; the next poll of the forge will find the change", "project", s.project, "cause", err)
			}
		}
		_ = endpoint.Sleep(ctx, eventPause)
	}
}

// keepWatching starts the workflow of each main branch. One that is running is woken only as the worker starts, since
// events may have been lost while it was away.
func (w *Worker) keepWatching(ctx context.Context, c *client.Client, starting bool) error {
	if w.forge == nil {
		return nil
	}
	for project := range w.forge.repos {
		watch := job.Watch{Project: project, Limits: w.settings.Limits}
		running, err := c.Running(ctx, watch.ID())
		if (starting || !running) && err == nil {
			err = c.WakeWatch(ctx, watch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
