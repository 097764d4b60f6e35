package run

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// The simulation plays one resource's requests against handlers and agents that are paused,
// duplicated and killed between any two store calls. The decisions and record changes are this
// package's own; actors_test.go stands in for the I/O around them.

const schedules = 10_000

func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(schedules) {
		w := play(seed, true)
		if w.violation != "" {
			t.Fatalf("seed %d: %s", seed, w.violation)
		}
		for what := range w.seen {
			seen[what]++
		}
	}
	t.Logf("schedules that met each case: %v", seen)
	for _, what := range []string{"SUCCESS", "FAILED", "conflict", "moved", "interrupted", "recovered", "cancelled", "terminated", "buried", "deadline"} {
		if seen[what] < 20 {
			t.Errorf("only %d schedules met %q, so the simulation says little about it", seen[what], what)
		}
	}
}

func TestSimulationFailsWithoutConditionalWrites(t *testing.T) {
	missing := map[string]bool{twoHolders: true, twoAnswers: true}
	for seed := uint64(0); seed < schedules && len(missing) > 0; seed++ {
		if w := play(seed, false); missing[w.violation] {
			t.Logf("seed %d: %s", seed, w.violation)
			delete(missing, w.violation)
		}
	}
	if len(missing) > 0 {
		t.Errorf("with plain writes, no schedule showed %v", slices.Collect(maps.Keys(missing)))
	}
}

const (
	twoHolders = "two runs hold the resource"
	twoAnswers = "a request got two different answers"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type world struct {
	*rand.Rand
	now    time.Time
	timing Timing
	// calm is when faults stop, so that what is owed can be checked at the end.
	calm time.Time
	// conditional is whether the store honours the version that a writer read.
	conditional bool
	actors      []*actor

	records     map[string]*Record
	versions    map[string]int
	ids         []string
	resource    *Resource
	hosts       []*simHost
	commands    map[string]*simCommand
	terraforms  []*simTerraform
	stateExists bool

	requests  []Request
	answers   map[string]Result
	violation string
	seen      map[string]bool
}

// actor is a process. It runs until it asks to sleep, and can be killed whenever it does.
type actor struct {
	w      *world
	wake   time.Time
	resume func() (time.Duration, bool)
	stop   func()
	yield  func(time.Duration) bool
	// died runs once if the actor is killed.
	died func()
	host *simHost
	over bool
}

type killed struct{}

func (w *world) spawn(delay time.Duration, body func(*actor)) *actor {
	a := &actor{w: w, wake: w.now.Add(delay)}
	a.resume, a.stop = iter.Pull(func(yield func(time.Duration) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				panic(r)
			}
		}()
		a.yield = yield
		body(a)
	})
	w.actors = append(w.actors, a)
	return a
}

func (a *actor) sleep(d time.Duration) {
	if !a.yield(d) {
		panic(killed{})
	}
}

// call is the time that one AWS call takes: short, or now and then a freeze of minutes.
func (a *actor) call() {
	if a.w.fault(150) {
		a.sleep(a.w.upTo(12 * time.Minute))
	} else {
		a.sleep(a.w.upTo(300 * time.Millisecond))
	}
}

func (a *actor) kill() {
	if !a.over {
		a.over = true
		if a.died != nil {
			a.died()
		}
	}
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) + 1 }

func (w *world) fault(oneIn int) bool { return w.now.Before(w.calm) && w.IntN(oneIn) == 0 }

func (w *world) violate(what string) {
	if w.violation == "" {
		w.violation = what
	}
}

func play(seed uint64, conditional bool) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, timing: DefaultTiming(), conditional: conditional,
		records: map[string]*Record{}, versions: map[string]int{}, commands: map[string]*simCommand{},
		answers: map[string]Result{}, seen: map[string]bool{},
	}
	// Fewer, longer heartbeats keep the schedules short.
	w.timing.Heartbeat = 30 * time.Second
	w.calm = epoch.Add(w.upTo(30 * time.Minute))
	w.addHost()
	w.addHost()
	stack := w.spawn(0, w.cloudFormation)
	w.spawn(w.upTo(time.Minute), func(a *actor) {
		for ; ; a.sleep(time.Minute) {
			w.reconcileSoon()
		}
	})
	for w.violation == "" && w.now.Sub(epoch) < 6*time.Hour && (!stack.over || !w.settled()) {
		w.step()
	}
	for _, a := range w.actors {
		a.stop()
	}
	if len(w.answers) < len(w.requests) {
		w.violate("a request was never answered")
	} else if !w.settled() {
		w.violate("a run or a lease stayed open")
	}
	return w
}

func (w *world) step() {
	a := slices.MinFunc(w.actors, func(a, b *actor) int { return a.wake.Compare(b.wake) })
	w.now = a.wake
	if a.host != nil && w.fault(200) {
		w.loseHost(a.host, w.IntN(2) == 0)
	} else if a.died != nil && w.fault(60) {
		a.kill()
	}
	if !a.over {
		d, more := a.resume()
		a.wake, a.over = w.now.Add(d), a.over || !more
	}
	w.actors = slices.DeleteFunc(w.actors, func(a *actor) bool {
		if a.over {
			a.stop()
		}
		return a.over
	})
}

func (w *world) settled() bool {
	// What is left besides the clock may still write.
	if len(w.actors) > 1 || len(w.answers) < len(w.requests) || w.resource != nil && w.resource.Lease != nil {
		return false
	}
	return !slices.ContainsFunc(w.ids, func(id string) bool { return w.records[id].Closed.IsZero() })
}

// cloudFormation sends a Create, some Updates and a Delete, and does not always await the answer.
func (w *world) cloudFormation(a *actor) {
	kinds := append(append([]Kind{KindCreate}, slices.Repeat([]Kind{KindUpdate}, w.IntN(3))...), KindDelete)
	for i, kind := range kinds {
		req := request(kind)
		req.RequestID, req.Digest, req.Rollback = fmt.Sprint(i), fmt.Sprint(w.IntN(2)), kind == KindUpdate && w.IntN(3) == 0
		req.Time = w.now.Truncate(time.Second)
		req.Deadline = req.Time.Add(time.Hour)
		if kind == KindDelete && len(w.answers) == 0 {
			req.PhysicalID = "invented"
		}
		w.requests = append(w.requests, req)
		for range 1 + w.IntN(3) {
			delay := w.upTo(400 * time.Millisecond)
			if w.fault(8) {
				delay = w.upTo(5 * time.Minute)
			}
			w.invoke(delay, req)
		}
		if w.IntN(3) == 0 {
			a.sleep(w.upTo([]time.Duration{time.Second, 8 * time.Second, 2 * time.Minute}[w.IntN(3)]))
			continue
		}
		for id := req.RunID(); w.answers[id].Status == "" && w.now.Before(req.Deadline); {
			a.sleep(20 * time.Second)
		}
	}
}

func (w *world) answer(rec *Record) {
	result := *rec.Result
	first, answered := w.answers[rec.ID]
	switch {
	case !answered && w.now.After(rec.Request.Deadline):
		w.violate("an answer came after the deadline")
	case !answered:
		w.answers[rec.ID], w.seen[string(result.Status)] = result, true
	case first.Status != result.Status || first.Cause != result.Cause || first.PhysicalID != result.PhysicalID:
		w.violate(twoAnswers)
	}
}

const resourceKey = "resource"

// admits is the store's condition on a write.
func (w *world) admits(key string, version int) bool {
	if w.conditional && w.versions[key] != version {
		w.seen["conflict"] = true
		return false
	}
	w.versions[key]++
	return true
}

func (a *actor) getRun(id string) (*Record, int) {
	a.call()
	return cloneRecord(a.w.records[id]), a.w.versions[id]
}

func (a *actor) putRun(rec *Record, version int) bool {
	a.call()
	if !a.w.admits(rec.ID, version) {
		return false
	}
	if a.w.records[rec.ID] == nil {
		a.w.ids = append(a.w.ids, rec.ID)
	}
	a.w.records[rec.ID] = cloneRecord(rec)
	return true
}

func (a *actor) updateRun(id string, change func(*Record) error) (*Record, error) {
	for {
		rec, version := a.getRun(id)
		if err := change(rec); err != nil || a.putRun(rec, version) {
			return rec, err
		}
	}
}

func (a *actor) getResource() (*Resource, int) {
	a.call()
	return cloneResource(a.w.resource), a.w.versions[resourceKey]
}

func (a *actor) putResource(res *Resource, version int) bool {
	a.call()
	if !a.w.admits(resourceKey, version) {
		return false
	}
	a.w.resource = cloneResource(res)
	return true
}

// updateResource reports whether change agreed.
func (a *actor) updateResource(change func(*Resource) bool) (*Resource, bool) {
	for {
		res, version := a.getResource()
		if res == nil || !change(res) {
			return res, false
		}
		if a.putResource(res, version) {
			return res, true
		}
	}
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func cloneRecord(rec *Record) *Record {
	if rec = clonePointer(rec); rec != nil {
		rec.Placement, rec.Result, rec.FailedAttempts = clonePointer(rec.Placement), clonePointer(rec.Result), slices.Clone(rec.FailedAttempts)
	}
	return rec
}

func cloneResource(res *Resource) *Resource {
	if res = clonePointer(res); res != nil {
		res.Successes = slices.Clone(res.Successes)
	}
	return res
}
