package cloudrun

import (
	"context"
	"errors"

	"pinion/internal/discovery"
	"pinion/internal/release"
)

// List is a discovery.Lister.
func List(ctx context.Context, site release.Site, scope discovery.Scope) ([]discovery.Found, error) {
	return nil, errors.ErrUnsupported
}
