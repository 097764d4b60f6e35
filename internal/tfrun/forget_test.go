package tfrun

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-version"

	"github.com/sctf/sctf/internal/tfrun/engine"
)

// The engine here is Terraform behind a script that only records an apply, so this shows what
// OpenTofu is given, and not what it does with it.
func TestOnlyADestroyOnNewOpenTofuSuppressesForgetErrors(t *testing.T) {
	for _, tc := range []struct {
		version       string
		destroy, want bool
	}{{"1.12.0", true, true}, {"1.12.0", false, false}, {"1.11.5", true, false}} {
		t.Run(fmt.Sprint(tc.version, " destroy=", tc.destroy), func(t *testing.T) {
			t.Parallel()
			r := newResource(t)
			script, given := filepath.Join(r.dir, "tofu"), filepath.Join(r.dir, "given")
			must(t, os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\n[ $1 = apply ] || exec '%s' \"$@\"\necho \"$@\" >'%s'\n", r.settings.Engine.Path, given), 0o755))
			r.settings.Engine.Kind, r.settings.Engine.Path, r.settings.Engine.Version = engine.OpenTofu, script, version.Must(version.NewVersion(tc.version))
			w, _ := r.initialise(files{"main.tf": `resource "terraform_data" "a" {}`}, InitOptions{})
			_, err := w.Plan(t.Context(), PlanOptions{Destroy: tc.destroy})
			must(t, err)
			_, err = w.Apply(t.Context(), nil)
			must(t, err)
			args, err := os.ReadFile(given)
			must(t, err)
			if strings.Contains(string(args), " -suppress-forget-errors ") != tc.want {
				t.Errorf("the engine got: %s", args)
			}
		})
	}
}
