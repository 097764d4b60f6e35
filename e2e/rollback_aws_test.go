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

func TestRollbackOnEveryEngine(t *testing.T) {
	t.Parallel()
	w := startWithEveryEngine(t)
	for _, e := range everyEngine {
		t.Run(e[0]+" "+e[1], func(t *testing.T) {
			t.Parallel()
			s, f := (&harness.World{AWS: w.AWS, T: t, Dir: w.Dir}).NewStack(), harness.NewFolder(t)
			props := harness.Props{"Engine": e[0], "TerraformVersion": e[1]}
			upload := func(name, module string) {
				s.Upload(name, strings.ReplaceAll(module, "terraform_data", "null_resource"))
			}
			upload("1.tf", guardedDB)
			s.Deploy(props).Want(cfn.CreateComplete)
			had := idsOf(s)
			// The old configuration has neither this provider nor its alias.
			upload("2.tf", renamedDB+boom("terraform_data.main, time_static.added")+`
provider "time" { alias = "second" }
resource "time_static" "added" {
  provider = time.second
  for_each = toset(["a \"b\".c"])
  provisioner "local-exec" {
    when    = destroy
    command = "touch '`+f.Path+`/destroyed'"
  }
}`)
			s.Deploy(props).Want(cfn.UpdateRollbackComplete).Answer(0).Failed("null_resource.boom")
			wantSame(t, "the state", idsOf(s), had)
			wantEqual(t, "whether the added object was destroyed", f.Has("destroyed"), true)
		})
	}
}

func TestFaultReplacementThatKeepsItsIDIsNamed(t *testing.T) {
	r := newTrial(t, func(o *local.Options) { o.ProviderMirror = testenv.ProviderMirror(t) })
	r.Upload("main.tf", `variable "dir" {}
variable "text" {}
resource "time_static" "f" {
  rfc3339  = "2020-01-01T00:00:00Z"
  triggers = { text = var.text }
}
resource "terraform_data" "gate" {
  triggers_replace = time_static.f.triggers
  provisioner "local-exec" { command = "while [ -e '${var.dir}/hold' ]; do sleep 0.1; done" }
}`)
	r.Await(r.send("Create")).Succeeded()
	r.folder.Hold()
	update := r.post(r.Request("Update", r.props("two"), r.props("one")))
	r.awaitRecord(update, "journalled", func(rec *run.Record) bool { return len(rec.Journal) == 2 && rec.Journal[0].Created })
	r.Host(0).Crash()
	r.Host(0).Terminate()
	r.reconcileUntilAnswered(update).Failed("time_static.f (id ")
}
