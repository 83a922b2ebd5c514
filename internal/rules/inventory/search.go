package inventory

// Filters lists every filter without Targets that chooses the resource: each of its five fields is either given or left out.
func (r Resource) Filters() []Filter {
	all := []Filter{{}}
	for _, give := range []func(*Filter){
		func(f *Filter) { f.Project = r.Project },
		func(f *Filter) { f.Environment = r.Environment },
		func(f *Filter) { f.Application = r.Application },
		func(f *Filter) { f.Type = r.Type },
		func(f *Filter) { f.Provider = r.Provider },
	} {
		for _, f := range all {
			give(&f)
			all = append(all, f)
		}
	}
	return all
}

// Page cuts a list that is sorted by ID at a limit, but never between two resources with the same ID, since the next page
// begins after that ID. A renamed Target keeps its terminated resource, and a new Target may take the old name.
func Page(sorted []Resource, limit int) []Resource {
	for limit > 0 && limit < len(sorted) && sorted[limit].ID == sorted[limit-1].ID {
		limit++
	}
	return sorted[:min(limit, len(sorted))]
}

// Class is what the metrics count resources by.
type Class struct {
	Type          Type
	ExternalState ExternalState
}

// Counts are numbers of resources that are not terminated.
type Counts map[Class]int

// Add counts a resource n times more, unless it is terminated.
func (c Counts) Add(r Resource, n int) {
	if r.State != Terminated {
		c[Class{r.Type, r.ExternalState}] += n
	}
}
