// Package agent performs one run on a host. steps.go has the run on one screen; conclude.go how it
// is answered whatever happened.
package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sctf/sctf/internal/host"
	"github.com/sctf/sctf/internal/retry"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/source/cloudformation"
)

// Agent is one process on one host.
type Agent struct {
	Config
	id        string
	aws       aws.Config
	store     *s3store.Store
	responder *cloudformation.Responder
	events    *slog.Logger
	echo      io.Writer
}

// New returns an agent that reports its own events to a logger, and echoes the run's log.
func New(cfg aws.Config, c Config, events *slog.Logger, echo io.Writer) *Agent {
	return &Agent{
		Config: c, id: rand.Text(), aws: cfg, events: events, echo: echo,
		store: s3store.New(cfg, c.Buckets), responder: cloudformation.NewResponder(aws.ToString(cfg.BaseEndpoint)),
	}
}

// Run performs a run, or winds up one whose agent died on this host. Cancelling ctx interrupts it.
// An error means that the run is left to the hub, which shows the error if no host can do better.
func (a *Agent) Run(ctx context.Context, runID string) error {
	if !run.IsID(runID) {
		return fmt.Errorf("%.80q is not a run id", runID)
	}
	unlock, err := a.lock(ctx, runID)
	if unlock == nil {
		return err
	}
	defer unlock()
	rec, tag, err := a.store.Run(ctx, runID)
	if err != nil {
		return err
	}
	if a.needsRecovery(rec) {
		return a.recover(ctx, rec, tag)
	}
	// Whatever an earlier attempt left here changed nothing.
	if err := a.clear(ctx, runID); err != nil {
		return err
	}
	if !rec.On(a.Instance) || rec.Placement.Agent != "" || rec.Result != nil {
		a.events.Info("the run is not waiting for this command")
		return nil
	}
	slot, err := a.takeSlot(ctx, runID)
	if err != nil {
		return err
	}
	j, err := a.newJob(rec, tag, slot)
	if err != nil {
		return errors.Join(err, slot.Release())
	}
	defer j.log.Close()
	err = j.keeper.update(ctx, func(rec *run.Record) error { return rec.Claim(a.Instance, a.Command, a.id, time.Now()) })
	if errors.Is(err, run.ErrLost) {
		return slot.Release()
	} else if err != nil {
		return errors.Join(err, slot.Release())
	}
	return j.conduct(ctx, j.work)
}

// lock makes this the run's only agent on the host. It returns nil where another command has the
// run. A second delivery of the same command waits instead: if it ended, SSM would report the
// command as ended while the first still works.
func (a *Agent) lock(ctx context.Context, runID string) (unlock func(), err error) {
	for {
		if unlock, err = a.Host.LockRun(ctx, runID, false); !errors.Is(err, host.ErrBusy) {
			return unlock, err
		}
		switch rec, _, unread := a.store.Run(ctx, runID); {
		case unread != nil, rec.On(a.Instance) && rec.Placement.Agent == "":
			// Not known yet whose it is. To wait for the lock would take one of SSM's workers for the whole run.
		case rec.On(a.Instance) && rec.Placement.Command == a.Command:
			return a.Host.LockRun(ctx, runID, true)
		default:
			a.events.Info("another agent on this host has the run")
			return nil, nil
		}
		if !pause(ctx, a.Timing.Retry, nil) {
			return nil, err
		}
	}
}

func (a *Agent) needsRecovery(rec *run.Record) bool {
	return rec.On(a.Instance) && rec.ApplyStarted && rec.Exit == nil
}

// takeSlot frees what dead agents left, checks that the host is fit, and takes a slot.
func (a *Agent) takeSlot(ctx context.Context, runID string) (slot *host.Slot, err error) {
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
		err = errors.Join(err, a.clearIfSettled(ctx, id))
	}
	if err != nil {
		a.events.Warn("a dead agent's slot was not freed", "cause", err)
	}
}

// clearIfSettled frees another run's slot, unless it may hold state that the bucket lacks.
func (a *Agent) clearIfSettled(ctx context.Context, runID string) error {
	unlock, err := a.Host.LockRun(ctx, runID, false)
	if errors.Is(err, host.ErrBusy) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	rec, _, err := a.store.Run(ctx, runID)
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
	if err := workspaceOf(slot).WaitEnded(ctx); err != nil {
		return fmt.Errorf("the Terraform of run %s is still stopping: %w", runID, err)
	}
	return slot.Release()
}
