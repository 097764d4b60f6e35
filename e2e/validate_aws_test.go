//go:build aws

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/testenv"
)

// spy is an engine that notes, for each validate, whether the proxy has the AWS provider's place.
const spy = `#!/bin/sh
if [ "$1" = validate ]; then
  if [ -L .terraform/providers/*/hashicorp/aws/*/*_*64/provider ]; then echo proxied; else echo plain; fi >> "$(dirname "$0")/notes"
fi
exec "$0.real" "$@"
`

func TestValidateThroughTheSchemaProxy(t *testing.T) {
	t.Parallel()
	c, scratch := harness.NewCLI(t), t.TempDir()
	engine, notes, home := filepath.Join(scratch, "terraform"), filepath.Join(scratch, "notes"), t.TempDir()
	harness.Check(t, os.WriteFile(engine, []byte(spy), 0o700))
	harness.Check(t, os.Symlink(testenv.Terraform(t), engine+".real"))
	c.Env = append(c.Env, "XDG_CACHE_HOME="+home)
	validate := func(status int, source, wantRuns string) string {
		t.Helper()
		harness.Check(t, os.WriteFile(notes, nil, 0o600))
		harness.Check(t, os.WriteFile(filepath.Join(c.Path, "main.tf"), []byte(source), 0o600))
		printed := c.Run(status, "validate", ".", "--terraform", engine, "--provider-mirror", testenv.ProviderMirror(t)).Stdout()
		if runs, _ := os.ReadFile(notes); strings.Join(strings.Fields(string(runs)), " ") != wantRuns {
			t.Errorf("the engine's validate ran %q, want %q", runs, wantRuns)
		}
		return printed
	}

	// Only the provider itself knows this rule.
	harness.WantText(t, validate(1, `resource "aws_vpc" "a" { cidr_block = "wide" }`, "proxied"), "main.tf:1", "wide", "CIDR")
	harness.WantText(t, validate(1, `resource "aws_sqs_queu" "a" {}`, "proxied plain"), `Did you mean "aws_sqs_queue"?`)

	cached, err := filepath.Glob(filepath.Join(home, "sctf", "schemas", "*"))
	if len(cached) != 1 {
		t.Fatalf("the cache has %q: %v", cached, err)
	}
	harness.Check(t, os.Truncate(cached[0], 100))
	harness.WantText(t, validate(0, `resource "aws_sqs_queue" "a" {}`, "plain"), "without the schema proxy", "is damaged", "valid in")
}
