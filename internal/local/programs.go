package local

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sctf/sctf/internal/local/machine"
	"github.com/sctf/sctf/internal/tfrun/engine"
)

// findPrograms finds the handler, the agent and the engines, and opens the log of what they print.
func (a *AWS) findPrograms(ctx context.Context) (err error) {
	o := &a.options
	if a.transcript, err = openTranscript(a.path(logFile), o.passive); err != nil {
		return err
	}
	a.onClose(a.transcript.file.Close)
	if o.passive {
		// Most reading needs no handler, and whoever invokes a missing one is told so.
		o.Handler, _ = machine.Program("handler")
		return nil
	}
	for name, path := range map[string]*string{"handler": &o.Handler, "wrapper-agent": &o.Agent} {
		if *path == "" {
			if *path, err = machine.Program(name); err != nil {
				return err
			}
		}
	}
	for _, path := range o.Engines {
		if err := a.offer(ctx, path); err != nil {
			return err
		}
	}
	if path, err := exec.LookPath("terraform"); err == nil && len(o.Engines) == 0 {
		if err := a.offer(ctx, path); err != nil {
			return fmt.Errorf("%w; name another with --terraform", err)
		}
	}
	if notice := a.engineNotice(); notice != "" {
		o.OnNotice(notice)
	}
	if len(a.engines) == 0 {
		o.OnNotice("There is no terraform on PATH and no --terraform, so the official release is used: " + o.Dir + " keeps it once it is downloaded.")
	}
	return a.remember(func(s *settings) {
		s.Engines = nil
		for _, e := range a.engines {
			s.Engines = append(s.Engines, e.Path)
		}
	})
}

// engineNotice says which remembered engines have gone and what runs instead, or is empty.
func (a *AWS) engineNotice() string {
	if len(a.gone) == 0 || a.options.passive {
		return ""
	}
	instead := "the official release"
	if len(a.engines) > 0 {
		instead = a.engines[0].String() + " at " + a.engines[0].Path
	}
	return fmt.Sprintf("%s last used %s, which no longer exists. The default engine is now %s.", a.options.Dir, strings.Join(a.gone, " and "), instead)
}

func (a *AWS) offer(ctx context.Context, name string) error {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return fmt.Errorf("the engine %s cannot be run: %w", name, err)
	}
	e, err := engine.Identify(ctx, path)
	if err == nil {
		a.engines = append(a.engines, e)
	}
	return err
}

// offered explains a release that was asked for and not found.
func (a *AWS) offered() string {
	names := make([]string, len(a.engines))
	for i, e := range a.engines {
		names[i] = e.String()
	}
	return "The local AWS offers only " + strings.Join(names, ", ") + ". To offer another engine or version, add --terraform PATH."
}

// defaultVersion is the version of the first engine of a kind, or "" to leave the hub's own pin.
func (a *AWS) defaultVersion(kind string) string {
	for _, e := range a.engines {
		if e.Kind == kind {
			return e.Version.Core().String()
		}
	}
	return ""
}

// engineEnv gives an agent the defaults that the hub's template has no parameter for.
func (a *AWS) engineEnv() (env []string) {
	if len(a.engines) > 0 {
		env = append(env, "SCTF_DEFAULT_ENGINE="+a.engines[0].Kind)
	}
	if version := a.defaultVersion(engine.OpenTofu); version != "" {
		env = append(env, "SCTF_OPENTOFU_VERSION="+version)
	}
	return env
}
