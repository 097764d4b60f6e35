package steps

import (
	"context"
	"slices"

	"github.com/sctf/sctf/internal/agent"
	"github.com/sctf/sctf/internal/plan"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/runlog"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/tfconfig"
	"github.com/sctf/sctf/internal/tfrun"
	"github.com/sctf/sctf/internal/tfrun/engine"
)

// task is one task in one slot. No step changes it: each takes what it needs and returns what it made.
type task struct {
	agent.Task
	*slot
	log  agent.Log
	role *spoke.Role
	// secrets learns the values of secret variables. The log masks more than these.
	secrets *runlog.Redactor
}

// attempt is what the steps before collect have made, as far as they got.
type attempt struct {
	config configuration
	module module
	// summary says what the plan holds, or why there is none.
	summary string
	// touched is set where the state may have changed.
	touched bool
}

// planningSteps are those whose failure, in a dry run, is a failed plan and so SUCCESS.
var planningSteps = []string{"read module", "variables", "init", "plan"}

func (s *slot) Perform(ctx context.Context, given agent.Task) (agent.Outcome, error) {
	req := given.Request
	t := &task{
		Task: given, slot: s, log: given.Tracker.Log, secrets: &runlog.Redactor{},
		role: spoke.Assume(s.host.AWS, req.Spec.LaunchRole, s.host.HubAccount, "sctf-"+given.RunID, req.Target.Region),
	}
	t.hideSensitiveOutputs(t.State)
	var made attempt
	var err error
	if t.Work.Operation != run.Nothing {
		made, err = t.runTerraform(ctx)
	}
	dryRun := t.Work.Operation == run.Plan && !req.IsReadOnly()
	if dryRun && slices.Contains(planningSteps, agent.FailedStep(err)) && ctx.Err() == nil && !agent.WorthMoving(err) {
		made.summary = t.log.Clean("Plan failed: " + err.Error())
		t.log.Printf("%s", made.summary)
	} else if err != nil {
		return agent.Outcome{Touched: made.touched}, err
	}

	// What is done is reported, even if an interrupt has come since.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), req.AnswerBy())
	defer cancel()
	outcome, err := agent.Step(ctx, t.Tracker, "collect", func() (agent.Outcome, error) { return t.collect(ctx, made) })
	outcome.Touched = made.touched
	return outcome, err
}

func (t *task) runTerraform(ctx context.Context) (made attempt, err error) {
	made.config, err = agent.Step(ctx, t.Tracker, "fetch", func() (configuration, error) { return t.fetch(ctx) })
	if err != nil {
		return made, err
	}
	made.module, err = agent.Step(ctx, t.Tracker, "read module", func() (module, error) { return t.readModule(made.config) })
	if err != nil {
		return made, err
	}
	installed, err := agent.Step(ctx, t.Tracker, "install", func() (engine.Engine, error) { return t.install(ctx, made.module) })
	if err != nil {
		return made, err
	}
	values, err := agent.Step(ctx, t.Tracker, "variables", func() (tfconfig.Values, error) {
		return t.resolveVariables(ctx, made.module, made.config.revision.Spec)
	})
	if err != nil {
		return made, err
	}
	stopRefreshing, err := agent.Step(ctx, t.Tracker, "credentials", func() (func(), error) { return t.refreshCredentials(ctx) })
	if err != nil {
		return made, err
	}
	defer stopRefreshing()
	initialised, err := agent.Step(ctx, t.Tracker, "init", func() (tfrun.Initialised, error) {
		return t.initialise(ctx, made.config, made.module, installed, values)
	})
	if err != nil {
		return made, err
	}
	if err := agent.Do(ctx, t.Tracker, "plan", func() error { return t.plan(ctx) }); err != nil {
		return made, err
	}
	planned, err := agent.Step(ctx, t.Tracker, "show", func() (*plan.Plan, error) { return t.show(ctx) })
	if err != nil {
		return made, err
	}
	made.summary = planned.Summary().String()
	if !t.Work.Operation.Changes() {
		return made, nil
	}
	revision, err := agent.Step(ctx, t.Tracker, "save revision", func() (string, error) {
		return t.saveRevision(ctx, made.config, made.module, initialised)
	})
	if err != nil {
		return made, err
	}
	made.touched, err = agent.Step(ctx, t.Tracker, string(t.Work.Operation), func() (bool, error) { return t.apply(ctx, revision) })
	return made, err
}

// labels returns the target's resource group and tags, or nothing.
func (t *task) labels() (group string, tags map[string]string) {
	if labels := t.host.Labels[t.Request.Target.Kind]; labels != nil {
		return labels(t.Request)
	}
	return "", nil
}
