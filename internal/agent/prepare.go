package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/tfconfig"
	"github.com/sctf/sctf/internal/tfrun/engine"
)

// fetch gets the configuration: a saved revision's bytes, or else the request's artifact.
func (j *job) fetch(ctx context.Context) (err error) {
	if j.resource.LastAppliedRevision != "" {
		// Only a run that restores a revision cannot do without it.
		if j.last, err = j.store.Revision(ctx, j.resource, j.resource.LastAppliedRevision); err != nil && !errors.Is(err, s3store.ErrNotFound) {
			return err
		}
	}
	if j.restored = j.todo.Revision != ""; j.restored {
		err = j.fetchRevision(ctx)
	} else {
		err = j.fetchArtifact(ctx)
	}
	if err != nil {
		return err
	}
	source, err := j.workspace.SourceDir()
	if err != nil {
		return err
	}
	j.root, err = tfconfig.Unpack(j.file("artifact"), j.revision.ArtifactName, source)
	j.source = filepath.Join(source, j.root)
	return err
}

func (j *job) fetchArtifact(ctx context.Context) error {
	loc, err := j.store.Artifact(j.req.Spec.ArtifactURL)
	if err != nil {
		return err
	}
	j.revision = run.Revision{Spec: j.req.Spec, ArtifactName: path.Base(loc.Key)}
	if j.revision.Artifact, err = j.store.FetchArtifact(ctx, loc, j.file("artifact"), tfconfig.MaxPackedBytes); err == nil {
		j.log.Printf("Fetched %s (SHA-256 %s)", loc, j.revision.Artifact)
	}
	return err
}

func (j *job) fetchRevision(ctx context.Context) (err error) {
	saved := j.last
	if saved == nil || saved.ID != j.todo.Revision {
		if saved, err = j.store.Revision(ctx, j.resource, j.todo.Revision); err != nil {
			return err
		}
	}
	j.revision = *saved
	j.log.Printf("Using the configuration saved at %s (SHA-256 %s)", saved.Time.Format(time.RFC3339), saved.Artifact)
	if saved.Modules != "" {
		j.modules = j.file("modules")
		if err := j.store.FetchBytes(ctx, j.resource, saved.Modules, j.modules); err != nil {
			return err
		}
	}
	return j.store.FetchBytes(ctx, j.resource, saved.Artifact, j.file("artifact"))
}

// readModule reads the root module, settles the engine's version, and checks what can be checked
// before anything is installed.
func (j *job) readModule(context.Context) (err error) {
	rev := &j.revision
	rev.Engine = cmp.Or(rev.Engine, rev.Spec.Engine, j.Engine)
	if j.module, err = tfconfig.Load(j.source, rev.Engine); err != nil {
		return err
	}
	rev.EngineVersion = cmp.Or(rev.EngineVersion, rev.Spec.EngineVersion, j.module.PinnedVersion, j.Versions[rev.Engine])
	wanted, err := engine.ParseVersion(rev.Engine, rev.EngineVersion)
	if err != nil {
		return err
	}
	rev.EngineVersion = wanted.String()
	// An older engine may misread what a newer one wrote, so a rollback stays on the newer.
	if last := j.last; j.restored && last != nil && last.Engine == rev.Engine && j.module.CheckVersion(last.Engine, last.EngineVersion) == nil {
		if newer, err := version.NewVersion(last.EngineVersion); err == nil && newer.GreaterThan(wanted) {
			rev.EngineVersion = last.EngineVersion
		}
	}
	j.keeper.note(func(p *run.Progress) { p.Engine, p.EngineVersion = rev.Engine, rev.EngineVersion })
	if err := j.module.CheckVersion(rev.Engine, rev.EngineVersion); err != nil || j.restored || j.req.Destroys() {
		return err
	}
	var declared []string
	for _, output := range j.module.Outputs {
		declared = append(declared, output.Name)
	}
	unknown := slices.DeleteFunc(slices.Clone(rev.Spec.Outputs), func(name string) bool { return slices.Contains(declared, name) })
	if len(unknown) > 0 {
		return fmt.Errorf("TerraformOutputs names %s, which the module does not declare; it has: %s",
			strings.Join(unknown, ", "), cmp.Or(strings.Join(declared, ", "), "no outputs"))
	}
	return nil
}

func (j *job) install(ctx context.Context) (err error) {
	installer := engine.Installer{Dir: j.Host.EngineDir(), Sources: j.Host.Engines}
	if j.engine, err = installer.Ensure(ctx, j.revision.Engine, j.revision.EngineVersion); err == nil {
		j.log.Printf("Using %s", j.engine)
	}
	return err
}

func (j *job) resolveVariables(ctx context.Context) (err error) {
	spec := j.revision.Spec
	in := tfconfig.Inputs{Given: spec.Variables, Secret: map[string]string{}}
	destroys := j.todo.Operation == run.Destroy || j.todo.Operation == run.PlanDestroy
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(spec.SecretVariables)) {
		value, err := j.role.Secret(ctx, spec.SecretVariables[name])
		switch {
		case err == nil:
			in.Secret[name] = value
			j.log.Hide(value)
			j.secrets.Hide(value)
			continue
		case destroys && !spoke.Transient(err):
			j.warn("destroying without the secret of variable %q: %v", name, err)
		default:
			problems = append(problems, fmt.Errorf("secret variable %q: %w", name, err))
		}
		in.Unavailable = append(in.Unavailable, name)
	}
	j.values, err = j.module.Resolve(in)
	j.log.Hide(j.values.Sensitive...)
	for _, warning := range j.values.Warnings {
		j.warn("%s", warning)
	}
	return errors.Join(append(problems, err)...)
}

// saveRevision stores what this run uses before Terraform may change anything.
func (j *job) saveRevision(ctx context.Context) (err error) {
	if !j.todo.Operation.Changes() || j.restored && j.todo.Operation == run.Destroy {
		return nil
	}
	rev := &j.revision
	if !j.restored {
		if j.last == nil || j.last.Artifact != rev.Artifact {
			if err := j.store.SaveBytes(ctx, j.resource, rev.Artifact, j.file("artifact")); err != nil {
				return err
			}
		}
		if err := j.saveModules(ctx); err != nil {
			return err
		}
	}
	rev.Version, rev.ID, rev.Time = run.FormatVersion, fmt.Sprintf("%s-%d", j.runID, j.attempt), time.Now().UTC()
	return j.store.SaveRevision(ctx, j.resource, rev)
}

func (j *job) saveModules(ctx context.Context) (err error) {
	if j.modules == "" {
		return nil
	}
	if j.revision.Modules, err = s3store.Digest(j.modules); err != nil || j.last != nil && j.last.Modules == j.revision.Modules {
		return err
	}
	return j.store.SaveBytes(ctx, j.resource, j.revision.Modules, j.modules)
}
