package tofu

import (
	"os"

	"pinion/internal/platform/process"
)

// Up to these sizes, most of what OpenTofu and its providers hold is their schemas.
const (
	fewObjects = 500
	smallPlan  = 256 << 10
)

// environment has OpenTofu and its providers collect garbage less often, which saves a sixth or more of their time. That
// would multiply the memory of a large root, and it is not imposed on the root's own programs or over --pass-env GOGC.
func (r *Root) environment(startsPrograms bool) process.Env {
	if r.Env["GOGC"] != "" || startsPrograms || r.Objects > fewObjects || size(r.savedPlan()) > smallPlan {
		return r.Env
	}
	// Nothing tells the size of a first plan. The soft limit takes the pace back if it turns out large.
	return process.Env{"GOGC": "400", "GOMEMLIMIT": "768MiB"}.With(r.Env)
}

func size(file string) int64 {
	info, err := os.Stat(file)
	if err != nil {
		return 0
	}
	return info.Size()
}
