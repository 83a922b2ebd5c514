package tofu

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"pinion/internal/digest"
	"pinion/internal/endpoint"
)

// Cache is a provider cache that roots and workers share.
type Cache struct {
	Dir string
	// warm holds each set of providers that an init has installed.
	warm sync.Map
}

// NewCache keeps providers in dir.
func NewCache(dir string) *Cache { return &Cache{Dir: dir} }

// use runs an init. OpenTofu does not guard its cache well, so the first init of a set of providers runs alone.
func (c *Cache) use(ctx context.Context, providers digest.Digest, init func() error) error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(c.Dir, ".pinion.lock"))
	defer lock.Close()
	for {
		try := lock.TryLock
		if _, warm := c.warm.Load(providers); warm {
			try = lock.TryRLock
		}
		if locked, err := try(); err != nil {
			return err
		} else if locked {
			break
		}
		if err := endpoint.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	err := init()
	if err == nil {
		c.warm.Store(providers, true)
	}
	return err
}
