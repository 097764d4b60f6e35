package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/testenv"
)

func TestDoctorExaminesALocalAWS(t *testing.T) {
	t.Parallel()
	c := newFileShell(t)
	harness.WantText(t, c.Run(1, "doctor", "--local", ".sctf").Stderr(), "holds no local AWS")

	c.Run(0, "local", "deploy", "template.yaml", "--stack", "one", "--param", "Dir="+c.files.Path)
	harness.WantText(t, c.Run(0, "doctor", "--local", ".sctf", "--launch-role", harness.LaunchRole).Stdout(),
		"pass  state bucket", "pass  config bucket", "pass  signing key", "skip  topic", "pass  hosts", "every state can be run (1)", "skip  launch role")

	// With no other command running, a launch starts the local AWS itself.
	harness.WantText(t, c.Run(0, "doctor", "--launch", "--local", ".sctf").Stdout(), "pass  launcher", "pass  signature", "pass  cleanup")
	harness.WantText(t, c.Run(0, "doctor", "--local", ".sctf").Stdout(), "every state can be run (1)")
}

func TestLaunchMakesItsFolderAndNamesAnEngineThatHasGone(t *testing.T) {
	t.Parallel()
	c := harness.NewCLI(t)
	first, second := testenv.OpenDir(t), testenv.OpenDir(t)
	for _, dir := range []string{first, second} {
		harness.Check(t, os.Symlink(testenv.Terraform(t), filepath.Join(dir, "terraform")))
	}
	c.Env = append(c.Env, "PATH="+first+":"+second+":"+os.Getenv("PATH"))
	harness.WantText(t, c.Run(0, "doctor", "--launch", "--local", "new/folder").Stdout(), "pass  signature", "pass  cleanup")

	harness.Check(t, os.Remove(filepath.Join(first, "terraform")))
	printed := c.Run(0, "doctor", "--clean-up", "sctf-doctor-abcdefgh", "--local", "new/folder").Stderr()
	harness.WantText(t, printed, "last used "+first+"/terraform, which no longer exists", " at "+second+"/terraform.")
}
