package e2e_test

import (
	"slices"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
)

// Any word of eight letters makes a name that a launch could have had.
func TestCleanUpTouchesNoRealStack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, stack, logical, cleanUp, refusal string
		deleted                                bool
	}{
		{name: "same name", stack: "sctf-doctor-pipeline", logical: "Probe", cleanUp: "sctf-doctor-pipeline", refusal: "its description"},
		{name: "retained state", stack: "sctf-doctor-frontend", logical: "Site", cleanUp: "sctf-doctor-frontend", refusal: "has run Site", deleted: true},
		{name: "longer name", stack: "sctf-doctor-database-Probe", logical: "Table", cleanUp: "sctf-doctor-database"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := harness.Start(t)
			s := w.NewStack()
			s.Name = c.stack
			s.Artifact = "s3://" + w.Outputs["ConfigBucket"] + "/" + c.cleanUp + "/main.tf"
			w.PutObject(s.Artifact, []byte(`output "kept" { value = true }`))
			s.DeployTemplate(s.Template(map[string]harness.Props{c.logical: {"DeletionPolicy": "Retain"}}), nil).Want(cfn.CreateComplete)
			if c.deleted {
				s.Destroy().Want(cfn.DeleteComplete)
			}

			cleanUp := harness.NewCLI(t).Start("doctor", "--clean-up", c.cleanUp, "--local", w.Dir)
			if c.refusal == "" {
				harness.WantText(t, cleanUp.Wait(0).Stdout(), "skip  cleanup", "found no stack, run or artifact named "+c.cleanUp)
			} else {
				harness.WantText(t, cleanUp.Wait(1).Stderr(), "is not a stack that", c.refusal)
			}
			if _, err := w.CloudFormation.Describe(s.Account, s.Name); err != nil && !c.deleted {
				t.Errorf("the stack is gone: %v", err)
			}
			for _, uri := range []string{s.StateURI(c.logical), s.Artifact} {
				if w.Object(uri) == nil {
					t.Errorf("%s is gone", uri)
				}
			}
		})
	}
}

func TestCleanUpRemovesTheStackOfAnEarlierLaunch(t *testing.T) {
	t.Parallel()
	w, c := harness.Start(t), harness.NewCLI(t)
	denied := w.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "cloudformation:DeleteStack"}, Err: gateway.Denied})
	stack := launchStackName.FindString(c.Run(1, "doctor", "--launch", "--local", w.Dir).Stdout())
	if !slices.Contains(launchLeftovers(w), stack) {
		t.Fatalf("stack %q was not left behind", stack)
	}

	denied.Clear()
	harness.WantText(t, c.Run(0, "doctor", "--clean-up", stack, "--local", w.Dir).Stdout(), "pass  cleanup")
	wantNoLaunchLeftovers(w)
}
