package steps

import (
	"context"
	"errors"
	"os"

	"github.com/sctf/sctf/internal/plan"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/tfrun"
)

// plan makes the plan that the request comes down to.
func (t *task) plan(ctx context.Context) error {
	options := tfrun.PlanOptions{Destroy: t.Work.Operation.Destroys()}
	_, err := t.workspace.Plan(ctx, options)
	if err != nil && t.Work.Operation == run.Destroy && ctx.Err() == nil {
		t.Tracker.Warn("the destroy failed while planning, and is tried again without refresh: %v", err)
		options.NoRefresh = true
		_, err = t.workspace.Plan(ctx, options)
	}
	return err
}

// show reads the plan, and notes what it holds.
func (t *task) show(ctx context.Context) (*plan.Plan, error) {
	path, err := t.workspace.ShowJSON(ctx)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	planned, err := plan.Read(file)
	if err == nil {
		t.Tracker.Note(func(p *run.Progress) { p.Changes = new(planned.Summary()) })
	}
	return planned, err
}

// apply passes the fence and carries the plan out. It reports whether the state may have changed,
// even beside an error.
func (t *task) apply(ctx context.Context, revision string) (touched bool, err error) {
	if err := t.StartApply(ctx, revision); err != nil {
		return false, err
	}
	creates := journal{tracker: t.Tracker, secrets: t.secrets, before: t.State.Content.Resources}
	_, err = t.workspace.Apply(ctx, creates.note)
	failed, ok := errors.AsType[*tfrun.Error](err)
	if ok && len(failed.Diagnostics) > 0 {
		creates.close(failed.CutOff)
	}
	// Even an apply that began no change may have saved the plan's moves and imports.
	return !ok || !failed.Refused(), err
}
