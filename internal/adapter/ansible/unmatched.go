package ansible

import (
	"fmt"
	"slices"
)

// unmatched judges the plays that matched no host, given the hosts that the others matched. A play for the
// inventory's other hosts, or for one of its empty groups, is left out, as long as some play is for the Target.
func (r Run) unmatched(h history, matched []string) failure {
	if unknown := r.unknownPattern(h); unknown.kind != None || len(h.unmatched) == 0 {
		return unknown
	}
	if slices.ContainsFunc(matched, func(name string) bool { return r.Inventoried != nil || slices.Contains(h.names, name) }) {
		return failure{}
	}
	return r.matchedNoHost(h.unmatched[0], "Add the Target's hosts to the play's group in the inventory, or set the play's hosts to a group that holds them.")
}

func (r Run) unknownPattern(h history) failure {
	for _, p := range h.unmatched {
		if !h.leftOut[p.pattern] {
			return r.matchedNoHost(p, fmt.Sprintf("Set the play's hosts to all, %s, localhost, or a host or group of the inventory. "+
				"A group may be empty there.", r.Group))
		}
	}
	return failure{}
}

func (r Run) matchedNoHost(p play, next string) failure {
	switch {
	case r.Inventoried != nil:
		next = "Add the play's hosts or group to the inventory. Name the inventory in ansible.cfg or beside the playbook's path, " +
			"as in {path: site.yml, inventory: hosts.ini}, or give the Target an existing_host."
	case len(r.Hosts) == 0:
		next = "The Target has no host: give it one, or set the play's hosts to localhost."
	}
	return failure{MatchedNoHost, fmt.Sprintf("The play %q of %s matches no host.", r.brief(p.name), r.Playbook), next}
}
