package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sctf/sctf/internal/run"
)

// logWait is the longest that the log's upload holds back the answer.
const logWait = 3 * time.Second

// finalize stores the result, releases the lease, answers and tidies up, in that order. If the
// agent dies or gives up between any two, the hub goes on from what is stored.
func (j *job) finalize(alive context.Context, outcome Outcome) error {
	ctx, cancel := context.WithTimeout(alive, max(time.Until(j.req.Deadline), j.Timing.Silence))
	defer cancel()
	result := outcome.Result
	var exit *run.Exit
	if j.writer.applyStarted.Load() {
		// Without this the workspace stays, since it may hold the only copy of the state.
		if err := j.persist(ctx, func() (err error) { exit, err = j.findExit(ctx, outcome); return err }); err != nil {
			return fmt.Errorf("wind up: %w", err)
		}
		result.Untracked = exit.Untracked
		if exit.Rescued {
			result.Cause = strings.TrimSuffix(result.Cause, ".") + ". The state was rescued, and the next run restores it."
		}
	}
	parts := []string{string(result.Outcome), result.Headline(), result.Leaks()}
	j.tracker.Log.Printf("%s", strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": "))
	logged := make(chan struct{})
	go func() {
		defer close(logged)
		j.flushLog(alive)
	}()
	defer func() { <-logged }()
	pause(ctx, logWait, logged)

	var rec *run.Record
	err := j.persist(ctx, func() (err error) { rec, err = j.answer.store(ctx, result, exit); return err })
	if errors.Is(err, run.ErrLost) {
		j.Events.Warn("the run went on without this agent")
		return j.slot.Release()
	} else if err != nil {
		return fmt.Errorf("store the result: %w", err)
	}
	return j.answerAndClose(alive, rec)
}

func (j *job) answerAndClose(alive context.Context, rec *run.Record) error {
	releasing, cancel := context.WithTimeout(alive, writeLimit)
	defer cancel()
	unreleased := j.finalizer.ReleaseLease(releasing, rec)
	var cleanup sync.WaitGroup
	cleanup.Go(func() {
		if err := j.slot.Release(); err != nil {
			j.Events.Warn("the workspace was not cleared", "cause", err)
		}
	})
	delivery := j.answer.send(alive, *rec.Result, rec.Delivery)
	cleanup.Wait()

	closing, cancel := context.WithTimeout(alive, 4*writeLimit)
	defer cancel()
	switch {
	case unreleased != nil:
		return unreleased
	case delivery == "":
		return j.Store.Free(closing, rec.Placement.Slot)
	}
	return j.finalizer.Close(closing, rec, delivery)
}

// findExit finds out what a run that started to apply leaves, once its Terraform has ended. After a
// failure it first puts a state that Terraform could not save into the bucket.
func (j *job) findExit(ctx context.Context, outcome Outcome) (*run.Exit, error) {
	if outcome.Result.Outcome == run.Success {
		return &run.Exit{Untouched: !outcome.Touched, HasState: outcome.HasState}, nil
	}
	if err := j.slot.WaitEnded(ctx); err != nil {
		return nil, err
	}
	if errored, err := j.slot.ErroredState(); err == nil {
		defer errored.Close()
		if err := j.Store.Rescue(ctx, j.req.Target.ID, errored); err != nil {
			return nil, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	journal, _ := j.tracker.Snapshot()
	exit, err := j.finalizer.FindUntracked(ctx, j.req.Target.ID, journal)
	exit.Untouched = !outcome.Touched
	return &exit, err
}
