package discovery

import (
	"pinion/internal/release"
	"pinion/internal/yamlfile"
)

// Read reads the discovery block of pinion.yaml, which may be nil.
func Read(n *yamlfile.Node, row release.Row) Settings { return Settings{} }

// ObjectOf names a serverless unit's own object, if a built-in source lists its kind.
func ObjectOf(u release.Unit) (Object, bool) { return Object{}, false }
