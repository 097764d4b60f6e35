//go:build upgrade

// Package upgrade tests today's programs with what the released ones stored, and beside them. It
// is a tier of its own because it needs git history, from which it builds the release.
//
// The tests use only what a user sees: commands, their JSON, and CloudFormation's answers.
package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/testenv"
)

const releasedCommit = "39e635e5280f438ca58e328161cf502698caf364"

func TestMain(m *testing.M) { harness.Main(m) }

// released returns the path of the release's "sctf", "handler" or "wrapper-agent".
func released(t *testing.T, name string) string {
	t.Helper()
	dir, err := releasedPrograms()
	harness.Check(t, err)
	return filepath.Join(dir, name)
}

// releasedPrograms builds the release once for a checkout, and returns the folder of its programs.
var releasedPrograms = sync.OnceValues(func() (string, error) {
	if err := execute(testenv.Root(), "git", "cat-file", "-e", releasedCommit+"^{commit}"); err != nil {
		return "", fmt.Errorf("the git history lacks the released commit: use a full clone, or run `git fetch --unshallow`: %w", err)
	}
	dir := filepath.Join(testenv.Root(), ".tools", "sctf-"+releasedCommit[:7])
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	bin := filepath.Join(dir, "bin")
	if _, err := os.Stat(bin); err == nil {
		return bin, nil
	}
	if err := build(filepath.Join(dir, "source"), bin); err != nil {
		return "", fmt.Errorf("build the released commit: %w", err)
	}
	return bin, nil
})

// build unpacks the release in the scratch folder, and makes bin only once every program is built.
func build(scratch, bin string) error {
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	archive := filepath.Join(scratch, "source.tar")
	if err := execute(testenv.Root(), "git", "archive", "--output", archive, releasedCommit); err != nil {
		return err
	}
	if err := execute(scratch, "tar", "-xf", archive); err != nil {
		return err
	}
	if err := execute(scratch, "go", "build", "-race=false", "-buildvcs=false", "-ldflags=-s -w", "-o", "bin/", "./cmd/..."); err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, "bin"), bin)
}

func execute(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
