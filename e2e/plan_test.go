package e2e_test

import (
	"strings"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/ops"
	"github.com/sctf/sctf/internal/plan"
)

func TestPlanCanBeReviewedAndHidesSecrets(t *testing.T) {
	r := newTrial(t)
	const marked, secret, rotated = "marker-marked", "marker-secret", "marker-rotated"
	arn := spokeSecret("products/" + r.Name)
	r.Secrets.PutSecret(arn, secret)
	r.Upload("main.tf", `
variable "trust" {}
variable "unmarked" {}
variable "marked" { sensitive = true }
resource "terraform_data" "role" {
  input            = { a = var.marked, b = "is ${var.unmarked}" }
  triggers_replace = var.trust
}`)
	props := func(trust string) harness.Props {
		return harness.With(harness.Vars("trust", trust, "marked", marked), "TerraformSecretVariables", harness.Props{"unmarked": arn})
	}
	r.Deploy(props("us")).Want(cfn.CreateComplete)
	r.Secrets.PutSecret(arn, rotated)
	r.Deploy(harness.With(props("everyone"), "DryRunId", "1")).Want(cfn.UpdateComplete)

	runs, o := r.Settled(), operatorOf(t, r.Stack)
	diff, asJSON := o.run(0, "plan"), o.start("plan", "--json").Wait(0).Stdout()
	for _, text := range []string{diff, r.Log(runs[1])} {
		harness.WantText(t, text, "terraform_data.role must be replaced", `-> "everyone"`)
	}
	first := o.run(0, "plan", "--run", runs[0].ID[:12])
	harness.WantText(t, first, "terraform_data.role will be created")
	shown, err := plan.Read(strings.NewReader(asJSON))
	harness.Check(t, err)
	wantEqual(t, "the summary of --json", shown.Summary().String(), "1 to add, 0 to change, 1 to destroy")
	for _, hidden := range []string{marked, secret, rotated} {
		if all := diff + asJSON + first + r.Log(runs[0]) + r.Log(runs[1]); strings.Contains(all, hidden) {
			t.Errorf("%s is shown in:\n%s", hidden, all)
		}
	}
}

func TestDryRunReportsAllThatItWouldDoAndChangesNoAttribute(t *testing.T) {
	t.Parallel()
	s := harness.Shared(t).NewStack()
	const output = `output "arn" { value = null }` + "\n"
	s.Upload("main.tf", output+`resource "terraform_data" "old" {}`)
	s.Deploy(nil).Want(cfn.CreateComplete).Answer(0).WantData("Outputs.arn", "null")
	s.Upload("main.tf", output+`resource "terraform_data" "new" {}
import {
  to = terraform_data.new
  id = "new"
}
removed {
  from = terraform_data.old
  lifecycle { destroy = false }
}`)
	s.Deploy(harness.Props{"DryRunId": "1"}).Want(cfn.UpdateComplete).Answer(0).
		WantData("PlanSummary", "0 to add, 0 to change, 0 to destroy, 1 to import, 1 to forget", "Outputs.arn", "null")

	s.Upload("main.tf", `output "arn" { value = var.undeclared }`)
	s.Deploy(harness.Props{"DryRunId": "2"}).Want(cfn.UpdateComplete).Answer(0).WantData("Outputs.arn", "null")
	s.Settled()
	harness.WantText(t, listed[ops.Run](operatorOf(t, s), "runs")[0].Cause, "undeclared")
}
