// Package tfe is the adapter of a delegation provider.
package tfe

import (
	"errors"

	"pinion/internal/delegation"
	"pinion/internal/digest"
	"pinion/internal/release"
)

// Open is a delegation.Opener.
func Open(release.Site, delegation.Request, digest.Digest) (delegation.Provider, error) {
	return nil, errors.ErrUnsupported
}
