package e2e_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/fleet"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/run"
)

var revisionPut = gateway.Match{Principal: byAgent, Action: "s3:PutObject", Resource: "*/sctf/revisions/*"}

// killAgentAt sends a Create, and kills its agent in the middle of the first call that matches.
func (r trial) killAgentAt(call gateway.Match) cfn.Request {
	r.T.Helper()
	gate := r.Gateway.Inject(gateway.Fault{Match: call, Times: 1, Hold: true, Drop: true})
	create := r.send("Create")
	r.awaitFault(gate, 1)
	r.hostOf(create).Signal(syscall.SIGKILL)
	gate.Clear()
	return create
}

func TestFaultAgentKilledBeforeApply(t *testing.T) {
	r := newTrial(t, withHosts(2, 1))
	create := r.killAgentAt(revisionPut)
	r.Await(create).Succeeded()
	if rec := r.record(create); len(rec.FailedAttempts) != 1 || rec.On(rec.FailedAttempts[0].Instance) {
		t.Errorf("the run was placed %+v after %+v", rec.Placement, rec.FailedAttempts)
	}
	r.wantDeletable()
}

func TestFaultAgentEndedDuringApply(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(trial)
		cause string
	}{
		"SIGKILL":           {func(r trial) { r.Host(0).Signal(syscall.SIGKILL) }, "ended unexpectedly"},
		"command cancelled": {func(r trial) { r.Fleet.Cancel(r.Fleet.Commands()[0].ID) }, "ended unexpectedly"},
		"SIGTERM":           {func(r trial) { r.Host(0).Signal(syscall.SIGTERM) }, "told to stop"},
	} {
		t.Run(name, func(t *testing.T) {
			// With one slot, the Delete also shows that the dead agent's slot comes free.
			r := newTrial(t, withHosts(1, 1))
			create := r.midApply()
			c.end(r)
			if answer := r.Await(create).Failed(c.cause); strings.Contains(answer.Reason, "Not in the state") {
				t.Errorf("Terraform was not given time to save: %s", answer.Reason)
			}
			r.wantDeletable()
			r.wantWorkspace(create, false)
		})
	}
}

func TestFaultAgentKilledAfterApply(t *testing.T) {
	t.Run("before it stores the result", func(t *testing.T) {
		r := newTrial(t)
		r.Await(r.killAgentAt(gateway.Match{Action: "kms:Sign"})).Failed("ended unexpectedly")
		r.wantDeletable()
	})
	t.Run("before it delivers the result", func(t *testing.T) {
		r := newTrial(t)
		r.Await(r.killAgentAt(answerPut)).Succeeded().WantData("Outputs.text", "one")
		r.wantDeletable()
	})
}

func TestFaultLeasePassesOnlyOnceTerraformHasEnded(t *testing.T) {
	r := newTrial(t)
	create := r.midApply()
	saving := r.Gateway.Inject(gateway.Fault{Match: statePut, Hold: true})
	r.Host(0).Signal(syscall.SIGKILL)
	r.awaitFault(saving, 1)
	remove := r.send("Delete")
	r.awaitQueued(remove)
	r.awaitRecord(create, "in recovery", func(rec *run.Record) bool { return rec.Placement.Recovery != "" })
	r.Reconcile()
	r.wantLease(create)
	r.wantUnanswered(remove)

	saving.Clear()
	r.Await(remove).Succeeded()
	r.folder.WantHistory("+file=one -file=one")
	r.wantAtRest()
}

// freeze stops the agent of a run that is mid-apply, and lets the hub give up on it. The Delete
// of the rollback then has to wait, since silence proves nothing.
func (r trial) freeze() (create, remove cfn.Request) {
	r.T.Helper()
	create = r.midApply()
	r.Host(0).Signal(syscall.SIGSTOP)
	r.backdate(create, longWait)
	r.reconcileUntilAnswered(create).Failed("silent", r.Host(0).ID)
	remove = r.send("Delete")
	r.awaitQueued(remove)
	r.Reconcile()
	r.wantLease(create)
	r.wantUnanswered(remove)
	return create, remove
}

func TestFaultFrozenAgent(t *testing.T) {
	for name, thaw := range map[string]func(trial, cfn.Request){
		"wakes after its run was failed": func(r trial, _ cfn.Request) { r.Host(0).Signal(syscall.SIGCONT) },
		"wakes to find the apply complete": func(r trial, _ cfn.Request) {
			r.folder.Release()
			harness.Eventually(r.T, "Terraform to save its outputs", func() bool {
				state := r.State(harness.Product)
				return state != nil && len(state.Outputs) > 0
			})
			r.Host(0).Signal(syscall.SIGCONT)
		},
		"never wakes": func(r trial, create cfn.Request) {
			r.backdate(create, longWait)
			r.Reconcile()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t)
			create, remove := r.freeze()
			thaw(r, create)
			r.Await(remove).Succeeded()
			r.folder.WantHistory("+file=one -file=one")
			r.wantAtRest()
			if untracked := r.Resource(harness.Product).Untracked; len(untracked) > 0 || r.Host(0).State() != fleet.Running {
				t.Errorf("the host is %s, and untracked are %v", r.Host(0).State(), untracked)
			}
		})
	}
}

func TestFaultFrozenAgentWakesAfterItsRunWasMoved(t *testing.T) {
	r := newTrial(t, withHosts(2, 1))
	// Cancelling is best effort; here it fails, so that only the record keeps the old agent out.
	r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "ssm:CancelCommand"}, Err: gateway.Denied})
	gate := r.Gateway.Inject(gateway.Fault{Match: revisionPut, Times: 1, Hold: true})
	create := r.send("Create")
	r.awaitFault(gate, 1)
	frozen := r.hostOf(create)
	frozen.Signal(syscall.SIGSTOP)
	gate.Clear()
	r.folder.Hold()
	r.backdate(create, longWait)
	r.reconcileUntil("the apply on the other host", func() bool { return r.folder.Has("held") })

	frozen.Signal(syscall.SIGCONT)
	harness.Eventually(t, "the old agent to give up", frozen.Idle)
	r.wantUnanswered(create)
	r.wantLease(create)
	r.folder.Release()
	r.Await(create).Succeeded()
	r.wantDeletable()
}

func TestFaultSilentUnreachableHostIsTerminated(t *testing.T) {
	r := newTrial(t)
	create := r.midApply()
	file := r.record(create).Journal[0]
	lost := r.Host(0)
	lost.Crash()
	r.backdate(create, longWait)
	r.reconcileUntilAnswered(create).Failed("silent", "terraform_data.file (id "+file.ID+")", "terraform_data.gate (started")
	remove := r.send("Delete")
	r.awaitQueued(remove)
	if r.Reconcile(); lost.State() != fleet.Running {
		t.Fatalf("a host that SSM still reaches is %s", lost.State())
	}
	r.wantLease(create)

	lost.SetPing(fleet.ConnectionLost)
	if r.Reconcile(); lost.State() != fleet.Terminated {
		t.Fatalf("the silent, unreachable host is %s", lost.State())
	}
	_, err := r.AddHost(t.Context())
	harness.Check(t, err)
	r.reconcileUntilAnswered(remove).Succeeded()
	r.wantAtRest()
	if untracked := r.Resource(harness.Product).Untracked; !slices.Contains(untracked, file) {
		t.Errorf("after the Delete the resource record names only %v", untracked)
	}
	if printed, _ := r.Printed(); !strings.Contains(printed, `"RunsLost":1`) {
		t.Error("no lost run was counted")
	}
}

func TestFaultHostRebootsMidApply(t *testing.T) {
	r := newTrial(t)
	create := r.midApply()
	r.Host(0).Crash()
	harness.Eventually(t, "the host's processes to end", r.Host(0).Idle)
	r.Host(0).Boot()
	r.Await(create).Failed("ended unexpectedly", "terraform_data.file (id ")
	r.folder.WantHistory("+file=one")

	// The dead Terraform's lock must not keep the next one out.
	r.folder.Release()
	r.Ask(r.Request("Update", r.props("two"), r.props("one"))).Succeeded()
	r.wantAtRest()
}
