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
	leave := plan.HoldSeat()
	impatience := time.AfterFunc(seatLife, leave)
	plan.leaveSeat = func() { impatience.Stop(); leave() }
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
