package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sctf/sctf/internal/testenv"
)

var (
	buildPlain = sync.OnceValues(func() (string, error) { return build("e2e", "-race=false", "./cmd/...") })
	buildRace  = sync.OnceValues(func() (string, error) { return build("e2e-race", "-race", "./cmd/handler", "./cmd/wrapper-agent") })
)

// build uses one folder of bin for all test packages and runs, because go build skips what is up
// to date there.
func build(folder string, args ...string) (string, error) {
	dir := filepath.Join(testenv.Root(), "bin", folder)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir + "/"}, args)...)
	cmd.Dir = testenv.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	return dir, nil
}

// Binary returns the path of the built "sctf", "handler" or "wrapper-agent".
func Binary(t testing.TB, name string) string {
	t.Helper()
	if scratch == "" {
		t.Fatal("this package's TestMain must call harness.Main")
	}
	dir, err := buildPlain()
	Check(t, err)
	return filepath.Join(dir, name)
}
