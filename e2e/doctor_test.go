package e2e_test

import (
	"testing"

	"github.com/sctf/sctf/e2e/harness"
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
