package tofu

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"pinion/internal/parse/nesting"
)

// lock is a dependency lock file.
type lock []lockedProvider

type lockedProvider struct {
	Source      string   `hcl:",label"`
	Version     string   `hcl:"version"`
	Constraints *string  `hcl:"constraints"`
	Hashes      []string `hcl:"hashes,optional"`
}

type lockDocument struct {
	Providers lock `hcl:"provider,block"`
}

// readLock is empty for a file that is absent, or has a fault, which init reports.
func readLock(file string) lock {
	source, err := os.ReadFile(file)
	allowance := nesting.Allowance{Turn: &nesting.Turn{}}
	defer allowance.Turn.End()
	if err != nil || allowance.Configuration(source, lockFile) != nil {
		return nil
	}
	var document lockDocument
	parsed, faults := hclsyntax.ParseConfig(source, lockFile, hcl.InitialPos)
	if faults.HasErrors() || gohcl.DecodeBody(parsed.Body, nil, &document).HasErrors() {
		return nil
	}
	return document.Providers
}

func (r *Root) readLock() (l lock) {
	_ = r.Box.Do(func() error { l = readLock(r.path(lockFile)); return nil }) // Then it is empty, as for any other fault.
	return l
}

// complete rewrites the lock's file, if the other lock has more checksums.
func (l lock) complete(file string, completed lock) error {
	if slices.EqualFunc(l, completed, func(a, b lockedProvider) bool { return slices.Equal(a.Hashes, b.Hashes) }) {
		return nil
	}
	return completed.write(file)
}

func (l lock) write(file string) error {
	encoded := hclwrite.NewEmptyFile()
	gohcl.EncodeIntoBody(lockDocument{l}, encoded.Body())
	return replace(file, encoded.Bytes())
}

// find gives the entry for the same release of a provider.
func (l lock) find(p lockedProvider) (lockedProvider, bool) {
	i := slices.IndexFunc(l, func(other lockedProvider) bool { return other.Source == p.Source && other.Version == p.Version })
	if i < 0 {
		return lockedProvider{}, false
	}
	return l[i], true
}

// covers reports whether the lock lists a provider for each of a scan's hints. One begins with a provider's name or, for
// a remote module, which may need any provider, with its source.
func (l lock) covers(hints []string) bool {
	return !slices.ContainsFunc(hints, func(hint string) bool {
		name, _, _ := strings.Cut(hint, "=")
		return !slices.ContainsFunc(l, func(p lockedProvider) bool { return path.Base(p.Source) == strings.TrimSpace(name) })
	})
}
