package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"

	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	hcproduct "github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

// fetchTerraform accepts a key that has expired: a release outlives the key that signed it, and
// HashiCorp extends its key without this program's copy knowing.
func (s Sources) fetchTerraform(ctx context.Context, client *http.Client, e Engine) error {
	recorder := &sumsRecorder{next: client.Transport}
	err := installRelease(ctx, s.terraformRelease(e, recorder), e.Path)
	if !errors.Is(err, pgperrors.ErrKeyExpired) {
		return err
	}

	// OpenPGP reports expiry only for a signature that is correct, by a trusted key that is not
	// revoked. So the recorded checksums are genuine, but hc-install will not go on with them.
	digest, err := recorder.digestOf(fmt.Sprintf("terraform_%s_%s_%s.zip", e.Version, runtime.GOOS, runtime.GOARCH))
	if err != nil {
		return err
	}
	checker := &archiveChecker{next: client.Transport, want: digest}
	release := s.terraformRelease(e, checker)
	release.SkipChecksumVerification = true
	err = installRelease(ctx, release, e.Path)
	return errors.Join(checker.result(), err)
}

func (s Sources) terraformRelease(e Engine, transport http.RoundTripper) *releases.ExactVersion {
	return &releases.ExactVersion{
		Product:          hcproduct.Terraform,
		Version:          e.Version,
		InstallDir:       filepath.Dir(e.Path),
		Timeout:          downloadTimeout,
		ApiBaseURL:       strings.TrimRight(s.TerraformURL, "/"),
		ArmoredPublicKey: s.TerraformKey,
		HTTPClient:       &http.Client{Transport: transport},
	}
}

// installRelease runs hc-install, which is to write the program at path.
func installRelease(ctx context.Context, release *releases.ExactVersion, path string) error {
	// hc-install 0.10.0 overwrites every error that follows the start of the download, so its log
	// is the only witness of the cause.
	var witness strings.Builder
	release.SetLogger(log.New(&witness, "", 0))
	_, err := release.Install(ctx)

	if detail, found := logged(witness.String(), "checksum does not match for "); found {
		return fmt.Errorf("%w: %s; check the engine mirror", ErrChecksum, detail)
	}
	if detail, found := logged(witness.String(), "failed to calculate hash of "); found {
		return fmt.Errorf("save the download %s", detail)
	}
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "unable to verify checksums signature"), strings.Contains(err.Error(), "no suitable sig file"):
		return fmt.Errorf("%w: %w; check the engine mirror", ErrSignature, err)
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(err.Error(), path):
		return errors.New("the release's archive could not be unpacked, or holds no terraform program")
	default:
		// Some of hc-install's errors quote a whole response.
		return fmt.Errorf("%.300s", err.Error())
	}
}

// logged returns the rest of the line that starts with prefix.
func logged(text, prefix string) (rest string, found bool) {
	_, rest, found = strings.Cut(text, "\n"+prefix)
	rest, _, _ = strings.Cut(rest, "\n")
	return rest, found
}
