package delivery

import (
	"sync"
	"time"

	"pinion/internal/record"
)

// planLife is how long a saved plan waits for its apply. After that, the slot plans again.
const planLife = 2 * time.Minute

type savedPlan struct {
	*bench
	survey
}

// savedPlans are those on this worker. Each can be taken once.
type savedPlans struct{ byID sync.Map }

func (s *savedPlans) keep(id record.PlanID, plan savedPlan) {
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
		plan.close()
	}
}
