package fakeflare

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// zones gives each zone's name by its ID.
var zones = map[string]string{"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0": "example.com", "06060606060606060606060606060606": "example.org"}

type route struct {
	ID      string `json:"id"`
	Pattern string `json:"pattern"`
	Script  string `json:"script,omitempty"`
}

func (r route) in(zone string) bool {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(r.Pattern, "https://"), "http://"), "/")
	return zones[zone] != "" && strings.HasSuffix("."+strings.TrimPrefix(host, "*"), "."+zones[zone])
}

// Routes gives the Worker of each pattern.
func (s *Server) Routes() map[string]string {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	all := map[string]string{}
	for _, r := range s.routes {
		all[r.Pattern] = r.Script
	}
	return all
}

// AddRoute makes a route as somebody else would. Its Worker may be "".
func (s *Server) AddRoute(pattern, worker string) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.routes = append(s.routes, route{s.newID(), pattern, worker})
}

func (s *Server) routesWhere(test func(route) bool) []route {
	return slices.DeleteFunc(slices.Clone(s.routes), func(r route) bool { return !test(r) })
}

func (s *Server) routeEndpoints() []endpoint {
	const all = " /zones/{zone}/workers/routes"
	return []endpoint{
		{"GET /zones", Read, listZones},
		{"GET" + all, Read, s.listRoutes},
		{"POST" + all, CreateRoute, s.postRoute},
		{"DELETE" + all + "/{id}", DeleteRoute, s.deleteRoute},
	}
}

func listZones(r *http.Request) reply {
	list := []object{}
	for id, name := range zones {
		if query := r.URL.Query(); query.Get("name") == name && (!query.Has("account.id") || query.Get("account.id") == Account) {
			list = append(list, object{"id": id, "name": name})
		}
	}
	return ok(list)
}

func (s *Server) listRoutes(r *http.Request) reply {
	return ok(append([]route{}, s.routesWhere(func(each route) bool { return each.in(r.PathValue("zone")) })...))
}

func (s *Server) postRoute(r *http.Request) reply {
	var made route
	switch err := json.NewDecoder(r.Body).Decode(&made); {
	case err != nil || !made.in(r.PathValue("zone")):
		return refuse(http.StatusBadRequest, 10022, "The pattern must include the zone's name")
	case s.scripts[made.Script] == nil:
		return refuse(http.StatusBadRequest, 10019, "No such Worker")
	case slices.ContainsFunc(s.routes, func(each route) bool { return each.Pattern == made.Pattern }):
		return refuse(http.StatusConflict, 10020, "A route with this pattern exists")
	}
	made.ID = s.newID()
	s.routes = append(s.routes, made)
	return s.wrote(CreateRoute, made.Pattern, made)
}

func (s *Server) deleteRoute(r *http.Request) reply {
	i := slices.IndexFunc(s.routes, func(each route) bool { return each.ID == r.PathValue("id") && each.in(r.PathValue("zone")) })
	if i < 0 {
		return refuse(http.StatusNotFound, 10005, "No such route")
	}
	gone := s.routes[i]
	s.routes = slices.Delete(s.routes, i, i+1)
	return s.wrote(DeleteRoute, gone.Pattern, object{"id": gone.ID})
}
