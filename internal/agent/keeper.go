package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
)

var errUnrenewed = errors.New("the agent could not renew its run in S3, so it stopped Terraform")

// keeper writes the run's record. Every write is a heartbeat, and carries the journal and the
// progress so far.
type keeper struct {
	store  *s3store.Store
	runID  string
	agent  string
	timing run.Timing

	// turn is held for a write. Unlike a mutex, waiting for it can be given up.
	turn chan struct{}
	// rec is the stored record at tag, or nil where it has to be read again.
	rec *run.Record
	tag s3store.ETag
	// urgent asks for a write ahead of the next heartbeat.
	urgent chan struct{}

	mu       sync.Mutex
	renewed  time.Time
	journal  []run.Entry
	progress run.Progress
}

func newKeeper(a *Agent, rec *run.Record, tag s3store.ETag) *keeper {
	k := &keeper{
		store: a.store, runID: rec.ID, agent: a.id, timing: a.Timing, rec: rec, tag: tag,
		turn: make(chan struct{}, 1), urgent: make(chan struct{}, 1), renewed: time.Now(),
	}
	if rec.ApplyStarted {
		k.journal, k.progress = slices.Clone(rec.Journal), rec.Progress
	}
	return k
}

// A write is given up after this long, so that a hung connection becomes a retry.
const writeLimit = 15 * time.Second

// update changes the record and stores it, or returns ErrLost where this agent does not hold it
// afterwards. change may be called again on a newer version, and must not keep the record.
func (k *keeper) update(ctx context.Context, change func(*run.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		if err := k.write(ctx, change); !errors.Is(err, s3store.ErrConflict) {
			return err
		}
	}
}

func (k *keeper) write(ctx context.Context, change func(*run.Record) error) (err error) {
	rec, tag := k.rec, k.tag
	k.rec = nil
	if rec == nil {
		if rec, tag, err = k.store.Run(ctx, k.runID); err != nil {
			return err
		}
	}
	if !rec.Closed.IsZero() {
		return run.ErrLost
	}
	if err := change(rec); err != nil {
		return err
	}
	if !rec.HeldBy(k.agent) {
		return run.ErrLost
	}
	now := time.Now()
	k.mu.Lock()
	rec.Placement.Heartbeat, rec.Journal, rec.Progress = now, slices.Clone(k.journal), k.progress
	k.mu.Unlock()
	if tag, err = k.store.SwapRun(ctx, rec, tag); err != nil {
		return err
	}
	k.rec, k.tag = rec, tag
	k.mu.Lock()
	k.renewed = now
	k.mu.Unlock()
	return nil
}

// beat renews the run until ctx ends, and calls stop whenever the run must not go on.
func (k *keeper) beat(ctx context.Context, stop context.CancelCauseFunc) {
	for pause(ctx, k.timing.Heartbeat, k.urgent) {
		var cause error
		err := k.update(ctx, func(rec *run.Record) error {
			if cause = nil; rec.Result != nil {
				cause = run.ErrLost
			} else if rec.Interrupt != "" {
				cause = run.Interrupted(rec.Interrupt)
			}
			return nil
		})
		if errors.Is(err, run.ErrLost) {
			stop(err)
			return
		} else if cause != nil {
			stop(cause)
		}
		// Changes come in bursts; one write serves a burst.
		pause(ctx, k.timing.Heartbeat/50, nil)
	}
}

// watch calls stop once the run has gone unrenewed for too long, even while a write hangs.
func (k *keeper) watch(ctx context.Context, stop context.CancelCauseFunc) {
	for left := k.timing.Unrenewed(); left > 0; {
		if !pause(ctx, left, nil) {
			return
		}
		k.mu.Lock()
		left = k.timing.Unrenewed() - time.Since(k.renewed)
		k.mu.Unlock()
	}
	stop(errUnrenewed)
}

// pause waits for d or for wake, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// note changes the progress that the next write carries.
func (k *keeper) note(change func(*run.Progress)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.progress)
}

// enter journals a create at once: if the host dies, the journal is all that knows of it.
func (k *keeper) enter(e run.Entry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch i := slices.IndexFunc(k.journal, func(known run.Entry) bool { return known.Address == e.Address }); {
	case i < 0:
		k.journal = append(k.journal, e)
	case k.journal[i].Created:
		return
	default:
		k.journal[i].ID, k.journal[i].Created = e.ID, e.Created
	}
	select {
	case k.urgent <- struct{}{}:
	default:
	}
}

func (k *keeper) entries() []run.Entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.journal)
}

func (k *keeper) current() run.Progress {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.progress
}

// knows reports whether the journal has an entry at the address.
func (k *keeper) knows(address string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.journal, func(e run.Entry) bool { return e.Address == address })
}

// dropUnfinished takes out the creates that never finished, but for those at the given addresses.
func (k *keeper) dropUnfinished(except []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.journal = slices.DeleteFunc(k.journal, func(e run.Entry) bool { return !e.Created && !slices.Contains(except, e.Address) })
}
