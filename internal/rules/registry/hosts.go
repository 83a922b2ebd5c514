package registry

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"pinion/internal/parse/playscan"
	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

const maxPort = 65535

// inferHosts gives its mode to a folder that has playbooks and no configuration.
func (l *loader) inferHosts(t *Target, x extras) {
	if t.Mode == target.Terraform && x["playbooks"].Given() && l.rootless(t, x) {
		t.Mode = target.ExistingSelfhost
	}
}

func (l *loader) hosts(t *Target, x extras) {
	t.Hostname = x["hostname"].Text()
	access := x["ssh_access"].Only("user", "port", "key", "trust_first_use", "wait")
	t.SSH = target.SSH{
		User: access.Get("user").Text(), Port: access.Get("port").Int(1, maxPort, 0), Key: t.credential(access.Get("key")),
		TrustFirstUse: access.Get("trust_first_use").Bool(false), Wait: access.Get("wait").Duration(time.Hour, 0),
	}
	declared := x["existing_host"].OneOrMany()
	node := x["existing_node"].Text()
	for _, n := range declared {
		h := host(n)
		if len(declared) == 1 {
			h.Name = cmp.Or(h.Name, node, t.Hostname)
		}
		h.Name = cmp.Or(h.Name, h.Address)
		t.Hosts = append(t.Hosts, h)
	}
	if address := cmp.Or(t.Hostname, node); len(declared) == 0 && address != "" {
		t.Hosts = []target.Host{{Name: cmp.Or(node, t.Hostname), Address: address}}
	}

	facts := map[string]string{"hostname": t.Hostname, "existing_node": node}
	if len(declared) > 0 {
		facts["existing_host"] = t.Hosts[0].Address
	}
	t.Facts = target.Values{}
	if !t.Mode.RunsOpenTofu() {
		maps.Copy(facts, map[string]string{"provider": t.Provider, "account": t.Account, "region": t.Region, "profile": t.Profile})
		if len(t.Hosts) > 0 {
			facts["address"], facts["hostname"] = t.Hosts[0].Address, cmp.Or(t.Hostname, t.Hosts[0].Name)
		}
		maps.Copy(t.Facts, t.Attributes)
	}
	maps.Copy(t.Facts, l.manifest(t, x["resource_manifest"]))
	maps.Copy(t.Facts, texts(facts))
}

// manifest reads more facts, from a mapping or from the file that holds one.
func (l *loader) manifest(t *Target, n *yamlfile.Node) target.Values {
	if n.Is(yamlfile.Scalar) {
		file := l.path(n, false)
		if file == "" {
			return nil
		}
		if t.Files = append(t.Files, file); l.manifests[file] == nil {
			l.manifests[file] = factsOf(l.parse(file))
		}
		return l.manifests[file]
	}
	return factsOf(n)
}

func factsOf(n *yamlfile.Node) target.Values {
	facts := target.Values{}
	for _, f := range n.Fields() {
		facts[f.Key] = f.Value.JSON()
	}
	return facts
}

// host reads a mapping, or the short form [user@]address[:port].
func host(n *yamlfile.Node) target.Host {
	if n.Is(yamlfile.Map) {
		n.Only("name", "address", "port", "user", "host_key")
		h := target.Host{
			Name: n.Get("name").Text(), Address: n.Need("address", "203.0.113.7").Text(),
			Port: n.Get("port").Int(1, maxPort, 0), User: n.Get("user").Text(),
		}
		for _, key := range n.Get("host_key").OneOrMany() {
			h.HostKeys = append(h.HostKeys, strings.TrimSpace(key.Text()))
		}
		return h
	}
	return shortHost(n)
}

func shortHost(n *yamlfile.Node) target.Host {
	const form = "Write it as user@address:22."
	h := target.Host{Address: n.Text()}
	if at := strings.LastIndex(h.Address, "@"); at >= 0 {
		h.User, h.Address = h.Address[:at], h.Address[at+1:]
	}
	if _, err := netip.ParseAddr(strings.Trim(h.Address, "[]")); err != nil && strings.Contains(h.Address, ":") {
		colon := strings.LastIndex(h.Address, ":")
		port, err := strconv.ParseUint(h.Address[colon+1:], 10, 16)
		if err != nil || port == 0 {
			n.Fault("The host's port is not a number from 1 to 65535.", form)
		}
		h.Address, h.Port = h.Address[:colon], int(port)
	}
	h.Address = strings.Trim(h.Address, "[]")
	switch {
	case strings.Contains(h.User, ":"):
		n.Fault("The host's user is followed by what looks like a password.", form+" Name a key under ssh_access.")
	case h.Address == "" && n.Is(yamlfile.Scalar):
		n.Fault("The host has no address.", form)
	}
	return h
}

func (r *reader) playbooks(n *yamlfile.Node) []target.Playbook {
	var all []target.Playbook
	seen := map[string]bool{}
	for _, item := range n.OneOrMany() {
		var p target.Playbook
		if item.Is(yamlfile.Map) {
			for _, source := range item.Get("inventory").OneOrMany() {
				p.Inventory = append(p.Inventory, r.inventory(source))
			}
			p.Check, item = item.Get("check").Bool(false), item.Only("path", "inventory", "check").Need("path", "playbooks/site.yml")
		}
		if p.Path = r.path(item, false); p.Path != "" && seen[p.Path] {
			item.Fault(p.Path+" is listed twice.", "List it once.")
		}
		seen[p.Path], all = true, append(all, p)
	}
	return all
}

// inventory reads the path of a file or a folder.
func (r *reader) inventory(n *yamlfile.Node) string {
	resolved, _ := tree.Resolve(r.tree, n.Text()) // It is for path to report what is wrong.
	return r.path(n, resolved.Kind == tree.Dir)
}

// DeclaresHosts holds even while the root's output lists none, or is not known yet.
func (t *Target) DeclaresHosts() bool {
	return len(t.Hosts) > 0 || t.Scan.Outputs["host"] || t.Scan.Outputs["hosts"]
}

// Sets reports whether variables or inputs give a variable its value.
func (t *Target) Sets(variable string) bool {
	_, isInput := t.Inputs[variable]
	return isInput || t.Variables[variable] != nil && t.Implicit[variable] == nil
}

// PlaybookFindings lists what would stop the Target before any write, and what its result would warn of.
func (t *Target) PlaybookFindings(files tree.Tree) (refusals, warnings problem.List) {
	for _, p := range t.Playbooks {
		reads := playscan.Scan(files, p.Path, p.Inventory...)
		refusals, warnings = append(refusals, reads.Refusals(t.Sets)...), append(warnings, reads.Warnings...)
	}
	// A command may make the file that is missed here.
	if len(t.Before) > 0 {
		refusals, warnings = nil, append(warnings, refusals...)
	}
	return refusals.Sorted(), warnings.Sorted()
}

func (l *loader) playbookSteps(t *Target, x extras) {
	t.Playbooks = l.playbooks(x["playbooks"])
	asked := x["playbooks"]
	for _, capability := range capabilities {
		n := x[capability+"_required"]
		if !n.Bool(false) {
			continue
		}
		if len(l.settings.capabilities[capability]) == 0 {
			n.Fault(fmt.Sprintf("%s declares no playbook for %s.", SettingsFile, capability),
				fmt.Sprintf("Add it there, as in capabilities: {%s: playbooks/%s.yml}.", capability, capability))
		}
		t.Playbooks, asked = append(t.Playbooks, l.settings.capabilities[capability]...), n
	}
	if len(t.Playbooks) > 0 && t.Mode != "" && !t.Mode.RunsPlaybooks() {
		asked.Fault(fmt.Sprintf("The mode %s runs no playbooks.", t.Mode), "Use existing-selfhost, or remove the key.")
	}
}

// Reaches names what a Target changes apart from a state: its services, and its hosts or, if it declares none, its playbooks.
func (t *Target) Reaches() (names []string) {
	for _, u := range t.Units {
		names = append(names, u.Object)
	}
	for _, host := range t.Hosts {
		names = append(names, "host "+host.Address)
	}
	for _, playbook := range t.Playbooks {
		if len(t.Hosts) == 0 {
			names = append(names, "playbook "+playbook.Path)
		}
	}
	return names
}
