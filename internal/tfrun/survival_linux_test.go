package tfrun

import (
	"errors"
	"strconv"
	"syscall"
	"testing"
)

func TestDescendantsAreEnded(t *testing.T) {
	t.Parallel()
	w := scripted(t, `
		sleep 600 & echo $! > child
		setsid sh -c 'sleep 600 & echo $! > daemon; wait' &
		until [ -s daemon ]; do sleep 0.05; done`, 0)
	_, err := w.Apply(t.Context(), nil)
	must(t, err)
	for _, name := range []string{"child", "daemon"} {
		pid, err := strconv.Atoi(awaitFile(t, w, name))
		must(t, err)
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("the %s is still there: %v", name, err)
		}
	}
}
