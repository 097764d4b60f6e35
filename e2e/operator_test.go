package e2e_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/bus"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/ops"
	"github.com/sctf/sctf/internal/run"
)

// operator runs the built sctf's operator commands on one stack of a local AWS.
type operator struct {
	cli        *harness.CLI
	dir, stack string
}

func operatorOf(t *testing.T, s *harness.Stack) operator {
	return operator{harness.NewCLI(t), s.Dir, s.Name}
}

func (o operator) start(command string, flags ...string) *harness.Process {
	return o.cli.Start(append([]string{command, o.stack, "--local", o.dir}, flags...)...)
}

// run returns all that a command printed.
func (o operator) run(status int, command string, flags ...string) string {
	o.cli.T.Helper()
	p := o.start(command, flags...).Wait(status)
	return p.Stdout() + p.Stderr()
}

func listed[T any](o operator, command string, flags ...string) (items []T) {
	o.cli.T.Helper()
	harness.Check(o.cli.T, json.Unmarshal([]byte(o.start(command, append(flags, "--json")...).Wait(0).Stdout()), &items))
	return items
}

func (o operator) wantAudit(actions ...string) {
	o.cli.T.Helper()
	var got []string
	for _, entry := range listed[ops.Intervention](o, "audit") {
		got = append(got, entry.Action)
		harness.WantText(o.cli.T, entry.Who, "arn:aws:", local.HubAccount)
	}
	if !slices.Equal(got, actions) {
		o.cli.T.Errorf("the audit holds %v, want %v", got, actions)
	}
}

func TestOperatorCancelsARunningUpdate(t *testing.T) {
	t.Parallel()
	s, f := harness.Shared(t).NewStack(), harness.NewFolder(t)
	o := operatorOf(t, s)
	s.Upload("main.tf", harness.FileProduct)
	s.Deploy(harness.Vars("dir", f.Path)).Want(cfn.CreateComplete)

	f.Hold()
	wait := s.Begin(s.Template(map[string]harness.Props{harness.Product: harness.Vars("dir", f.Path, "text", "two")}), nil)
	f.AwaitHeld()
	following := o.start("logs", "--follow")
	harness.Eventually(t, "the log to be followed", func() bool { return strings.Contains(following.Stdout(), "terraform_data.gate") })
	harness.WantText(t, o.run(1, "unlock", "--force"), "The holder is alive", "Not released")
	harness.WantText(t, o.run(1, "cleanup", "--yes"), "still exists (UPDATE_IN_PROGRESS)")

	harness.WantText(t, o.run(0, "cancel"), "FAILED", "cancelled by arn:aws:")
	f.Release()
	wait().Want(cfn.UpdateRollbackComplete).Answer(0).Failed("cancelled by arn:aws:")
	// The rollback could remove "two" only because the interrupted apply saved it in the state.
	f.WantHistory("+file=one -file=one +file=two -file=two +file=one")

	cancelled := s.Settled()[1]
	if got := following.Wait(0).Stdout(); got != s.Log(cancelled) || got != o.start("logs").Wait(0).Stdout() {
		t.Errorf("followed:\n%s\nstored:\n%s", got, s.Log(cancelled))
	}
	runs := listed[ops.Run](o, "runs")
	if len(runs) != 3 || runs[0].Action != "Rollback" || runs[1].Status != "FAILED" || runs[2].Changes == nil || runs[2].Changes.Add != 2 ||
		runs[2].Host == "" || runs[2].EngineVersion == "" || runs[2].RunSeconds == 0 {
		t.Errorf("runs: %+v", runs)
	}
	harness.WantText(t, o.run(0, "outputs"), "signature verified", `text = "one"`)
	o.wantAudit("cancel")
}

func TestOperatorCancelsAWaitingRun(t *testing.T) {
	t.Parallel()
	w := harness.Start(t, func(o *local.Options) { o.Hosts, o.Schedule = -1, -1 })
	s := w.NewStack()
	s.Upload("main.tf", harness.FileProduct)
	request := s.Request("Create", harness.Vars("dir", "unused"), nil)
	w.Post(request)
	harness.Eventually(t, "the run to wait", func() bool { rec := w.Run(harness.RunID(request)); return rec != nil && rec.Status == run.Queued })

	harness.WantText(t, operatorOf(t, s).run(0, "cancel"), "FAILED")
	w.Await(request).Failed("cancelled by")
}

func TestOperatorUnlocksAfterAHostEnded(t *testing.T) {
	t.Parallel()
	// With no schedule and no events, the hub does not notice by itself.
	w := harness.Start(t, func(o *local.Options) { o.Hosts, o.Schedule = 2, -1 })
	w.Bus.Intercept(func(bus.Event, func()) {})
	s, f := w.NewStack(), harness.NewFolder(t)
	o := operatorOf(t, s)
	s.Upload("main.tf", harness.FileProduct)
	f.Hold()
	create := s.Request("Create", harness.Vars("dir", f.Path), nil)
	w.Post(create)
	f.AwaitHeld()
	var rec *run.Record
	harness.Eventually(t, "the journal to hold the file", func() bool {
		rec = w.Run(harness.RunID(create))
		return slices.ContainsFunc(rec.Journal, func(e run.Entry) bool { return e.Created })
	})
	host := w.Fleet.Host(rec.Placement.Slot.Instance)
	host.Crash()
	host.Terminate()
	f.Release()

	harness.WantText(t, o.run(0, "resources"), rec.ID[:8]+" on "+host.ID)
	harness.WantText(t, o.run(0, "unlock"), "The holder is dead", "Released.")
	w.Await(create).Failed("released by arn:aws:", "terraform_data.gate")
	harness.WantText(t, o.run(0, "resources"), "untracked: terraform_data.gate")
	o.wantAudit("unlock")

	// Lease and lock are really gone: the other host can apply.
	w.Ask(s.Request("Update", harness.Vars("dir", f.Path, "text", "two"), harness.Vars("dir", f.Path))).Succeeded().WantData("Outputs.text", "two")
}

func TestOperatorForgetsAStuckDeleteAndCleansUp(t *testing.T) {
	t.Parallel()
	s, f := harness.Shared(t).NewStack(), harness.NewFolder(t)
	o := operatorOf(t, s)
	role := harness.LaunchRole + "Removed"
	s.Upload("main.tf", harness.FileProduct)
	s.Deploy(harness.With(harness.Vars("dir", f.Path), "LaunchRoleArn", role)).Want(cfn.CreateComplete)
	s.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "sts:AssumeRole", Resource: role}, Err: gateway.Denied})
	s.Destroy().Want(cfn.DeleteFailed).Answer(0).Failed("cannot assume launch role")

	harness.WantText(t, o.run(0, "forget"), s.StateURI(harness.Product))
	s.Destroy().Want(cfn.DeleteComplete)
	if len(s.State(harness.Product).Resources) != 2 {
		t.Fatal("the state was not kept")
	}

	harness.WantText(t, o.run(1, "cleanup", "--yes"), "cannot tell whether", "--launch-role")
	harness.WantText(t, o.run(0, "cleanup", "--launch-role", harness.LaunchRole), "terraform_data.file", "2 to destroy", "Add --yes")
	f.WantHistory("+file=one")
	harness.WantText(t, o.run(0, "cleanup", "--launch-role", harness.LaunchRole, "--yes"), "SUCCESS")
	f.WantHistory("+file=one -file=one")
	if left := listed[ops.Resource](o, "resources"); len(left) != 0 {
		t.Errorf("left: %+v", left)
	}
	o.wantAudit("forget", "cleanup", "cleanup")
}

func TestOperatorCleansUpAfter2018(t *testing.T) {
	t.Parallel()
	s, f := harness.Shared(t).NewStack(), harness.NewFolder(t)
	s.Upload("main.tf", harness.FileProduct)
	s.Deploy(harness.Vars("dir", f.Path)).Want(cfn.CreateComplete)
	// The same state under a stack that the hub has never heard of, and that no longer exists.
	orphan := strings.Replace(s.StateURI(harness.Product), s.Name, "old-"+s.Name, 1)
	s.PutObject(orphan, s.Object(s.StateURI(harness.Product)))
	o := operator{harness.NewCLI(t), s.Dir, strings.Replace(s.ID(), s.Name, "old-"+s.Name, 1)}

	harness.WantText(t, o.run(0, "resources"), "2018-unseen, stack-gone")
	o.run(0, "cleanup", "--artifact-url", s.Artifact, "--var", "dir="+f.Path, "--yes")
	f.WantHistory("+file=one -file=one")
}

func TestOperatorCommandsStartAStoppedLocalAWS(t *testing.T) {
	t.Parallel()
	f := harness.NewFolder(t)
	o := operator{harness.NewCLI(t), ".sctf", "kept"}
	o.cli.Write("main.tf", harness.FileProduct)
	o.cli.Write("template.yaml", `
Resources:
  Kept:
    Type: Custom::TerraformStack
    DeletionPolicy: Retain
    Properties:
      ServiceToken: !Sub arn:aws:lambda:${AWS::Region}:${AWS::AccountId}:function:TerraformLaunchHandler
      LaunchRoleArn: `+harness.LaunchRole+`
      TerraformArtifactUrl: s3://terraform-config-111111111111/main.tf
      TerraformVariables: {dir: `+f.Path+`}
`)
	o.cli.Run(0, "local", "deploy", "template.yaml", "--stack", o.stack)
	harness.WantText(t, o.run(0, "outputs"), "signature verified", `text = "one"`)
	harness.WantText(t, o.run(1, "cleanup", "--yes"), "still exists")
	o.cli.Run(0, "local", "destroy", "--stack", o.stack)

	harness.WantText(t, o.run(0, "resources"), "stack-gone")
	o.run(0, "cleanup", "--yes")
	f.WantHistory("+file=one -file=one")
}
