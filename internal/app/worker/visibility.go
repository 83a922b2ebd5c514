package worker

import (
	"context"
	"sync"
	"time"

	"pinion/internal/adapter/forges"
	"pinion/internal/rules/target"
)

// visibilityLife spares the forge a request for each reload of a page, and still notices a repository that is made public.
const visibilityLife = time.Minute

// visibility caches whether a repository is private.
type visibility struct {
	forge    *forges.Settings
	location string

	mu        sync.Mutex
	asked     time.Time
	isPrivate bool
}

// private implements page.Private.
func (f *atForge) private(ctx context.Context, project target.Project) bool {
	v := f.visibilities[project]
	return v != nil && v.private(ctx, time.Now())
}

func (v *visibility) private(ctx context.Context, now time.Time) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if now.Sub(v.asked) >= visibilityLife {
		// Every reader shares the answer, so one who leaves must not cut it off.
		v.asked, v.isPrivate = now, v.forge.IsPrivate(context.WithoutCancel(ctx), v.location)
	}
	return v.isPrivate
}
