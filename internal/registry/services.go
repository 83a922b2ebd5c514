package registry

import (
	"cmp"
	"fmt"

	"pinion/internal/release"
)

// services reads the serverless block, and adds a workload's containers. Without a matrix there is no mode to
// choose, and any Target may have them.
func (l *loader) services(t *Target, x extras, containers []release.Unit) {
	at := cmp.Or(x["serverless"], x["score"])
	if x["serverless"] == nil && len(containers) == 0 {
		return
	}
	if l.HasMatrix && t.Mode != "" && !t.Mode.RunsServerless() {
		at.Fault(fmt.Sprintf("The mode %s releases no services.", t.Mode), "Use serverless, terraform+serverless or existing+serverless, or remove the key.")
	}
	row := l.placement(t)
	row.Earlier = containers
	t.Units = release.Read(x["serverless"], row)
	t.Services = len(t.Units)
	for _, u := range t.Units {
		if owner, taken := l.objects[u.Object]; taken && owner != t.Name {
			at.Fault(fmt.Sprintf("%s releases %s too.", owner, u.Address()), "Declare each service, and each database's migrations, in one Target.")
		}
		l.objects[u.Object] = t.Name
	}
}

// refuseSharedServices keeps one environment from overwriting, or destroying, another's service. A database is
// named by its secret, which each environment has for itself.
func (l *loader) refuseSharedServices(other *loader) {
	for _, t := range l.Targets {
		for _, u := range t.Units {
			if owner, taken := other.objects[u.Object]; taken && !u.Lasting() {
				l.problems.Add(t.At, fmt.Sprintf("%s releases %s, and so does %s in %s.", t.Name, u.Object, owner, other.Environment),
					"Give each environment a service of its own: declare it in the row, or use another account.")
			}
		}
	}
}
