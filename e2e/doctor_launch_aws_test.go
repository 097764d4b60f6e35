//go:build aws

package e2e_test

import (
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/testenv"
)

func TestLaunchNeedsNoProviderOnOtherEngines(t *testing.T) {
	t.Parallel()
	for _, e := range [][3]string{{"terraform", "1.3.9", "terraform"}, {"opentofu", "1.11.5", "tofu"}} {
		t.Run(e[0], func(t *testing.T) {
			t.Parallel()
			w := harness.Start(t, func(o *local.Options) { o.Engines = []string{testenv.Tool(t, e[0]+"-"+e[1], "bin", e[2])} })
			harness.WantText(t, harness.NewCLI(t).Run(0, "doctor", "--launch", "--local", w.Dir).Stdout(), e[0]+" "+e[1]+" runs", "pass  signature")
			wantNoLaunchLeftovers(w)
		})
	}
}
