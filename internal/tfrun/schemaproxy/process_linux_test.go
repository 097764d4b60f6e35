package schemaproxy

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
)

func TestKilledProxyTakesItsProviderAlong(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		r.start()
		done, pid := r.begin(), r.providerPid()
		must(t, syscall.Kill(r.ReattachConfig().Pid, syscall.SIGKILL))
		wantCode(t, <-done, codes.Unavailable)
		eventually(t, "the provider to end", func() bool {
			// An orphan stays a zombie where the first process reaps none.
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	})
}
