//go:build upgrade

// Package upgrade tests today's programs with what the released ones stored, and beside them. It
// is a tier of its own because it needs git history, from which it builds the release.
//
// The tests use only what a user sees: commands, their JSON, and CloudFormation's answers.
package upgrade

import (
	"testing"

	"github.com/sctf/sctf/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
