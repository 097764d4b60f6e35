package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sctf/sctf/internal/host"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/tfrun"
)

// recover winds up a run whose agent died on this host after the fence. Holding the run's lock
// proves that the agent is dead; waiting on the workspace proves the same of its Terraform.
func (a *Agent) recover(ctx context.Context, rec *run.Record, tag s3store.ETag) error {
	// The run's slot outlives its agent, so this is the same slot with everything in it.
	slot, err := a.Host.Acquire(rec.ID)
	if errors.Is(err, host.ErrNoSlot) {
		return fmt.Errorf("the run's workspace is gone, and %w", err)
	} else if err != nil {
		return err
	}
	j, err := a.newJob(rec, tag, slot)
	if err != nil {
		return err
	}
	defer j.log.Close()
	j.begun, j.touched = true, true
	err = j.keeper.update(ctx, func(rec *run.Record) error {
		if !a.needsRecovery(rec) {
			return run.ErrLost
		}
		rec.Placement.Agent = a.id
		if rec.Placement.Command != a.Command {
			rec.Placement.Recovery, rec.Placement.RecoveryAt = a.Command, time.Now()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return j.conduct(ctx, j.salvage)
}

// salvage waits for the Terraform that the supervisor has interrupted, and completes the journal.
func (j *job) salvage(context.Context) (run.Result, error) {
	j.log.Printf("The agent ended unexpectedly. Waiting for Terraform to save its state and stop")
	err := j.workspace.WaitEnded(j.alive)
	if err == nil {
		// This agent does not know the run's secrets, so it cannot tell which ids hold one.
		blind := len(j.req.Spec.SecretVariables) > 0
		err = j.workspace.Replay(func(c tfrun.Change) { j.journal(c, blind) })
	}
	if err != nil {
		j.warn("Terraform's last reports could not be read: %v", err)
	}
	return run.Failure("", fmt.Sprintf("the agent on host %s ended unexpectedly, so Terraform was interrupted", j.Instance)), nil
}
