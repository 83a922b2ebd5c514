package fakeflare

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
)

type record struct{ id, zone, kind, name string }

// AddWorker makes a Worker as somebody else would.
func (s *Server) AddWorker(name string) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	v := Worker{Version: s.newID(), Main: "index.js", Modules: map[string]string{"index.js": "export default {}"}}
	s.scripts[name] = &script{identity: s.newID(), versions: []Worker{v}, traffic: []share{{v.Version, 100}}}
}

// AddProject makes a Pages project as somebody else would.
func (s *Server) AddProject(name string) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.projects[name] = &project{id: s.newID(), name: name, assets: map[string]asset{}}
}

// AddRecord makes a DNS record as somebody else would, as in AddRecord("example.com", "A", "www.example.com").
func (s *Server) AddRecord(zone, kind, name string) (id string) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	id = s.newID()
	s.records = append(s.records, record{id, zone, kind, name})
	return id
}

// pageFault is a status in place of the page or, with none, the loss of its items.
type pageFault struct{ status int }

// FailPage answers this page of Pages projects and of DNS records with a status, until MendPages. A page holds two.
func (s *Server) FailPage(number, status int) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.pageFaults[number] = pageFault{status}
}

// EmptyPage leaves out the items of this page, which the total still counts, until MendPages.
func (s *Server) EmptyPage(number int) { s.FailPage(number, 0) }

// MendPages undoes FailPage and EmptyPage.
func (s *Server) MendPages() {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	clear(s.pageFaults)
}

func (s *Server) listEndpoints() []endpoint {
	return []endpoint{
		{"GET /accounts/{account}/pages/projects", Read, s.listProjects},
		{"GET /zones/{zone}/dns_records", Read, s.listRecords},
	}
}

func (s *Server) listProjects(r *http.Request) reply {
	if r.URL.Query().Has("per_page") {
		return refuse(http.StatusBadRequest, 8000024, "This list takes no page size")
	}
	var all []object
	for _, name := range slices.Sorted(maps.Keys(s.projects)) {
		all = append(all, s.projects[name].shown())
	}
	return s.counted(r, all)
}

func (s *Server) listRecords(r *http.Request) reply {
	zone := zones[r.PathValue("zone")]
	if zone == "" {
		return refuse(http.StatusNotFound, 7003, "No such zone")
	}
	var all []object
	for _, each := range s.records {
		if each.zone == zone {
			all = append(all, object{"id": each.id, "type": each.kind, "name": each.name})
		}
	}
	return s.counted(r, all)
}

// counted gives the asked page of a list, with the size of the whole.
func (s *Server) counted(r *http.Request, all []object) reply {
	number, _ := strconv.Atoi(r.URL.Query().Get("page"))
	number = max(number, 1)
	items := []object{}
	switch f, faulty := s.pageFaults[number]; {
	case f.status != 0:
		return refuse(f.status, 10013, "An injected fault")
	case !faulty:
		items = append(items, all[min((number-1)*pageSize, len(all)):min(number*pageSize, len(all))]...)
	}
	answer := ok(items)
	answer.info = object{
		"page": number, "per_page": pageSize, "count": len(items), "total_count": len(all), "total_pages": (len(all) + pageSize - 1) / pageSize,
	}
	return answer
}
