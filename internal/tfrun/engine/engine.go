// Package engine installs exact versions of Terraform and OpenTofu side by side, each verified
// against its publisher's signature. It never chooses a version and never removes one.
package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/sctf/sctf/internal/retry"
)

// The kinds of engine, as the Engine property spells them.
const (
	Terraform = "terraform"
	OpenTofu  = "opentofu"
)

// Engine is a program that runs Terraform configurations.
type Engine struct {
	Kind    string
	Version *version.Version
	Path    string
}

// String returns the name that people know the engine by, such as "OpenTofu 1.11.5".
func (e Engine) String() string {
	return fmt.Sprintf("%s %s", products[e.Kind].title, e.Version)
}

type product struct {
	title, binary string
	oldest        *version.Version
}

var products = map[string]product{
	Terraform: {"Terraform", "terraform", version.Must(version.NewVersion("1.0.0"))},
	OpenTofu:  {"OpenTofu", "tofu", version.Must(version.NewVersion("1.6.0"))},
}

var (
	exactVersion = regexp.MustCompile(`^v?\d{1,4}\.\d{1,4}\.\d{1,4}(-(alpha|beta|rc)\d{1,8})?$`)
	versionLine  = regexp.MustCompile(`(?m)^(Terraform|OpenTofu) v(\S+)`)
)

// ParseVersion accepts one exact, supported version of an engine.
func ParseVersion(kind, text string) (*version.Version, error) {
	p, known := products[kind]
	if !known {
		return nil, fmt.Errorf("unknown engine %q: use %q or %q", kind, Terraform, OpenTofu)
	}
	v, err := version.NewVersion(text)
	if err != nil || !exactVersion.MatchString(text) {
		return nil, fmt.Errorf("%s version %q is not an exact version: give three numbers, such as %s", p.title, text, p.oldest)
	}
	if v.LessThan(p.oldest) {
		return nil, fmt.Errorf("%s %s is too old: use %s or later", p.title, v, p.oldest)
	}
	return v, nil
}

// Identify runs the program at path to learn which engine it is.
func Identify(ctx context.Context, path string) (Engine, error) {
	out, err := printVersion(ctx, path)
	if err != nil {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
			err = fmt.Errorf("%w: %.200s", err, strings.TrimSpace(string(exit.Stderr)))
		}
		return Engine{}, fmt.Errorf("run `%s version`: %w", path, err)
	}
	match := versionLine.FindSubmatch(out)
	if match == nil {
		return Engine{}, fmt.Errorf("%s is neither Terraform nor OpenTofu: `version` printed %.80q", path, out)
	}
	v, err := version.NewVersion(string(match[2]))
	if err != nil {
		return Engine{}, fmt.Errorf("read the version of %s: %w", path, err)
	}
	// A build from source calls itself "-dev", which is no name that a product could ask for.
	if v.Prerelease() == "dev" {
		v = v.Core()
	}
	return Engine{Kind: strings.ToLower(string(match[1])), Version: v, Path: path}, nil
}

func printVersion(ctx context.Context, path string) (out []byte, err error) {
	// A child that another goroutine forked while the file was being written keeps it open
	// for writing until that child calls exec.
	final := func(err error) bool { return !errors.Is(err, syscall.ETXTBSY) }
	err = retry.AtMost(ctx, 20, 20*time.Millisecond, final, func() (err error) {
		cmd := exec.CommandContext(ctx, path, "version")
		cmd.Env = []string{"CHECKPOINT_DISABLE=1", "PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
		out, err = cmd.Output()
		return err
	})
	return out, err
}
