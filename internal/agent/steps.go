package agent

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/tfrun"
	"github.com/sctf/sctf/internal/tfrun/engine"
)

type step struct {
	name string
	do   func(context.Context) error
	// planning marks the steps whose failure, in a dry run, is a failed plan and so SUCCESS.
	planning bool
}

// work is the run, top to bottom. An error means that it is better tried on another host.
func (j *job) work(ctx context.Context) (run.Result, error) {
	j.log.Printf("%s of %s in stack %s (run %s on %s)", j.req.Kind, j.req.LogicalID, j.req.Stack.Name, j.runID, j.Instance)
	failed, err := j.perform(ctx,
		step{name: "lease", do: j.takeLease},
		step{name: "state", do: j.chooseWork},
	)
	if err == nil && j.todo.Operation != run.Nothing {
		failed, err = j.perform(ctx,
			step{name: "fetch", do: j.fetch},
			step{name: "read module", do: j.readModule, planning: true},
			step{name: "install", do: j.install},
			step{name: "variables", do: j.resolveVariables, planning: true},
			step{name: "credentials", do: j.lendCredentials},
			step{name: "init", do: j.initialise, planning: true},
			step{name: "save revision", do: j.saveRevision},
			step{name: string(j.todo.Operation), do: j.execute, planning: true},
		)
	}
	if err != nil && failed.planning && j.todo.Operation == run.Plan && ctx.Err() == nil && !worthMoving(err) {
		j.summary, err = j.log.Clean("Plan failed: "+err.Error()), nil
		j.log.Printf("%s", j.summary)
	}
	if err == nil {
		// What is done is reported, even if an interrupt has come since.
		rest, cancel := context.WithDeadline(j.alive, j.req.AnswerBy())
		defer cancel()
		failed, err = j.perform(rest, step{name: "collect", do: j.collect})
	}
	switch {
	case err == nil:
		return j.result, nil
	case !j.begun && worthMoving(err):
		return run.Result{}, fmt.Errorf("%s failed: %s", failed.name, j.log.Clean(err.Error()))
	}
	return run.Failure(failed.name, j.log.Clean(err.Error())), nil
}

// perform takes steps in order, notes the time of each, and returns the first that fails.
func (j *job) perform(ctx context.Context, steps ...step) (step, error) {
	for _, s := range steps {
		if ctx.Err() != nil {
			return s, context.Cause(ctx)
		}
		start := time.Now()
		err := s.do(ctx)
		j.keeper.note(func(p *run.Progress) {
			p.Steps = append(p.Steps, run.Step{Name: s.name, Seconds: time.Since(start).Seconds()})
		})
		if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
			j.log.Printf("%v", err)
			err = cause
		}
		if err != nil {
			return s, err
		}
	}
	return step{}, nil
}

// worthMoving reports whether a failure lies with this host or this moment, not with the request.
func worthMoving(err error) bool {
	for _, passing := range []error{syscall.ENOSPC, engine.ErrUnreachable, tfrun.ErrUnreachable, errUnrenewed, errSignalled, run.ErrLost} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return spoke.Transient(err)
}

func (j *job) takeLease(ctx context.Context) (err error) {
	j.resource, err = j.store.UpdateResource(ctx, j.resourceID, func(res *run.Resource) error {
		return res.Acquire(j.runID, j.Instance, time.Now())
	})
	return err
}

func (j *job) chooseWork(ctx context.Context) (err error) {
	if j.resource.Rescued {
		if err := j.begin(ctx, ""); err != nil {
			return err
		}
		if err := j.store.Restore(ctx, j.resourceID); err != nil {
			return err
		}
		j.log.Printf("Restored the state that an earlier run could not save")
	}
	if err := j.readState(ctx); err != nil {
		return err
	}
	if j.todo, err = run.Choose(j.req, j.resource, j.state.StateFacts); j.todo.Remark != "" {
		j.log.Printf("Terraform is not run: %s", j.todo.Remark)
	}
	return err
}

// begin passes the fence. It refuses where Terraform's lock file exists: every run of ours clears
// its own, so that lock is someone else's.
func (j *job) begin(ctx context.Context, revision string) error {
	lock, err := j.store.Lock(ctx, j.resourceID)
	if err != nil {
		return err
	}
	if lock != nil {
		return fmt.Errorf("the state is locked by %q since %s (lock id %s). If that Terraform has ended, run `sctf unlock` or delete %s", lock.Who, lock.Created, lock.ID, lock.Location)
	}
	// A write that fails may still have landed, so from here on the run is wound up as begun.
	j.begun = true
	return j.persist(ctx, func() error {
		return j.keeper.update(ctx, func(rec *run.Record) error { return rec.Begin(j.id, revision) })
	})
}
