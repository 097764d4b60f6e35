//go:build aws

package cli

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sctf/sctf/internal/testenv"
)

func TestAuthorCommandsWithOtherTools(t *testing.T) {
	t.Parallel()
	offline := offlineTerraform(t)
	python, mirror, tofu := testenv.Tool(t, "judges", "bin", "python"), testenv.ProviderMirror(t), testenv.Tool(t, "opentofu-1.11.5", "bin", "tofu")
	runScripts(t, "author-aws", testscript.Params{Setup: func(env *testscript.Env) error {
		env.Setenv("PYTHON", python)
		env.Setenv("MIRROR", mirror)
		env.Setenv("TOFU", tofu)
		return offline(env)
	}})
}
