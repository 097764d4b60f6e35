package tfrun

import (
	"context"
	"errors"
	"io"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/sctf/sctf/internal/tfrun/schemaproxy"
)

// PlanOptions adjust a plan.
type PlanOptions struct {
	// Destroy plans the removal of everything in the state.
	Destroy   bool
	NoRefresh bool
	// Targets limits the plan to these addresses.
	Targets []string
}

// Plan writes the plan that Show and Apply read. It changes nothing and takes no lock on the state:
// Apply refuses a plan whose state has changed since.
func (w *Workspace) Plan(ctx context.Context, o PlanOptions) (Summary, error) {
	if len(w.proxied) > 0 {
		summary, err := w.plan(ctx, o, mayComeFromProxy)
		if failure, ok := errors.AsType[*Error](err); !ok || ctx.Err() != nil || !failure.hushed {
			return summary, err
		}
		w.logf("Planning again with the providers' whole schemas")
		if err := w.removeProxies(); err != nil {
			return Summary{}, err
		}
	}
	return w.plan(ctx, o, nil)
}

func mayComeFromProxy(d Diagnostic) bool { return !d.Warning && schemaproxy.MayLackType(d.String()) }

func (w *Workspace) plan(ctx context.Context, o PlanOptions, quiet func(Diagnostic) bool) (Summary, error) {
	options := []tfexec.PlanOption{tfexec.Out(w.path(planFile)), w.variables(), tfexec.Lock(false), tfexec.Destroy(o.Destroy), tfexec.Refresh(!o.NoRefresh)}
	for _, address := range o.Targets {
		options = append(options, tfexec.Target(address))
	}
	w.destroying = o.Destroy
	c := command{name: "plan", report: &report{logf: w.logf, quiet: quiet}}
	outcome, err := w.follow(ctx, c, &eventReader{}, func(ctx context.Context, out io.Writer) error {
		_, err := w.terraform.PlanJSON(ctx, out, options...)
		return err
	})
	return outcome.Summary, err
}

// ShowJSON returns the path of the last plan as `show -json` prints it, secrets and all. The file
// can be far larger than the state.
func (w *Workspace) ShowJSON(ctx context.Context) (string, error) {
	return w.path(planJSONFile), w.show(ctx, planJSONFile, "-json")
}

// ShowText is ShowJSON for the diff that Terraform prints for people.
func (w *Workspace) ShowText(ctx context.Context) (string, error) {
	return w.path(planTextFile), w.show(ctx, planTextFile)
}

// show has the supervisor write the output to a file, since terraform-exec would hold it in memory.
func (w *Workspace) show(ctx context.Context, output string, flags ...string) error {
	report := &report{logf: w.logf}
	return w.run(ctx, command{
		name: "show", extraArgs: append(flags, w.earlyVariables()...), output: w.path(output), report: report,
		start: func(ctx context.Context, out io.Writer) error {
			w.terraform.SetStdout(out)
			_, err := w.terraform.ShowPlanFileRaw(ctx, w.path(planFile))
			return err
		},
	})
}

// earlyVariables is the flag that gives a command the variables on which a module's source may
// depend, in the versions that allow that.
func (w *Workspace) earlyVariables() []string {
	if !w.settings.engineSince("1.15.0", "1.8.0") {
		return nil
	}
	return []string{"-var-file=" + w.path(variablesFile)}
}
