package target

import (
	"regexp"
	"strings"

	"pinion/internal/digest"
)

// Backend says where a Target's state lies.
type Backend struct {
	Type string `json:"type"`
	// Declared is false for a root with no backend block.
	Declared bool `json:"declared,omitempty"`
	// Keyed means that Pinion gives the backend the state key. Otherwise the root's own settings stand.
	Keyed bool `json:"keyed,omitempty"`
}

// LocalBackend keeps state in a file.
const LocalBackend = "local"

// KeySetting is the backend's setting that tells one state from another, or "" if Pinion knows none.
func (b Backend) KeySetting() string {
	return map[string]string{
		LocalBackend: "path", "s3": "key", "azurerm": "key", "oss": "key", "cos": "key",
		"gcs": "prefix", "pg": "schema_name", "consul": "path",
	}[b.Type]
}

// InDataDir reports whether the state is a file in the worker's data directory.
func (b Backend) InDataDir() bool { return b.Type == LocalBackend && b.Keyed }

// PostgreSQL cuts a name at 63 bytes, which would let two long keys share one state.
const maxSchemaName = 63

var (
	schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
)

// KeyValue is the value of KeySetting for a state key. A key that is not a valid pg schema name becomes its own
// readable end and a digest of the whole.
func (b Backend) KeyValue(key StateKey) string {
	if b.Type != "pg" || len(key) <= maxSchemaName && schemaName.MatchString(string(key)) {
		return string(key)
	}
	const readable, distinct = 30, 24
	words := notInName.ReplaceAllString(strings.ToLower(strings.TrimSuffix(string(key), "/terraform.tfstate")), "_")
	return "pinion_" + words[max(len(words)-readable, 0):] + "_" + string(digest.Of(key))[:distinct]
}
