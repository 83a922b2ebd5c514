package registry

import (
	"fmt"

	"pinion/internal/release"
)

// services reads the serverless block. Without a matrix there is no mode to choose, and any Target may have one.
func (l *loader) services(t *Target, x extras) {
	block := x["serverless"]
	if block == nil {
		return
	}
	if l.HasMatrix && t.Mode != "" && !t.Mode.RunsServerless() {
		block.Fault(fmt.Sprintf("The mode %s releases no services.", t.Mode), "Use serverless, terraform+serverless or existing+serverless, or remove the key.")
	}
	t.Units = release.Read(block, release.Row{Account: t.Account, Region: t.Region, Path: l.path, Credential: credential})
	t.Services = len(t.Units)
	for _, u := range t.Units {
		if owner, taken := l.objects[u.Object]; taken && owner != t.Name {
			block.Fault(fmt.Sprintf("%s releases %s too.", owner, u.Address()), "Declare each service, and each database's migrations, in one Target.")
		}
		l.objects[u.Object] = t.Name
	}
}
