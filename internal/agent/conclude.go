package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/sctf/sctf/internal/finalize"
	"github.com/sctf/sctf/internal/retry"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/source/cloudformation"
)

var errSignalled = errors.New("the agent was told to stop, so its host is probably shutting down")

// logWait is the longest that the log's upload holds back the answer.
const logWait = 3 * time.Second

// conduct does the work of a claimed run under a heartbeat and a deadline, and concludes it.
func (j *job) conduct(signalled context.Context, work func(context.Context) (run.Result, error)) error {
	var finish, stopLending context.CancelFunc
	j.alive, finish = context.WithCancel(context.WithoutCancel(signalled))
	defer finish()
	j.lending, stopLending = context.WithCancel(j.alive)
	ctx, stop := context.WithCancelCause(j.alive)
	defer stop(nil)
	defer context.AfterFunc(signalled, func() { stop(errSignalled) })()
	defer time.AfterFunc(time.Until(j.req.InterruptAt()), func() { stop(errors.New(j.req.TimeoutCause())) }).Stop()
	defer time.AfterFunc(time.Until(j.req.AnswerBy()), j.answerLate).Stop()
	go j.keeper.beat(j.alive, stop)
	go j.keeper.watch(j.alive, stop)
	go j.log.Follow(j.alive, j.Timing.Heartbeat/5)

	result, err := work(ctx)
	stopLending()
	j.lenders.Wait()
	if err != nil {
		j.log.Printf("%v", err)
		j.flushLog()
		return errors.Join(err, j.release())
	}
	return j.conclude(result)
}

// persist repeats a call to S3 until it works, cannot work, or ctx ends.
func (j *job) persist(ctx context.Context, try func() error) error {
	return retry.Do(ctx, j.Timing.Retry, func(err error) bool {
		_, interrupted := errors.AsType[run.Interrupted](err)
		return interrupted || errors.Is(err, run.ErrLost)
	}, try)
}

// conclude stores the result, releases the lease, answers and tidies up, in that order. If the
// agent dies or gives up between any two, the hub goes on from what is stored.
func (j *job) conclude(result run.Result) error {
	result.Log = j.link
	ctx, cancel := context.WithTimeout(j.alive, max(time.Until(j.req.Deadline), j.Timing.Silence))
	defer cancel()
	var ending *run.Exit
	if j.begun {
		// Without this the workspace stays, since it may hold the only copy of the state.
		if err := j.persist(ctx, func() (err error) { ending, err = j.assess(ctx, result); return err }); err != nil {
			return fmt.Errorf("wind up: %w", err)
		}
		if result.Untracked = ending.Untracked; ending.Rescued {
			result.Cause = strings.TrimSuffix(result.Cause, ".") + ". The state was rescued, and the next run restores it."
		}
	}
	j.log.Printf("%s", joinNonEmpty(string(result.Status), result.Headline(), result.Leaks()))
	logged := make(chan struct{})
	go func() { j.flushLog(); close(logged) }()
	defer func() { <-logged }()
	pause(ctx, logWait, logged)

	var rec run.Record
	err := j.persist(ctx, func() (err error) { rec, err = j.storeResult(ctx, result, ending); return err })
	if errors.Is(err, run.ErrLost) {
		j.events.Warn("the run went on without this agent")
		return j.release()
	} else if err != nil {
		return fmt.Errorf("store the result: %w", err)
	}

	retiring, cancel := context.WithTimeout(j.alive, writeLimit)
	defer cancel()
	unretired := finalize.ReleaseLease(retiring, j.store, &rec)
	var cleanup sync.WaitGroup
	cleanup.Go(func() {
		if err := j.release(); err != nil {
			j.events.Warn("the workspace was not cleared", "cause", err)
		}
	})
	delivery := j.deliver(&rec)
	cleanup.Wait()

	closing, cancel := context.WithTimeout(j.alive, 4*writeLimit)
	defer cancel()
	if unretired != nil {
		return unretired
	}
	if delivery == "" {
		return j.store.Free(closing, rec.Placement.Slot)
	}
	if err := finalize.Close(closing, j.store, &rec, delivery); err != nil || rec.Result.Effect != run.Removed || j.resource == nil {
		return err
	}
	return j.store.DropRevisions(closing, j.resource)
}

// assess finds out what a begun run leaves, once its Terraform has ended. After a failure it first
// puts a state that Terraform could not save into the bucket.
func (j *job) assess(ctx context.Context, result run.Result) (*run.Exit, error) {
	if result.Status == run.Success {
		return &run.Exit{Untouched: !j.touched, HasState: j.state.Exists}, nil
	}
	if err := j.workspace.WaitEnded(ctx); err != nil {
		return nil, err
	}
	if errored, err := j.workspace.ErroredState(); err == nil {
		defer errored.Close()
		if err := j.store.Rescue(ctx, j.resourceID, errored); err != nil {
			return nil, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ending, err := j.compare(ctx)
	ending.Untouched = !j.touched
	return &ending, err
}

// compare holds the journal so far against the state in the bucket.
func (j *job) compare(ctx context.Context) (run.Exit, error) {
	return finalize.FindUntracked(ctx, j.store, &run.Record{Request: j.req, Journal: j.keeper.entries()})
}

// storeResult stores a result unless one stands already, and returns the stored record.
func (j *job) storeResult(ctx context.Context, result run.Result, ending *run.Exit) (stored run.Record, err error) {
	err = j.keeper.update(ctx, func(rec *run.Record) error {
		if forced := j.forced.Load(); forced != nil {
			result = *forced
		}
		if rec.Exit == nil && rec.ApplyStarted {
			rec.Exit = ending
		}
		rec.Finish(result, time.Now())
		if stored = *rec; rec.Placement != nil {
			stored.Placement = new(*rec.Placement)
		}
		return nil
	})
	stored.Progress = j.keeper.current()
	return stored, err
}

// answerLate answers FAILED when time is nearly up although the run is not over. Where S3 cannot
// take the result, it goes out all the same: a late answer is no answer.
func (j *job) answerLate() {
	failure := run.Failure("", j.req.TimeoutCause())
	failure.Log = j.link
	ctx, cancel := context.WithTimeout(j.alive, max(time.Until(j.req.Deadline)/2, j.Timing.Retry))
	defer cancel()
	if failure.Untracked = j.keeper.entries(); len(failure.Untracked) > 0 {
		looking, stop := share(ctx, writeLimit)
		defer stop()
		if end, err := j.compare(looking); err == nil {
			failure.Untracked = end.Untracked
		}
	}
	rec, err := j.storeResult(ctx, failure, nil)
	if errors.Is(err, run.ErrLost) || j.alive.Err() != nil {
		return
	} else if err != nil {
		j.forced.Store(&failure)
		rec = run.Record{Result: &failure}
	}
	if delivery := j.deliver(&rec); delivery != "" {
		_ = j.keeper.update(j.alive, func(rec *run.Record) error { // At worst the hub sends the same answer again.
			if rec.Result != nil {
				rec.Delivery = delivery
			}
			return nil
		})
	}
}

// deliver sends the record's result unless an answer has gone out, and says how that fared.
func (j *job) deliver(rec *run.Record) run.Delivery {
	j.answering.Lock()
	defer j.answering.Unlock()
	if j.delivery == "" {
		j.delivery = rec.Delivery
	}
	if j.delivery != "" {
		return j.delivery
	}
	// After this long the hub delivers, once a minute, and the slot is better used for a run.
	ctx, cancel := context.WithTimeout(j.alive, j.Timing.Silence)
	defer cancel()
	err := j.responder.Deliver(ctx, j.req, *rec.Result, j.Timing.Retry)
	j.delivery = cloudformation.Outcome(j.req, err, time.Now())
	j.events.Info("run answered", "status", rec.Result.Status, "delivery", j.delivery, "problem", err)
	return j.delivery
}

func (j *job) flushLog() {
	ctx, cancel := context.WithTimeout(j.alive, j.Timing.Silence)
	defer cancel()
	if err := j.log.Flush(ctx); err != nil {
		j.warn("the log was not uploaded: %v", err)
	}
}

func (j *job) release() error { return errors.Join(j.workspace.Close(), j.slot.Release()) }

func joinNonEmpty(first string, rest ...string) string {
	for _, part := range rest {
		if part != "" {
			first += ": " + part
		}
	}
	return first
}
