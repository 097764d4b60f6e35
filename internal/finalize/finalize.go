// Package finalize winds up a run in the store: it finds out what the run left behind, releases its
// lease and closes its record. Hub, agent and operators share it, and every step can be repeated.
package finalize

import (
	"context"
	"errors"
	"time"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
)

// FindUntracked compares a run's journal with the newest state that the bucket holds.
func FindUntracked(ctx context.Context, store *s3store.Store, rec *run.Record) (run.Exit, error) {
	id := rec.Request.ResourceID()
	state, err := store.State(ctx, id)
	if err != nil {
		return run.Exit{}, err
	}
	rescued, err := store.Rescued(ctx, id)
	if err != nil {
		return run.Exit{}, err
	}
	// A rescued state that was cut short is kept for people to read, and counts for nothing.
	end := run.Exit{HasState: state.Exists, Rescued: rescued.Exists && rescued.Problem == ""}
	if end.Rescued {
		state = rescued
	}
	ids := make(map[string][]string)
	for _, r := range state.Content.Resources {
		ids[r.Address] = append(ids[r.Address], r.ID)
	}
	end.Untracked = run.Untracked(rec.Journal, ids)
	return end, nil
}

// MarkLost stores that a run's Terraform has ended without a word from its agent, and FAILED with the
// cause unless the run has a result. The caller must have proof. It returns the stored record.
func MarkLost(ctx context.Context, store *s3store.Store, runID string, failure run.Result) (*run.Record, error) {
	return store.UpdateRun(ctx, runID, func(rec *run.Record) error {
		if rec.Stopped() && rec.Result != nil {
			return s3store.ErrUnchanged
		}
		if rec.ApplyStarted && rec.Exit == nil {
			end, err := FindUntracked(ctx, store, rec)
			if err != nil {
				return err
			}
			rec.Exit, failure.Untracked = &end, end.Untracked
		}
		rec.Finish(failure, time.Now())
		return nil
	})
}

// ReleaseLease removes Terraform's lock if the run left one, takes the run's outcome into the resource
// record and releases the lease. The run must be answered and quiet.
func ReleaseLease(ctx context.Context, store *s3store.Store, rec *run.Record) error {
	if rec.Result == nil || !rec.Stopped() {
		return errors.New("run " + rec.ID + " is not proven to have ended")
	}
	id := rec.Request.ResourceID()
	// The lock is read before the lease is checked, and removed only if it is still that lock:
	// so it cannot be the next holder's. A run begins only where there is no lock.
	var lock *s3store.Lock
	if rec.ApplyStarted && rec.Result.Status == run.Failed {
		var err error
		if lock, err = store.Lock(ctx, id); err != nil {
			return err
		}
	}
	_, err := store.UpdateResource(ctx, id, func(res *run.Resource) error {
		if lock != nil && res.LeasedTo(rec.ID) {
			if err := store.Unlock(ctx, id, lock); err != nil {
				return err
			}
		}
		if !res.ReleaseLease(rec) {
			return s3store.ErrUnchanged
		}
		return nil
	})
	if errors.Is(err, s3store.ErrNotFound) {
		return nil // A run that was turned away makes no resource record.
	}
	return err
}

// Close frees a retired run's slot, closes its record with the given delivery and takes it out
// of the index.
func Close(ctx context.Context, store *s3store.Store, rec *run.Record, delivery run.Delivery) error {
	if rec.Placement != nil {
		if err := store.Free(ctx, rec.Placement.Slot); err != nil {
			return err
		}
	}
	_, err := store.UpdateRun(ctx, rec.ID, func(rec *run.Record) error {
		if !rec.Closed.IsZero() {
			return s3store.ErrUnchanged
		}
		rec.Delivery = delivery
		rec.Close(time.Now())
		return nil
	})
	if err != nil {
		return err
	}
	return store.Deactivate(ctx, rec.ID)
}
