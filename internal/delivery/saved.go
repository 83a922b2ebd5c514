package delivery

import (
	"sync"
	"time"

	"pinion/internal/record"
)

const (
	// planLife is how long a saved plan waits for its apply. After that, the slot plans again.
	planLife = 2 * time.Minute
	// seatLife is how long it keeps other work off its worker meanwhile.
	seatLife = 5 * time.Second
)

type savedPlan struct {
	*bench
	survey
	leaveSeat func()
}

// savedPlans are those on this worker. Each can be taken once.
type savedPlans struct{ byID sync.Map }

func (s *savedPlans) keep(id record.PlanID, plan savedPlan) {
	plan.leaveSeat = plan.holdSeat(seatLife)
	s.byID.Store(id, plan)
	time.AfterFunc(planLife, func() { s.discard(id) })
}

func (s *savedPlans) take(id record.PlanID) (savedPlan, bool) {
	value, _ := s.byID.LoadAndDelete(id)
	plan, found := value.(savedPlan)
	return plan, found
}

func (s *savedPlans) discard(id record.PlanID) {
	if plan, found := s.take(id); found {
		plan.leaveSeat()
		plan.close()
	}
}

// holdSeat keeps other work off this worker until leave is called, and no longer than the limit.
func (e *Engine) holdSeat(limit time.Duration) (leave func()) {
	if e.HoldSeat == nil {
		return func() {}
	}
	release := e.HoldSeat()
	impatience := time.AfterFunc(limit, release)
	return func() { impatience.Stop(); release() }
}
