package tfrun

import (
	"context"
	"io"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/sctf/sctf/internal/tfrun/engine"
)

// Change is the start or the end of work on one resource.
type Change struct {
	Address string
	// Action is create, update or delete. A replacement is reported as its two halves.
	Action string
	// ID is empty until the resource has one.
	ID string
	// Done and Failed are the two ways in which the work ends.
	Done, Failed bool
}

// Summary counts the changes that were made or, if the command did not finish, planned.
type Summary struct{ Add, Change, Destroy int }

// Outcome is what an apply did, whether or not it failed.
type Outcome struct {
	Summary Summary
	// Started is true once Terraform has begun a change, or has finished.
	Started bool
}

// Apply carries out the last plan. onChange, if set, is called in order, and Terraform's output
// waits for it. Cancelling ctx interrupts Terraform, once; the call returns when it has saved its
// state and ended.
func (w *Workspace) Apply(ctx context.Context, onChange func(Change)) (Outcome, error) {
	c := command{name: "apply", report: &report{logf: w.logf}}
	options := []tfexec.ApplyOption{tfexec.DirOrPlan(w.path(planFile))}
	// A plan does not hold ephemeral variables. Older engines have none, and take no variables here.
	if w.settings.engineSince("1.10.0", "1.11.0") {
		options = append(options, w.variables())
	}
	// Without this, a destroy that only stops tracking some objects fails, although it is complete.
	if w.destroying && w.settings.Engine.Kind == engine.OpenTofu && w.settings.engineSince("", "1.12.0") {
		c.extraArgs = []string{"-suppress-forget-errors"}
	}
	outcome, err := w.follow(ctx, c, &eventReader{onChange: onChange, planned: true}, func(ctx context.Context, out io.Writer) error {
		return w.terraform.ApplyJSON(ctx, out, options...)
	})
	outcome.Started = outcome.Started || err == nil
	return outcome, err
}

// variables go on the command line, which outranks the artifact's own tfvars files.
func (w *Workspace) variables() *tfexec.VarFileOption { return tfexec.VarFile(w.path(variablesFile)) }

// follow runs a command whose output is events.
func (w *Workspace) follow(ctx context.Context, c command, events *eventReader, start func(context.Context, io.Writer) error) (Outcome, error) {
	events.report, events.text = c.report, &textReader{report: c.report, plain: c.report.stray}
	c.stdout = events.line
	c.start = func(ctx context.Context, out io.Writer) error {
		defer events.text.flush()
		return start(ctx, out)
	}
	err := w.run(ctx, c)
	return events.outcome, err
}
