//go:build privileged

package e2e_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/host"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/testenv"
)

// fillingProduct takes every free byte of its host's disk in the middle of the apply.
const fillingProduct = harness.FileProduct + `
resource "terraform_data" "fill" {
  depends_on = [terraform_data.gate]
  provisioner "local-exec" {
    command = "cat /dev/zero >\"$TMPDIR/fill\""
  }
}
`

func TestFaultDiskFills(t *testing.T) {
	if !testenv.InOwnNamespaces(t) {
		return
	}
	// giveSmallDisk puts a host's workspaces on a file system of 4 MiB that passes the free-space check.
	giveSmallDisk := func(r trial, id string) {
		dir := testenv.OpenDir(r.T)
		harness.Check(r.T, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m,mode=755"))
		r.T.Cleanup(func() { harness.Check(r.T, syscall.Unmount(dir, syscall.MNT_DETACH)) })
		harness.Check(r.T, r.EditHost(id, func(c *host.Config) { c.EngineStore, c.Dir, c.MinFreeBytes = c.EngineDir(), dir, 1 }))
	}

	t.Run("before apply the run moves", func(t *testing.T) {
		r := newTrial(t, withHosts(2, 1))
		first := min(r.Host(0).ID, r.Host(1).ID)
		giveSmallDisk(r, first)
		r.Upload("product.zip", harness.Zip(t, map[string]string{"main.tf": harness.FileProduct, "large": strings.Repeat("x", 8<<20)}))
		create := r.send("Create")
		r.Await(create).Succeeded()
		if failedAttempts := r.record(create).FailedAttempts; len(failedAttempts) != 1 || !strings.Contains(failedAttempts[0].Cause, "no space left on device") {
			t.Errorf("the run's setbacks are %+v", failedAttempts)
		}
		r.wantDeletable()
	})

	t.Run("during apply the state is saved", func(t *testing.T) {
		r := newTrial(t)
		giveSmallDisk(r, r.Host(0).ID)
		r.Upload("main.tf", fillingProduct)
		r.Deploy(r.props("one")).Want(cfn.RollbackComplete).Answer(0).Failed("terraform_data.fill", "No space left on device")
		r.folder.WantHistory("+file=one -file=one")
		r.wantAtRest()
	})
}
