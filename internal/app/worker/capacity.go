package worker

import (
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// perCore allows for a Target spending most of its time waiting for a cloud.
	perCore = 4
	// memoryEach is what OpenTofu and the AWS provider need for a small root, and memoryKept is for the worker and Temporal.
	memoryEach = 1 << 30
	memoryKept = 1 << 30
	// mostAtOnce spares a cloud's limits on requests.
	mostAtOnce = 16
)

// DefaultCapacity follows the cores and the memory of this machine or, in a container, its share of them.
func DefaultCapacity() int {
	memory, _ := memlimit.FromSystem() // Then it is 0, and one Target runs at a time.
	if share, err := memlimit.FromCgroup(); err == nil {
		memory = min(memory, share)
	}
	return capacityFor(runtime.GOMAXPROCS(0), memory)
}

func capacityFor(cores int, memory uint64) int {
	fit := (max(memory, memoryKept) - memoryKept + memoryEach/2) / memoryEach
	return max(min(perCore*cores, int(min(fit, mostAtOnce))), 1)
}
