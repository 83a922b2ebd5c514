// Package page serves the page of a run: its Targets, plans and logs, read-only, to whoever has its signed link.
// It shows logs only for a private repository.
package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"pinion/internal/app/outline"
	"pinion/internal/app/render"
	"pinion/internal/engine/query"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Reader reads runs, as query.Reader does.
type Reader interface {
	Standing(context.Context, target.Scope, result.RunID, query.Focus) (*query.Standing, error)
}

// Private reports whether a project's pull requests, and so the links in them, are known to be closed to the public.
type Private func(context.Context, target.Project) bool

type handler struct {
	links   Links
	reader  Reader
	private Private
	log     *slog.Logger
}

// Handler serves GET /runs/LINK. The parameter target chooses a Target's page, and text its plain form. The log may be nil.
func Handler(l Links, r Reader, private Private, log *slog.Logger) http.Handler {
	return handler{l, r, private, cmp.Or(log, slog.New(slog.DiscardHandler))}
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	token, found := strings.CutPrefix(r.URL.Path, "/runs/")
	c, signed := h.links.open(token)
	switch {
	case h.links.Secret == "" || !found:
		h.refuse(w, http.StatusNotFound, notice{Title: "There is no page here", Text: "A worker serves the pages of runs once it has PINION_HOOK_SECRET."})
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		h.refuse(w, http.StatusMethodNotAllowed, notice{Title: "This page is only for reading", Text: "Open its link in a browser."})
	case !signed:
		h.refuse(w, http.StatusForbidden, notice{
			Title: "This link is not valid",
			Text:  "It may have been cut short, or the worker's secret has changed. Open the link in the pull request's comment, or ask from a terminal:", Command: "starter show",
		})
	case !time.Now().Before(c.until()):
		h.refuse(w, http.StatusGone, notice{
			Title: "This link has expired",
			Text:  "On an open pull request, comment /pinion plan for a new Plan with a new link. This run can be read from a terminal:", Command: result.ShowRun(c.Run).String(),
		})
	default:
		h.serve(w, r, token, c)
	}
}

func (h handler) serve(w http.ResponseWriter, r *http.Request, token string, c claim) {
	asked := r.URL.Query()
	focus, plain := query.Focus{Target: target.Name(asked.Get("target")), LiveBytes: logBytes}, asked.Has("text")
	if plain {
		focus.LiveBytes = wholeLog
	}
	if strings.ContainsRune(string(focus.Target), 0) || string(focus.Target) != strings.ToValidUTF8(string(focus.Target), "") {
		h.refuse(w, http.StatusBadRequest, notice{Title: "That is not a Target's name", Text: "Choose one on the run's page.", Back: token})
		return
	}
	s, err := h.reader.Standing(r.Context(), c.scope(), c.Run, focus)
	// Only a Target's page has logs.
	withheld := err == nil && s != nil && focus.Target != "" && !h.private(r.Context(), c.Project)
	if withheld {
		dropLogs(s)
	}
	switch {
	case err != nil:
		if !errors.Is(r.Context().Err(), context.Canceled) {
			h.log.ErrorContext(r.Context(), "The page of a run could not be read", "run", c.Run, "error", err)
		}
		h.refuse(w, http.StatusServiceUnavailable, notice{
			Title: "The run cannot be read just now", Text: "The ledger did not answer, and the worker's log says why. This page tries again by itself.", Live: true,
		})
	case s == nil:
		h.refuse(w, http.StatusNotFound, notice{
			Title: "There is nothing to show for this run", Live: true,
			Text: "Either no worker has begun it yet, and it appears here once one does, or it is so old that its plans and logs are no longer kept.",
		})
	case focus.Target == "":
		h.show(w, http.StatusOK, "run", newRunView(*s, c, h.links))
	case len(s.Targets) == 0:
		h.refuse(w, http.StatusNotFound, notice{
			Title: "This run has no result for that Target", Text: "It was not selected, or has not begun.", Back: token, Live: !s.Outcome.Final(),
		})
	case plain:
		if writeText(w, *s); withheld {
			fmt.Fprintf(w, "\n%s %s\n", noLogs, result.ShowIn(c.Run, s.ID(s.Targets[0].Target)))
		}
	default:
		v := newTargetView(*s, c, token)
		if withheld {
			v.Withheld = &outline.Move{Advice: noLogs, Command: result.ShowIn(c.Run, s.ID(v.Target.Target)).String()}
		}
		h.show(w, http.StatusOK, "target", v)
	}
}

const noLogs = "Logs are not shown here, because this repository is public, or the forge did not confirm that it is private. To read them:"

// dropLogs leaves what a pull request's comment may show too. Masking cannot catch a secret that a program makes or fetches itself.
func dropLogs(s *query.Standing) {
	s.Logs, s.Live = nil, job.Said{}
	for _, t := range s.Targets {
		for i := range t.Playbooks {
			t.Playbooks[i].Tasks = nil
		}
	}
}

// notice is a page that says why there is no other, and what to do.
type notice struct {
	Title, Text, Command string
	// Back leads to the run's page.
	Back string
	Live bool
}

func (h handler) refuse(w http.ResponseWriter, status int, n notice) { h.show(w, status, "notice", n) }

// writeText gives all that is kept of one Target, as starter show prints it.
func writeText(w http.ResponseWriter, s query.Standing) {
	d := job.Detail{Run: s.Run.Run, Environment: s.Environment, Target: s.Targets[0], Logs: s.Logs}
	if live := s.Live; live.Text != "" {
		if live.From > 0 {
			live.Text = fmt.Sprintf("[%d bytes left out]\n%s", live.From, live.Text)
		}
		d.Logs = append(d.Logs, job.Log{Step: s.Writings[d.Target.Target].Step, Text: live.Text})
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	render.Page{Writer: w}.Detail(d)
}
