package ansible

import (
	"encoding/json"
	"fmt"
	"slices"

	"pinion/internal/playscan"
)

const aliasSuffix = ".host"

// inventory is in the format of Ansible's YAML plugin.
type inventory struct {
	All struct {
		Hosts    map[string]hostVariables `json:"hosts"`
		Children map[string]group         `json:"children"`
	} `json:"all"`
}

type group struct {
	Hosts map[string]struct{} `json:"hosts"`
}

// hostVariables leave out ansible_connection, which would beat a play's own `connection`.
type hostVariables struct {
	Address literal `json:"ansible_host"`
	Port    int     `json:"ansible_port,omitempty"`
	User    literal `json:"ansible_user,omitempty"`
	SSHArgs literal `json:"_pinion_pinned,omitempty"`
}

func (w *workspace) inventory() ([]byte, error) {
	var inv inventory
	inv.All.Hosts, inv.All.Children = map[string]hostVariables{}, map[string]group{}
	members := map[string]struct{}{}
	for i, h := range w.run.Hosts {
		variables := hostVariables{Address: literal(h.address()), Port: h.Port, User: literal(h.User)}
		if len(h.HostKeys) > 0 {
			variables.SSHArgs = literal(w.pinnedArgs(i))
		}
		name := w.run.inventoryName(h)
		if _, taken := members[name]; taken {
			return nil, fmt.Errorf("two hosts would be %s in the inventory: rename one", name)
		}
		inv.All.Hosts[name], members[name] = variables, struct{}{}
	}
	if !reserved(w.run.Group) {
		inv.All.Children[w.run.Group] = group{Hosts: members}
	}
	return json.Marshal(inv)
}

func reserved(name string) bool {
	return name == "all" || name == "ungrouped" || slices.Contains(playscan.Localhost, name)
}

// inventoryName renames a host that would take over a pattern: localhost must stay the worker, and Ansible
// matches a host in preference to a group of the same name, which would leave the group's other hosts out.
func (r Run) inventoryName(h Host) string {
	if reserved(h.Name) || h.Name == r.Group && len(r.Hosts) > 1 {
		return h.Name + aliasSuffix
	}
	return h.Name
}

// declaredNames gives each host's own name by its name in the inventory.
func (r Run) declaredNames() map[string]string {
	names := map[string]string{}
	for _, h := range slices.Backward(r.Hosts) {
		names[r.inventoryName(h)] = h.Name
	}
	return names
}
