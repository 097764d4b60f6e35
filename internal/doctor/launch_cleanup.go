package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroups"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/ops"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/spoke"
)

const (
	// arrivalGrace lets a request that is on its way become a run, which can then be cancelled.
	arrivalGrace = 5 * time.Second
	// tidyGrace lets an agent that has answered finish its own deletes, which leave delete markers.
	tidyGrace = time.Second
	// maxDeletes allows for a delete that fails, one that retains the resource, and stale statuses.
	maxDeletes = 5
	maxPurges  = 5
)

// CleanUp removes all that the launch made, except its runs' records and logs, which expire. Every
// wait is bounded, and it can be repeated. A failed check lists what is left.
func (l *Launch) CleanUp(ctx context.Context) Check {
	unknown := l.earlier && l.hasNoStackOrRun(ctx)
	var left []string
	leave := func(what string, err error) {
		if err != nil {
			left = append(left, fmt.Sprintf("%s: %v", what, err))
		}
	}
	// At worst a request, its rollback and a delete each wait out ServiceTimeout.
	leave("stack "+l.Stack, within(ctx, 3*l.Timeout+overtime, l.removeStack))
	prefixes := []s3store.Prefix{l.store.ArtifactPrefix(l.artifactKey())}
	if runs, err := l.endedRuns(ctx); err != nil {
		leave("its state, records and resource group, since a run may still be using them", err)
	} else {
		leave("its resource group", l.removeGroup(ctx, runs))
		prefixes = append(prefixes, l.resourcePrefixes(runs)...)
	}
	removed, problems := l.purge(ctx, prefixes)
	left = append(left, problems...)

	check := passed("nothing of %s is left but its runs and their logs, which expire", l.Stack)
	switch {
	case len(left) > 0:
		command := strings.TrimSpace(fmt.Sprintf("sctf doctor --clean-up %s %s %s", l.Stack, l.HubFlags, l.SpokeFlags))
		advice := "Mend the cause, then run `" + command + "`."
		if ctx.Err() != nil {
			advice = "To finish the cleanup, run `" + command + "`."
		}
		left = append(left, advice)
		check = failed("not everything of "+l.Stack+" could be removed", strings.Join(left, "\n"))
	case unknown && removed == 0:
		check = skipped("found no stack, run or artifact named "+l.Stack, "Check the name, and that the hub and the spoke are those of the launch.")
	}
	check.Name = "cleanup"
	return check
}

// hasNoStackOrRun is false where it cannot tell.
func (l *Launch) hasNoStackOrRun(ctx context.Context) bool {
	stack, err := l.stack.describe(ctx)
	if err != nil || stack.StackStatus != types.StackStatusDeleteComplete {
		return false
	}
	runs, err := l.runs(ctx)
	return err == nil && len(runs) == 0
}

func within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up waiting after %s", limit))
	defer cancel()
	err := do(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// removeStack deletes the stack from whatever status it has.
func (l *Launch) removeStack(ctx context.Context) error {
	started, deletes := time.Now(), 0
	var last types.StackStatus
	return poll(ctx, func() (bool, error) {
		stack, err := l.stack.describe(ctx)
		status := stack.StackStatus
		if err != nil || status == types.StackStatusDeleteComplete {
			return true, err
		}
		if status != last {
			l.Progress(fmt.Sprintf("Removing stack %s, which is %s", l.Stack, status))
			last = status
		}
		busy := strings.HasSuffix(string(status), "_IN_PROGRESS")
		if status == types.StackStatusCreateInProgress { // CloudFormation can delete a stack that is being created.
			busy = time.Since(started) < arrivalGrace && !l.answerLost(ctx, started.Add(-l.Timeout))
		}
		if busy {
			if status != types.StackStatusDeleteInProgress {
				_ = l.cancelRuns(ctx) // This only shortens the wait.
			}
			return false, nil
		}
		var retain []string
		if status == types.StackStatusDeleteFailed {
			retain = []string{logicalID}
		}
		err = l.stack.delete(ctx, retain)
		if err != nil && strings.Contains(err.Error(), "while in status") {
			return false, nil // ServiceTimeout ends that status.
		}
		if deletes++; deletes < maxDeletes {
			return false, nil // Another refusal may only mean that the status has changed since.
		}
		return false, cmp.Or(err, fmt.Errorf("it is still %s", status))
	})
}

// cancelRuns interrupts the runs that have no result and have not been told to stop.
func (l *Launch) cancelRuns(ctx context.Context) error {
	runs, err := l.runs(ctx)
	if slices.ContainsFunc(runs, func(r ops.Run) bool { return r.Status != "SUCCESS" && r.Cause == "" }) {
		_, err = l.hub.Cancel(ctx, l.target())
	}
	return err
}

// stopRuns waits until no run can write anything more.
func (l *Launch) stopRuns(ctx context.Context) error {
	return poll(ctx, func() (bool, error) {
		_ = l.cancelRuns(ctx) // It fails for a run that has just ended, and the next look decides.
		return l.hub.Stopped(ctx, l.target())
	})
}

// endedRuns stops the launch's runs, and returns them.
func (l *Launch) endedRuns(ctx context.Context) ([]ops.Run, error) {
	if err := within(ctx, l.Timeout, l.stopRuns); err != nil {
		return nil, err
	}
	return l.runs(ctx)
}

// resourcePrefixes goes by whole resource ids, which end in the stack's UUID. Anything shorter
// could also start the id of another stack's resource.
func (l *Launch) resourcePrefixes(runs []ops.Run) (prefixes []s3store.Prefix) {
	seen := map[string]bool{}
	for _, r := range runs {
		if !seen[r.ResourceID] {
			seen[r.ResourceID] = true
			prefixes = append(prefixes, l.store.ResourcePrefixes(r.ResourceID)...)
		}
	}
	return prefixes
}

// removeGroup deletes the resource group, unless no run came as far as making it or a Delete removed it.
func (l *Launch) removeGroup(ctx context.Context, runs []ops.Run) error {
	applied := func(r ops.Run) bool { return r.Status == "SUCCESS" || r.Changes != nil }
	removed := func(r ops.Run) bool {
		return r.Action == deleteStack.name && r.Status == "SUCCESS" && r.Log != "" && len(r.Warnings) == 0
	}
	if !slices.ContainsFunc(runs, applied) || slices.ContainsFunc(runs, removed) {
		return nil
	}
	name := spoke.GroupName(runs[0].StackID, logicalID)
	_, err := resourcegroups.NewFromConfig(l.Exam.RoleConfig).DeleteGroup(ctx, &resourcegroups.DeleteGroupInput{Group: &name})
	if err != nil && awsconf.Code(err) != "NotFoundException" {
		return fmt.Errorf("delete %s: %s", name, awsconf.Cause(err))
	}
	return nil
}

// purge goes over the prefixes until it finds nothing more to remove. It returns how many versions
// it removed, and what it could not.
func (l *Launch) purge(ctx context.Context, prefixes []s3store.Prefix) (total int, problems []string) {
	for range maxPurges {
		before := total
		for _, prefix := range prefixes {
			removed, err := l.store.Purge(ctx, prefix)
			total += removed
			if err != nil {
				problems = append(problems, fmt.Sprintf("%s: %v", prefix, cmp.Or(context.Cause(ctx), err)))
			}
		}
		if total == before || len(problems) > 0 {
			return total, problems
		}
		time.Sleep(tidyGrace)
	}
	return total, []string{"its objects in the hub's buckets: something keeps writing them"}
}
