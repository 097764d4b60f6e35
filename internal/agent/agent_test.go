package agent_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sctf/sctf/internal/fake"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/tfrun"
	"github.com/sctf/sctf/internal/tfrun/engine"
)

func TestRunIsAnsweredAndLeavesNothingOpen(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		if err := r.perform(); err != nil {
			t.Fatal(err)
		}
		r.wantAnswer(run.Success, "")
		r.wantAtRest()
		res, rec := r.Resource(r.req.Target.ID), r.record()
		if res.CurrentRevision != rec.Revision || !res.HasState || !slices.Equal(r.Revisions, []string{"prune thing-a"}) {
			t.Errorf("record %+v, revisions %v", res, r.Revisions)
		}
		if log := r.Logs[rec.Result.Log]; !strings.HasPrefix(log, "Create of thing a (run ") || !strings.HasSuffix(log, "SUCCESS\n") {
			t.Errorf("the log is %q", log)
		}
	})
}

func TestHeartbeatKeepsALongRunFromBeingGivenUp(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.applyTakes(30*time.Minute, 0)
		r.start(t.Context(), 0)
		for range 31 {
			time.Sleep(time.Minute)
			r.reconcile()
		}
		r.wantAnswer(run.Success, "")
	})
}

func TestInterruptIsObeyedAtTheNextHeartbeat(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(t.Context(), 0)
		create := r.req
		r.submit(run.KindDelete)
		time.Sleep(r.Timing.Heartbeat + 6*time.Second)
		r.req = create
		r.wantAnswer(run.Failed, "apply failed: a newer request")
	})
}

func TestDeadlineInterruptsTerraformInTimeToAnswer(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.applyTakes(2*time.Hour, time.Minute)
		_ = r.perform()
		r.wantAnswer(run.Failed, "did not finish within the 3600 seconds")
		if r.wantAtRest(); time.Since(r.req.Time) != 56*time.Minute {
			t.Errorf("it ended after %s", time.Since(r.req.Time))
		}
	})
}

func TestSlowStopIsAnsweredBeforeTheDeadlineAndKeepsTheLease(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.applyTakes(2*time.Hour, 8*time.Minute)
		_, done := r.start(t.Context(), 0)
		time.Sleep(59 * time.Minute)
		if r.wantAnswer(run.Failed, "did not finish"); r.Resource(r.req.Target.ID).Lease == nil {
			t.Error("the lease passed while Terraform ran")
		}
		<-done
		r.wantAnswer(run.Failed, "did not finish")
		r.wantAtRest()
	})
}

func TestAnswerAtTheDeadlineStandsWhereS3CouldNotTakeIt(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(t.Context(), 0)
		time.Sleep(30 * time.Second)
		r.fail("SwapRun", errDown)
		time.Sleep(58*time.Minute + 30*time.Second)
		r.wantAnswer(run.Failed, "did not finish")
		r.on("SwapRun", nil)
		time.Sleep(time.Minute)
		if r.wantAnswer(run.Failed, "did not finish"); r.record().Result.Outcome != run.Failed {
			t.Errorf("the record has %+v", r.record().Result)
		}
	})
}

func TestAgentThatCannotRenewStopsTerraformBeforeTheHubGivesUp(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.applyTakes(time.Hour, time.Second)
		r.start(t.Context(), 0)
		r.fail("SwapRun", errDown)
		time.Sleep(r.Timing.Silence - time.Second)
		r.Do(func() {
			if r.Applying() > 0 {
				t.Error("Terraform still runs")
			}
		})
		r.on("SwapRun", nil)
		time.Sleep(time.Minute)
		r.wantAnswer(run.Failed, "could not renew")
	})
}

func TestFailureBeforeTheFenceIsAnsweredOrMovedByItsKind(t *testing.T) {
	for _, passing := range []error{syscall.ENOSPC, engine.ErrUnreachable, tfrun.ErrUnreachable} {
		withRig(t, func(t *testing.T, r *rig) {
			r.fail("Prepare", passing)
			if err := r.perform(); err == nil || !strings.HasPrefix(err.Error(), "init failed: ") || r.record().Result != nil {
				t.Fatalf("%v gave %v and %+v", passing, err, r.record().Result)
			}
			r.reconcile()
			r.fail("Prepare", errors.New("no such module"))
			_ = r.perform()
			r.wantAnswer(run.Failed, "init failed: no such module")
			r.wantAtRest()
		})
	}
}

func TestStaleAgentNeitherAppliesNorOverwritesTheLog(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		thaw, applies := make(chan struct{}), 0
		r.OnApply = func(string) { applies++ }
		var stale *fake.Process
		freeze := func(p *fake.Process) error {
			if p == stale || stale == nil {
				<-thaw
			}
			return nil
		}
		r.on("Prepare", freeze)
		stale, staleDone := r.start(t.Context(), 0)
		r.on("SwapRun", freeze)
		r.Machines[0].State = run.HostUnreachable
		time.Sleep(r.Timing.Silence)
		r.reconcile()
		if err := r.perform(); err != nil {
			t.Fatal(err)
		}
		close(thaw)
		<-staleDone
		r.wantAnswer(run.Success, "")
		if log := r.Logs[r.record().Result.Log]; applies != 1 || !strings.Contains(log, "on i-1") || len(r.Logs) != 2 {
			t.Errorf("%d applies, and the logs %q", applies, r.Logs)
		}
	})
}

func TestDeadAgentsRunIsRecoveredOnItsHost(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		first, _ := r.start(t.Context(), 0)
		r.Do(first.Kill)
		time.Sleep(time.Second)
		r.reconcile()
		if err := r.perform(); err != nil || r.Commands[1].Machine != r.Machines[0] {
			t.Fatalf("%v on %s", err, r.Commands[1].Machine.ID)
		}
		r.wantAnswer(run.Failed, "ended unexpectedly")
		r.wantAtRest()
	})
}

func TestSecondDeliveryOfACommandWaitsForTheFirst(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(t.Context(), 0)
		_, second := r.start(t.Context(), 0)
		if err := <-second; err != nil || r.record().Status != run.Closed {
			t.Errorf("it ended with %v while the run was %s", err, r.record().Status)
		}
		r.wantAnswer(run.Success, "")
	})
}

func TestSignalMovesARunBeforeTheFenceAndFailsItAfter(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		ctx, signal := context.WithCancel(t.Context())
		r.on("Prepare", func(*fake.Process) error { signal(); time.Sleep(time.Second); return context.Canceled })
		if _, done := r.start(ctx, 0); <-done == nil || r.record().Result != nil {
			t.Fatalf("the result is %+v", r.record().Result)
		}
		r.on("Prepare", nil)
		r.reconcile()
		ctx, signal = context.WithCancel(t.Context())
		_, done := r.start(ctx, 1)
		signal()
		<-done
		r.wantAnswer(run.Failed, "told to stop")
	})
}

func TestUnsavedStateIsRescuedAndRestoredByTheNextRun(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("SaveState", errDown)
		r.fail("Rescue", errDown)
		_, done := r.start(t.Context(), 0)
		time.Sleep(5 * time.Minute)
		if r.record().Result != nil {
			t.Fatal("the run ended with its state on the host alone")
		}
		r.on("Rescue", nil)
		<-done
		r.wantAnswer(run.Failed, "The state was rescued")
		r.on("SaveState", nil)
		r.submit(run.KindDelete)
		_ = r.perform()
		if r.wantAnswer(run.Success, ""); !maps.Equal(r.States, map[string]int{"thing-a": 0}) {
			t.Errorf("the states are %v", r.States)
		}
	})
}

func TestLockedStateFailsTheRunAndStaysLocked(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Locks["thing-a"] = "admin@laptop"
		_ = r.perform()
		if r.wantAnswer(run.Failed, `locked by "admin@laptop"`); r.record().ApplyStarted || len(r.Locks) != 1 {
			t.Errorf("locks %v", r.Locks)
		}
	})
}

func TestAnswerThatCannotBeSentIsLeftToTheHub(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("Answer", errDown)
		if err := r.perform(); err != nil || r.record().Status != run.Finished || r.Resource("thing-a").Lease != nil {
			t.Fatalf("%v, and the run is %s", err, r.record().Status)
		}
		r.reconcile()
		r.wantAnswer(run.Success, "")
		r.wantAtRest()
	})
}

func TestMovedRunKeepsItsLogUntilAnotherAgentStartsOne(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("Prepare", tfrun.ErrUnreachable)
		_ = r.perform()
		r.reconcile()
		if rec := r.record(); rec.Attempt != 2 || !strings.Contains(r.Logs[rec.LogToken], "init failed") {
			t.Errorf("attempt %d names the log %q", rec.Attempt, r.Logs[rec.LogToken])
		}
	})
}
