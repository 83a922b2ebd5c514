package cloudflare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

// healthTries spans about 15 seconds, in which a deployment reaches the edge.
const healthTries = 7

// service is what Workers and Pages have in common.
type service struct {
	*client
	site release.Site
	unit release.Unit
}

func open[Spec any](site release.Site, unit release.Unit) (s service, spec Spec, err error) {
	s = service{site: site, unit: unit}
	if err := json.Unmarshal(unit.Spec, &spec); err != nil {
		return s, spec, fmt.Errorf("its declaration cannot be read (%w): run the same release of Pinion on every worker", err)
	}
	s.client, err = newClient(site)
	return s, spec, err
}

func (s service) Close() { s.http.CloseIdleConnections() }

func (s service) logf(format string, args ...any) {
	fmt.Fprintf(s.site.Log, "%s: %s\n", s.unit.Address(), fmt.Sprintf(format, args...))
}

func accountPath(account string) string { return "/accounts/" + url.PathEscape(account) }

// differences are the attributes in which the service is not as declared.
type differences []change.Attribute

// compare takes each side as JSON, or "" where it is absent.
func (d *differences) compare(path, before, after string) {
	if before != after {
		*d = append(*d, change.Attribute{Path: path, Before: before, After: after})
	}
}

func differ(path, before, after string) differences {
	return differences{{Path: path, Before: before, After: after}}
}

func (d differences) paths() (paths []string) {
	for _, attribute := range d {
		paths = append(paths, attribute.Path)
	}
	return paths
}

// shown is a value as JSON, or "" for an empty one.
func shown[T string | []string](value T) string {
	if len(value) == 0 {
		return ""
	}
	return change.JSON(value)
}

func (s service) preview(exists bool, d differences, address string) release.Preview {
	p := release.Preview{Exists: exists, Facts: facts(address)}
	if len(d) > 0 {
		verb := change.Create
		if exists {
			verb = change.Update
		}
		p.Changes = []change.Change{{Address: s.unit.Address(), Verbs: []change.Verb{verb}, Attributes: d}}
	}
	return p
}

func facts(address string) map[string]string {
	if address == "" {
		return nil
	}
	return map[string]string{"url": address}
}

func (s service) verify(ctx context.Context, d differences, health string) error {
	if len(d) > 0 {
		return fmt.Errorf("what Cloudflare serves differs in %s: find out who else changes it, and apply again", problem.Some(d.paths(), 5))
	}
	if health == "" {
		return nil
	}
	patient := endpoint.Backoff{Tries: healthTries, First: backoff.First}
	for try := 0; ; try++ {
		err := s.probe(ctx, health)
		if err == nil {
			return nil
		}
		if !patient.Again(ctx, try, 0) {
			return fmt.Errorf("the health check of %s failed (%w), and the new release is still live: commit a fix, or revert the commit", withoutQuery(health), err)
		}
	}
}

func (s service) probe(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	response, err := s.visit(ctx, address)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// visit gets a page that is not the API's: with no token, following redirects. Any status but 2xx is an error.
func (s service) visit(ctx context.Context, address string) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, endpoint.WithoutURL(err)
	}
	// Without this, Go unpacks an archive that is served with Content-Encoding: gzip, and its checksum is lost.
	out.Header.Set("Accept-Encoding", "identity")
	guard := endpoint.Guard{Next: s.http.Transport, Setting: "its URL, which holds a user or password,", Carries: endpoint.HasLogin}
	response, err := (&http.Client{Transport: guard}).Do(out)
	if err != nil {
		return nil, endpoint.WithoutURL(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	return response, nil
}

type statusError int

func (e statusError) Error() string { return fmt.Sprintf("status %d", int(e)) }

var errSuccessor = errors.New("it has been deleted and created again since its removal was planned, and so is left alone: run again to plan for the new one")
