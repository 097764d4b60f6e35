package hub_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sctf/sctf/internal/run"
)

func (r *rig) wantGaveWay(plan run.Request) {
	r.t.Helper()
	if result := r.Run(plan.RunID()).Result; result == nil || result.Cause != run.ErrGaveWay.Error() {
		r.t.Fatalf("the plan has the result %+v", result)
	}
}

func TestReadOnlyRunLeavesTheResourceAsItWas(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.created("a")
		before, calls := r.Resource("thing-a"), len(r.Revisions)
		plan := r.plan("a")
		r.startAgent()
		r.wantStatus(plan, run.Preparing)
		during := r.Resource("thing-a")
		r.after(2)
		r.wantAtRest()
		if diff := cmp.Diff(before, during) + cmp.Diff(before, r.Resource("thing-a")); diff != "" || len(r.Revisions) != calls {
			t.Errorf("revisions %v, record:\n%s", r.Revisions, diff)
		}
		if result := r.Run(plan.RunID()).Result; result.Outcome != run.Success {
			t.Errorf("got %+v", result)
		}
	})
}

func TestReadOnlyRunDoesNotInterruptAnApply(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.AddMachine(1)
		r.created("a")
		update := r.submit(run.KindUpdate, "a")
		r.startAgent()
		r.wantGaveWay(r.plan("a"))
		r.after(2)
		r.wantAnswer(update, run.Success, "")
	})
}

func TestRequestDoesNotWaitForAReadOnlyRunOfItsResource(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.AddMachine(1)
		r.created("a")
		plan := r.plan("a")
		r.startAgent()
		r.Do(func() { r.Durations = func() (time.Duration, time.Duration) { return time.Second, time.Second } })
		update := r.submit(run.KindUpdate, "a")
		r.startAgent()
		time.Sleep(time.Second)
		r.wantAnswer(update, run.Success, "")
		// No reconcile tells the plan's agent, so it has to notice by itself.
		time.Sleep(time.Minute)
		r.wantGaveWay(plan)
	})
}

func TestReadOnlyRunGivesItsSlotToARequest(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.created("a")
		running := r.plan("a")
		r.startAgent()
		waiting, create := r.plan("a"), r.submit(run.KindCreate, "b")
		time.Sleep(20 * time.Second)
		r.check(r.hub().CommandEnded(t.Context(), r.host.ID, r.Commands[1].ID))
		r.wantGaveWay(running)
		r.wantStatus(create, run.Placed)
		r.wantStatus(waiting, run.Queued)
	})
}

func TestReadOnlyRunThatHasNotStartedGivesItsSlotAtOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.created("a")
		plan := r.plan("a")
		r.wantStatus(r.submit(run.KindCreate, "b"), run.Placed)
		r.wantGaveWay(plan)
	})
}

func TestReadOnlyRunOfAnUnknownResourceMakesNoRecord(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		result := r.Run(r.plan("a").RunID()).Result
		if r.wantAtRest(); !strings.Contains(result.Cause, "no record of thing a") || len(r.Resources) > 0 {
			t.Errorf("got %+v and %v", result, r.Resources)
		}
	})
}

func TestReadOnlyRunGivesWayOnTheOnlyHostThatARequestMayUse(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.created("a")
		plan := r.plan("a")
		r.Do(func() { r.Durations = func() (time.Duration, time.Duration) { return time.Hour, time.Second } })
		r.startAgent()
		r.AddMachine(1) // No command ever starts here, so the Create is moved away and this slot is free again.
		create := r.submit(run.KindCreate, "b")
		r.after(3)
		if r.wantGaveWay(plan); !r.Run(create.RunID()).On(r.host.ID) {
			t.Errorf("the Create is placed %+v", r.Run(create.RunID()).Placement)
		}
	})
}

func TestReadOnlyRunKeepsASlotThatNoRequestCanUse(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.created("a")
		r.AddMachine(1)
		r.submit(run.KindCreate, "b")
		r.startAgent()
		plan := r.plan("a")
		r.wantStatus(r.submit(run.KindDelete, "b"), run.Queued) // It waits for the lease, not for a slot.
		r.wantStatus(plan, run.Placed)
	})
}
