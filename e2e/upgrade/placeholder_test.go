//go:build upgrade

package upgrade

import (
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local/cfn"
)

// Today's agent stores an empty state before its first init, which the release takes for a real one.
func TestOldAgentsFailureLeavesAnEmptyStateUsable(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	oldAgent, newAgent := shared(t, harness.Released(t, "wrapper-agent")), shared(t, harness.Binary(t, "wrapper-agent"))
	s := w.NewStack()
	s.Upload("main.tf", `
variable "number" { type = string }
resource "terraform_data" "it" { input = tonumber(var.number) }`)
	dryRun := harness.With(harness.Vars("number", "1"), "DryRunId", "1")
	s.Deploy(dryRun).Want(cfn.CreateComplete)

	w.Host(0).Setenv("SCTF_AGENT", oldAgent)
	s.Deploy(harness.Vars("number", "none")).Want(cfn.UpdateRollbackComplete).Answer(0).Failed("apply failed")

	w.Host(0).Setenv("SCTF_AGENT", newAgent)
	s.Deploy(harness.Vars("number", "2")).Answer(0).Succeeded()
	s.Destroy().Want(cfn.DeleteComplete)
}
