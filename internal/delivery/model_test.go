package delivery

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"pinion/internal/datadir"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/result"
	"pinion/internal/target"
)

// TestModel plays random histories on the real rules and the real ledger. Git, Temporal and OpenTofu are
// models, and the three promises are judged by what happens to the model's cloud.
func TestModel(t *testing.T) {
	histories := 1000
	if n, err := strconv.Atoi(os.Getenv("PINION_HISTORIES")); err == nil {
		histories = n
	}
	const batch = 1000
	seen := map[string]int{}
	for done := 0; done < histories && !t.Failed(); done += batch {
		for name, value := range map[string]int{"rapid.checks": min(batch, histories-done), "rapid.seed": 1 + done*batch, "rapid.steps": 16} {
			_ = flag.Set(name, strconv.Itoa(value))
		}
		_ = flag.Set("rapid.nofailfile", "true")
		t.Run(strconv.Itoa(done), func(t *testing.T) {
			dir, err := datadir.Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			l, err := ledger.Open(t.Context(), dir.Ledger())
			if err != nil {
				t.Fatal(err)
			}
			defer l.Close()
			rapid.Check(t, func(t *rapid.T) {
				seen["history"]++
				m := newModel(t, dir, l, target.Project(fmt.Sprint("p", seen["history"])), seen)
				t.Repeat(map[string]func(*rapid.T){
					"merge": m.merge, "revert": m.revert, "grant": m.grant, "start": m.start, "rerun": m.rerun,
					"advance": m.advance, "release": m.release, "retry": m.retry, "rush": m.rush, "crash": m.crash, "terminate": m.terminate, "reset": m.reset, "skip": m.skip,
				})
			})
		})
	}
	t.Log(seen)
	for _, event := range []string{"destroy", "crash", "approval", "observed", "Succeeded", "Failed", "Blocked", "Superseded"} {
		if seen[event] == 0 && !t.Failed() {
			t.Errorf("no history came to %s, so none says anything of it", event)
		}
	}
}

const modelLease = 30 * time.Second

var modelTargets = []target.Name{"net", "app"}

type model struct {
	t      *rapid.T
	engine *Engine
	seen   map[string]int
	repo   *modelRepo
	now    time.Time
	serial int

	cloud   map[target.Name]*modelCloud
	slots   map[string]*modelSlot
	running []*modelSlot
}

func newModel(t *rapid.T, dir datadir.Dir, l *ledger.Ledger, project target.Project, seen map[string]int) *model {
	m := &model{
		t: t, seen: seen, repo: newModelRepo(project), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC),
		cloud: map[target.Name]*modelCloud{}, slots: map[string]*modelSlot{},
	}
	for _, name := range modelTargets {
		m.cloud[name] = &modelCloud{used: map[string]bool{}}
	}
	l.Clock = func() time.Time { m.now = m.now.Add(time.Microsecond); return m.now }
	m.engine = New(Config{
		Projects: map[target.Project]*Project{project: {Name: project, main: "main", history: m.repo}}, Ledger: l, Scheduler: m,
		Dir: dir, Desk: &datadir.Desk{Worker: "model"}, Capacity: 8, Limits: job.Limits{Lease: modelLease},
	})
	// Most histories are about objects that exist.
	if rapid.IntRange(0, 9).Draw(t, "fresh") > 0 {
		m.launch(0, nil)
		for len(m.running) > 0 {
			m.running[0].step(nil)
		}
	}
	return m
}

func (m *model) Running(_ context.Context, id string) (bool, error)        { return m.slots[id] != nil, nil }
func (*model) StartApply(context.Context, result.RunID, job.Request) error { return nil }
func (*model) Workers(context.Context, job.Queue) int                      { return 1 }
func (*model) Link(result.RunID, string, string) string                    { return "" }

func (m *model) next() int { m.serial++; return m.serial }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (m *model) merge(t *rapid.T) {
	c, name := m.repo.head().clone(), rapid.SampledFrom(modelTargets).Draw(t, "target")
	config := c.configs[name]
	switch rapid.IntRange(0, 4).Draw(t, "edit") {
	case 0:
		config.approval = !config.approval
	case 1, 2:
		config.extra = !config.extra
	default:
		config.generation++
	}
	if c.configs[name] = config; rapid.Bool().Draw(t, "with permission") {
		c.grants[fmt.Sprint("c", m.next())] = name
	}
	m.repo.commits = append(m.repo.commits, c)
}

// revert brings back an earlier commit's content, its permission files included.
func (m *model) revert(t *rapid.T) {
	m.repo.commits = append(m.repo.commits, rapid.SampledFrom(m.repo.commits).Draw(t, "to").clone())
}

func (m *model) grant(t *rapid.T) {
	c := m.repo.head().clone()
	if held := slices.Sorted(maps.Keys(c.grants)); len(held) > 0 && rapid.Bool().Draw(t, "delete") {
		delete(c.grants, held[0])
	} else {
		c.grants[fmt.Sprint("c", m.next())] = rapid.SampledFrom(modelTargets).Draw(t, "target")
	}
	m.repo.commits = append(m.repo.commits, c)
}

func (m *model) start(t *rapid.T) { m.launch(len(m.repo.commits)-1, drawTargets(t)) }

func (m *model) rerun(t *rapid.T) {
	m.launch(rapid.IntRange(0, len(m.repo.commits)-1).Draw(t, "commit"), drawTargets(t))
}

func drawTargets(t *rapid.T) []target.Name {
	return rapid.SampledFrom([][]target.Name{nil, nil, {"net"}, {"app"}}).Draw(t, "targets")
}

func (m *model) launch(commit int, targets []target.Name) {
	id := fmt.Sprint("run", m.next())
	selection := must(m.engine.Pin(context.Background(), job.Start{
		Request: job.Request{Project: m.repo.project, Ref: strconv.Itoa(commit), Targets: targets}, Operation: result.Apply, Run: result.RunID(id), Execution: id,
	}))
	if selection.Verdict.Stops() {
		m.t.Fatalf("%+v", selection)
	}
	for _, name := range modelTargets {
		if i := slices.IndexFunc(selection.Items, func(item job.Item) bool { return item.Name == name }); i >= 0 {
			m.running = append(m.running, &modelSlot{model: m, commit: commit, attempt: job.Attempt{Work: job.Work{Run: selection.Run, Item: selection.Items[i]}}})
		} else if len(targets) == 0 {
			m.wantGreen(name, commit, selection.Run.Started)
		}
	}
}

func (m *model) pick(t *rapid.T, test func(*modelSlot) bool) *modelSlot {
	if fit := slices.DeleteFunc(slices.Clone(m.running), func(s *modelSlot) bool { return !test(s) }); len(fit) > 0 {
		return fit[rapid.IntRange(0, len(fit)-1).Draw(t, "slot")]
	}
	t.Skip("no slot is at that point")
	return nil
}

func (m *model) advance(t *rapid.T) {
	s := m.pick(t, func(*modelSlot) bool { return true })
	for range rapid.IntRange(1, 3).Draw(t, "steps") {
		s.step(t)
	}
}

// rush takes a slot to the middle of its write, or from there to its end.
func (m *model) rush(t *rapid.T) { m.pick(t, func(*modelSlot) bool { return true }).rushOn(t) }

func (s *modelSlot) rushOn(t *rapid.T) {
	for range 8 {
		if s.step(t); s.at == writing || s.at == looking || s.at == over {
			return
		}
	}
}

// release is the usual course, which the other actions disturb: a merge, and its Apply as far as a write.
func (m *model) release(t *rapid.T) {
	m.merge(t)
	m.retry(t)
}

func (m *model) retry(t *rapid.T) {
	before := len(m.running)
	m.start(t)
	for _, s := range slices.Clone(m.running[before:]) {
		s.rushOn(t)
	}
	switch writes := slices.ContainsFunc(m.running, func(s *modelSlot) bool { return s.at == writing }); rapid.IntRange(0, 3).Draw(t, "then") {
	case 0:
		if writes {
			m.crash(t)
		}
		fallthrough
	case 1, 2:
		for _, s := range slices.Clone(m.running) {
			s.rushOn(t)
		}
	}
}

// crash kills the worker: each write has done a part of its work, and may not have saved its state.
func (m *model) crash(t *rapid.T) {
	m.pick(t, func(s *modelSlot) bool { return s.at == writing })
	for _, s := range m.running {
		if s.at == writing {
			m.seen["crash"]++
			s.write(rapid.IntRange(0, len(s.plan.Changes)).Draw(t, "changes made"), rapid.Bool().Draw(t, "state saved"))
			s.cloud().unseen, s.at = m.now, observing
		}
	}
	if rapid.IntRange(0, 3).Draw(t, "lease lapses") > 0 {
		m.now = m.now.Add(2 * modelLease)
	}
}

// terminate frees a slot. Its activities go on, as they may on a worker that has not heard of it.
func (m *model) terminate(t *rapid.T) {
	s := m.pick(t, func(s *modelSlot) bool { return m.slots[s.attempt.ID().Slot()] == s })
	delete(m.slots, s.attempt.ID().Slot())
}

// skip has a slot report success for a write that it never made, as a faulty workflow would.
func (m *model) skip(t *rapid.T) {
	before := len(m.running)
	m.start(t)
	for _, s := range slices.Clone(m.running[before:]) {
		for range beginning {
			s.step(t)
		}
		if s.at == beginning {
			s.at = reporting
		}
	}
}

// reset goes on from an earlier point, with what was known there, beside whatever the old execution still does.
func (m *model) reset(t *rapid.T) {
	s := m.pick(t, func(s *modelSlot) bool { return len(s.earlier) > 0 })
	again := s.earlier[rapid.IntRange(0, len(s.earlier)-1).Draw(t, "point")]
	m.running, m.slots[s.attempt.ID().Slot()] = append(m.running, &again), &again
}
