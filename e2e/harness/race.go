package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sctf/sctf/internal/host"
	"github.com/sctf/sctf/internal/local"
)

// DetectRaces is an edit for Start that runs the handler, the agent and its supervisor under the
// race detector. A race in any of them fails the test. Give it after any edit that sets EditHost.
func DetectRaces(t testing.TB) func(*local.Options) {
	t.Helper()
	programs, err := buildRace()
	Check(t, err)

	// Reports go to files, because a program may be killed before it can exit with the detector's
	// status. This cleanup runs after Start's, when every program has ended.
	reports := NewFolder(t)
	t.Cleanup(func() {
		files, err := os.ReadDir(reports.Path)
		Check(t, err)
		for _, file := range files {
			t.Errorf("the race detector reported:\n%s", reports.Read(file.Name()))
		}
	})
	// By default the detector holds each program for a second at its exit.
	settings := `atexit_sleep_ms=0 log_path="` + filepath.Join(reports.Path, "race") + `"`

	return func(o *local.Options) {
		o.Handler, o.Agent = filepath.Join(programs, "handler"), filepath.Join(programs, "wrapper-agent")
		o.ProgramEnv = append(o.ProgramEnv, "GORACE="+settings)
		editHost := o.EditHost
		o.EditHost = func(c *host.Config) {
			if editHost != nil {
				editHost(c)
			}
			// The supervisor has Terraform's environment, not the agent's.
			c.ProductEnv["GORACE"] = settings
		}
	}
}
