package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/testenv"
)

const releasedCommit = "39e635e5280f438ca58e328161cf502698caf364"

// Released returns the path of the release's "sctf", "handler" or "wrapper-agent".
func Released(t testing.TB, name string) string {
	t.Helper()
	dir, err := releasedPrograms()
	Check(t, err)
	return filepath.Join(dir, name)
}

// releasedPrograms builds the release once for a checkout, and returns the folder of its programs.
var releasedPrograms = sync.OnceValues(func() (string, error) {
	if err := execute(testenv.Root(), "git", "cat-file", "-e", releasedCommit+"^{commit}"); err != nil {
		return "", fmt.Errorf("the git history lacks the released commit: use a full clone, or run `git fetch --unshallow`: %w", err)
	}
	dir := filepath.Join(testenv.Root(), ".tools", "sctf-"+releasedCommit[:7])
	unlock, err := lockFolder(dir)
	if err != nil {
		return "", err
	}
	defer unlock()

	bin := filepath.Join(dir, "bin")
	if _, err := os.Stat(bin); err == nil {
		return bin, nil
	}
	if err := buildRelease(filepath.Join(dir, "source"), bin); err != nil {
		return "", fmt.Errorf("build the released commit: %w", err)
	}
	return bin, nil
})

// buildRelease unpacks the release in the scratch folder, and makes bin only once every program is built.
func buildRelease(scratch, bin string) error {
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
	if err := goBuild(scratch, "bin", "-race=false", "./cmd/..."); err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, "bin"), bin)
}

// ReportMissingState makes S3 tell Terraform's backend that a missing state is missing. The release's
// agent depends on that. AWS does not document it, so the local S3 by itself says "denied".
func (w *World) ReportMissingState() {
	w.Gateway.Inject(gateway.Fault{
		Match: gateway.Match{Principal: "*/TerraformStateRole/*", Action: "s3:GetObject", Resource: "*/terraform.tfstate"},
		When: func(call *gateway.Call) bool {
			_, err := w.S3.Get(w.Outputs["StateBucket"], strings.TrimPrefix(call.Request.URL.Path, "/"+w.Outputs["StateBucket"]+"/"))
			return errors.Is(err, fs.ErrNotExist)
		},
		Err: gateway.Errorf(http.StatusNotFound, "NoSuchKey", "The specified key does not exist."),
	})
}
