package hub_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheCoreImportsNoSource(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".", "../agent", "../steps").Output()
	if err != nil || !strings.Contains(string(out), "/internal/run\n") {
		t.Fatalf("%v: %s", err, out)
	}
	if strings.Contains(string(out), "/internal/source/") {
		t.Error("the hub, the agent or its steps import a source")
	}
}
