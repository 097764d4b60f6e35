//go:build bench

package bench

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/testenv"
	"github.com/sctf/sctf/internal/tfrun/providers"
)

// packedMirror returns a mirror with the AWS provider as a zip, which is kept between runs.
func packedMirror(t *testing.T) string {
	const address = "registry.terraform.io/hashicorp/aws"
	found, _ := filepath.Glob(filepath.Join(testenv.ProviderMirror(t), address, "*", providers.Platform))
	if len(found) != 1 {
		t.Fatalf("want one AWS provider, found %v", found)
	}
	mirror := filepath.Join(testenv.Root(), "bin", "bench-mirror")
	version := filepath.Base(filepath.Dir(found[0]))
	path := filepath.Join(mirror, address, fmt.Sprintf("terraform-provider-aws_%s_%s.zip", version, providers.Platform))
	if _, err := os.Stat(path); err == nil {
		return mirror
	}
	harness.Check(t, errors.Join(os.RemoveAll(mirror), os.MkdirAll(filepath.Dir(path), 0o755)))
	file, err := os.Create(filepath.Join(mirror, "draft"))
	harness.Check(t, err)
	archive := zip.NewWriter(file)
	harness.Check(t, errors.Join(archive.AddFS(os.DirFS(found[0])), archive.Close(), file.Close()))
	harness.Check(t, os.Rename(file.Name(), path))
	return mirror
}

// byHand is a product managed with plain Terraform. Its state is a local file and it
// has no tags, both of which favour it.
type byHand struct {
	t    *testing.T
	home string
	env  []string
}

func newByHand(t *testing.T, moto, mirror string) byHand {
	home := testenv.OpenDir(t)
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror)
	harness.Check(t, os.WriteFile(filepath.Join(home, ".terraformrc"), []byte(config), 0o600))
	return byHand{t: t, home: home, env: []string{
		"HOME=" + home, "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=us-east-1",
		"AWS_ENDPOINT_URL=" + moto, "HTTP_PROXY=" + moto, "HTTPS_PROXY=" + moto, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
	}}
}

func (h byHand) folder() string { return filepath.Join(h.home, "work") }

func (h byHand) terraform(args ...string) (seconds float64) {
	h.t.Helper()
	cmd := exec.Command(testenv.Terraform(h.t), args...)
	cmd.Dir, cmd.Env = h.folder(), h.env
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		h.t.Fatalf("terraform %s: %v\n%s", args[0], err, out)
	}
	return time.Since(began).Seconds()
}

// use puts a product in the folder. The state must be empty.
func (h byHand) use(p product) {
	harness.Check(h.t, os.WriteFile(filepath.Join(h.folder(), "main.tf"), []byte(p.source()), 0o600))
}

// initialise starts from a fresh folder. The state must be empty.
func (h byHand) initialise() (seconds float64) {
	harness.Check(h.t, errors.Join(os.RemoveAll(h.folder()), os.Mkdir(h.folder(), 0o700)))
	h.use(twoResources)
	return h.terraform("init", "-input=false")
}

// apply is one bare apply, in a folder already initialised.
func (h byHand) apply(kind string) (seconds float64) {
	return h.terraform("apply", "-auto-approve", "-input=false", fmt.Sprintf("-destroy=%t", kind == "Delete"), "-var=name=by-hand", "-var=text="+textAfter(kind))
}

func textAfter(kind string) string {
	if kind == "Create" {
		return "one"
	}
	return "two"
}
