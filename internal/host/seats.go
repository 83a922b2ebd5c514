package host

import (
	"context"
	"sync"

	"go.temporal.io/sdk/worker"
)

// seats lets a worker ask the shared queue for work only while it has room. Temporal's own count would miss the
// saved plans, which are applied from another queue, and a busy worker would take work from an idle one.
type seats struct {
	capacity int

	mu    sync.Mutex
	taken int
	// freed is closed, and replaced, whenever a seat is given back.
	freed chan struct{}
}

func newSeats(capacity int) *seats { return &seats{capacity: capacity, freed: make(chan struct{})} }

// hold takes a seat even if none is free: a saved plan takes over from the activity that is about to end.
func (s *seats) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken++
	return sync.OnceFunc(func() { s.ReleaseSlot(nil) })
}

func (s *seats) try() (_ *worker.SlotPermit, freed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken >= s.capacity {
		return nil, s.freed
	}
	s.taken++
	return &worker.SlotPermit{}, nil
}

// ReserveSlot and the methods below implement worker.SlotSupplier.
func (s *seats) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	for {
		permit, freed := s.try()
		if permit != nil {
			return permit, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *seats) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit {
	permit, _ := s.try()
	return permit
}

func (s *seats) ReleaseSlot(worker.SlotReleaseInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
	close(s.freed)
	s.freed = make(chan struct{})
}

func (s *seats) MarkSlotUsed(worker.SlotMarkUsedInfo) {}

func (s *seats) MaxSlots() int { return s.capacity }

// tuner gives the seats to activities, and leaves all else as it is by default.
func (s *seats) tuner() (worker.WorkerTuner, error) {
	usual, err := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{})
	return seated{usual, s}, err
}

type seated struct {
	worker.WorkerTuner
	seats *seats
}

func (t seated) GetActivityTaskSlotSupplier() worker.SlotSupplier { return t.seats }
