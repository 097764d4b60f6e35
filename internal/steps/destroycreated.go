package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/sctf/sctf/internal/agent"
	"github.com/sctf/sctf/internal/plan"
	"github.com/sctf/sctf/internal/tfrun"
	"github.com/sctf/sctf/internal/tfstate"
)

// destroyCreated destroys the objects at the addresses with the revision that made them, whose provider
// configurations and destroy provisioners they may need. Where that revision cannot do it, they are
// left to the plan that follows. It reports whether the state may have changed.
func (t *task) destroyCreated(ctx context.Context, revision string, addresses []string) (touched bool, err error) {
	if len(addresses) == 0 {
		return false, nil
	}
	t.log.Printf("Destroying what the request created (%d), with its own configuration", len(addresses))
	touched, err = t.editState(ctx, revision, func(state *tfstate.Document) ([]tfstate.Object, bool, error) {
		objects, changed := plan.Detach(state.Objects, addresses)
		return objects, changed, nil
	})
	if err != nil {
		return touched, err
	}
	applied, err := t.destroyTargets(ctx, revision, addresses)
	if err != nil && ctx.Err() == nil && !agent.WorthMoving(err) && !t.leftErroredState() {
		t.Tracker.Warn("the request's own configuration did not destroy all that it created: %v", err)
		err = nil
	}
	return touched || applied, err
}

// leftErroredState reports whether the workspace holds a state that the bucket lacks. The run must
// then end, so that it is rescued before the workspace is used again.
func (t *task) leftErroredState() bool {
	state, err := t.workspace.ErroredState()
	if err == nil {
		_ = state.Close()
	}
	return !errors.Is(err, fs.ErrNotExist)
}

func (t *task) destroyTargets(ctx context.Context, revision string, addresses []string) (touched bool, err error) {
	p, stop, err := t.prepare(ctx, revision, t.State, nil)
	if err != nil {
		return false, err
	}
	defer stop()
	if addresses, err = t.planTargets(ctx, addresses); err != nil {
		return false, err
	}
	shown, err := t.show(ctx, p)
	if err != nil {
		return false, err
	}
	for _, c := range shown.Losses() {
		if !slices.Contains(addresses, c.Address) {
			return false, fmt.Errorf("it would destroy %s too", c.Address)
		}
	}
	defer t.keep(ctx, shown)()
	return t.apply(ctx, revision, t.State)
}

// planTargets plans the destroy of the addresses but for those that prevent_destroy keeps, and returns
// them. A refresh would give the other objects back their dependencies on these, and so take them along.
func (t *task) planTargets(ctx context.Context, addresses []string) ([]string, error) {
	for {
		_, err := t.workspace.Plan(ctx, tfrun.PlanOptions{Destroy: true, NoRefresh: true, Targets: addresses})
		prevented := strings.Join(preventedBy(err), " ")
		rest := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return strings.Contains(prevented, " "+address+" ") })
		if len(rest) == len(addresses) || len(rest) == 0 {
			return addresses, err
		}
		addresses = rest
	}
}
