package server

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"pinion/internal/rules/inventory"
	"pinion/internal/rules/target"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
)

// page repeats the filters that chose its resources.
type page struct {
	Project     target.Project       `json:"project,omitempty"`
	Environment target.Environment   `json:"environment,omitempty"`
	Application string               `json:"application,omitempty"`
	Type        inventory.Type       `json:"type,omitempty"`
	Provider    string               `json:"provider,omitempty"`
	Resources   []inventory.Resource `json:"resources"`
	// Next is the after of the following page, if there is one.
	Next inventory.ID `json:"next,omitempty"`
}

func (s api) list(w http.ResponseWriter, r *http.Request) error {
	q, err := readQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	// One more than fits shows whether there is a following page.
	resources, err := s.Inventory.ResourcesAfter(r.Context(), q.Filter, q.after, q.limit+1)
	if err != nil {
		return err
	}
	p := page{
		Project: q.Project, Environment: q.Environment, Application: q.Application, Type: q.Type, Provider: q.Provider,
		Resources: append([]inventory.Resource{}, resources...),
	}
	if len(resources) > q.limit {
		p.Resources = inventory.Page(resources, q.limit)
		p.Next = p.Resources[len(p.Resources)-1].ID
	}
	return reply(w, http.StatusOK, p)
}

func (s api) show(w http.ResponseWriter, r *http.Request) error {
	id, ok := parseID(r.PathValue("id"))
	if !ok {
		return errNoResource
	}
	resource, err := s.Inventory.Resource(r.Context(), id)
	if errors.Is(err, inventory.ErrNoSuchResource) {
		return errNoResource
	} else if err != nil {
		return err
	}
	return reply(w, http.StatusOK, resource)
}

var errNoResource = refuse(http.StatusNotFound, "no resource has this id: /api/resources lists them")

func parseID(text string) (id inventory.ID, ok bool) {
	number, err := strconv.ParseUint(text, 10, 63)
	return inventory.ID(number), err == nil
}

type query struct {
	inventory.Filter
	after inventory.ID
	limit int
}

var parameters = []string{"app", "type", "provider", "project", "environment", "limit", "after"}

// readQuery refuses what it does not know, since a mistyped filter would otherwise choose everything.
func readQuery(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, badRequest("the query is malformed: percent-encode its values, and join them with &")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(parameters, name) {
			return query{}, badRequest("the parameter %.40q is unknown: use one of %v", name, parameters)
		}
		if len(values[name]) > 1 {
			return query{}, badRequest("the parameter %s is repeated: give it once", name)
		}
	}

	q := query{limit: defaultLimit, Filter: inventory.Filter{
		Scope:       target.Scope{Project: target.Project(values.Get("project")), Environment: target.Environment(values.Get("environment"))},
		Application: values.Get("app"), Type: inventory.Type(values.Get("type")), Provider: values.Get("provider"),
	}}
	if q.Type != "" && !slices.Contains(inventory.Types(), q.Type) {
		return query{}, badRequest("the type is unknown: use one of %v", inventory.Types())
	}
	if limit := values.Get("limit"); limit != "" {
		if q.limit, err = strconv.Atoi(limit); err != nil || q.limit < 1 || q.limit > maxLimit {
			return query{}, badRequest("the limit is out of range: give a whole number from 1 to %d", maxLimit)
		}
	}
	if after := values.Get("after"); after != "" {
		var ok bool
		if q.after, ok = parseID(after); !ok {
			return query{}, badRequest("after is not an id: give the value of next from the previous page")
		}
	}
	return q, nil
}
