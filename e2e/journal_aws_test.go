//go:build aws

package e2e_test

import (
	"strings"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/testenv"
)

// The provisioner ends the time provider in the middle of a create. It is the child of a schema
// proxy, which is a child of the provisioner's own Terraform.
const providerDiesProduct = `
resource "time_sleep" "first" { create_duration = "1ms" }

resource "time_sleep" "cut_short" {
  create_duration = "10m"
  depends_on      = [time_sleep.first]
}

resource "terraform_data" "accident" {
  depends_on = [time_sleep.first]
  provisioner "local-exec" {
    command = <<-EOT
      sleep 5
      for child in $(cat /proc/$PPID/task/*/children); do
        if grep -q terraform-provi /proc/$child/comm; then
          kill -KILL $(cat /proc/$child/task/*/children)
        fi
      done
    EOT
  }
}
`

func TestCreateDuringWhichTheProviderDiedIsNamed(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, func(o *local.Options) { o.ProviderMirror = testenv.ProviderMirror(t) }).NewStack()
	s.Upload("main.tf", providerDiesProduct)
	s.Deploy(nil).Want(cfn.RollbackComplete).Answer(0).Failed("The provider may have crashed", "time_sleep.cut_short (started, id unknown)")
	if untracked := s.Resource(harness.Product).Untracked; len(untracked) != 1 || !strings.HasSuffix(untracked[0].Address, "cut_short") {
		t.Errorf("the resource record names %v", untracked)
	}
}

func TestCreateCutOffByAnInterruptIsNamed(t *testing.T) {
	r := newTrial(t, func(o *local.Options) { o.ProviderMirror = testenv.ProviderMirror(t) })
	r.Upload("main.tf", `resource "time_sleep" "slow" { create_duration = "10m" }`)
	create := r.send("Create")
	r.awaitRecord(create, "journalled", func(rec *run.Record) bool { return len(rec.Journal) == 1 })
	// Terraform reports a create just before it calls the provider, and again every ten seconds.
	harness.Eventually(t, "the provider to be at work", func() bool {
		printed, err := r.Printed()
		return err == nil && strings.Contains(printed, "Still creating")
	})
	remove := r.send("Delete")
	r.Await(create).Failed("newer request", "time_sleep.slow (started, id unknown)")
	r.Await(remove).Succeeded()
}
