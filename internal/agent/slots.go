package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/sctf/sctf/internal/host"
	"github.com/sctf/sctf/internal/retry"
	"github.com/sctf/sctf/internal/s3store"
)

// takeSlot frees what dead agents left, checks that the host is fit, and takes a slot.
func (a *Agent) takeSlot(ctx context.Context, runID string) (slot Slot, err error) {
	waiting, cancel := context.WithTimeout(ctx, a.Timing.Start/3)
	defer cancel()
	final := func(err error) bool { return !errors.Is(err, host.ErrNoSlot) }
	err = retry.Do(waiting, a.Timing.Retry/4, final, func() error {
		a.clearAbandoned(ctx)
		if err := a.Host.Check(ctx); err != nil {
			return err
		}
		slot, err = a.Host.Acquire(runID)
		return err
	})
	return slot, err
}

func (a *Agent) clearAbandoned(ctx context.Context) {
	ids, err := a.Host.Abandoned()
	for _, id := range ids {
		err = errors.Join(err, a.clearIfSaved(ctx, id))
	}
	if err != nil {
		a.Events.Warn("a dead agent's slot was not freed", "cause", err)
	}
}

// clearIfSaved frees another run's slot, unless it may hold state that the bucket lacks.
func (a *Agent) clearIfSaved(ctx context.Context, runID string) error {
	unlock, err := a.Host.LockRun(ctx, runID, false)
	if errors.Is(err, host.ErrBusy) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	rec, _, err := a.Store.Run(ctx, runID)
	if errors.Is(err, s3store.ErrNotFound) || err == nil && !a.needsRecovery(rec) {
		return a.clear(ctx, runID)
	}
	return err
}

// clear frees the slot that a run has on this host, if any, once its Terraform has ended.
func (a *Agent) clear(ctx context.Context, runID string) error {
	slot, err := a.Host.Find(runID)
	if slot == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.Timing.Start/3)
	defer cancel()
	if err := slot.WaitEnded(ctx); err != nil {
		return fmt.Errorf("the Terraform of run %s is still stopping: %w", runID, err)
	}
	return slot.Release()
}
