package validate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/sctf/sctf/internal/tfrun"
	"github.com/sctf/sctf/internal/tfrun/providers"
	"github.com/sctf/sctf/internal/tfrun/schemaproxy"
)

// setAside ends the name of a package's folder while the proxy has its place.
const setAside = ".plain"

// errUndescribed is a provider that does not start or gives no schema. The engine says why.
var errUndescribed = errors.New("the provider gave no schema")

// proxies put the schema proxy in the place of the large providers of an initialised module.
type proxies struct {
	dir, cacheDir string
	// places are the folders that the proxy has taken.
	places []string
}

// validate runs the engine's validate through the proxies, and again without them if they could be
// the cause of an error.
func (p *proxies) validate(ctx context.Context, terraform *tfexec.Terraform) (*tfjson.ValidateOutput, error) {
	result, err := terraform.Validate(ctx)
	if len(p.places) == 0 || ctx.Err() != nil || err == nil && !slices.ContainsFunc(result.Diagnostics, mayComeFromProxy) {
		return result, err
	}
	if err := p.remove(); err != nil {
		return nil, err
	}
	return terraform.Validate(ctx)
}

func mayComeFromProxy(d tfjson.Diagnostic) bool {
	return d.Severity == tfjson.DiagnosticSeverityError && schemaproxy.MayLackType(d.Summary+": "+d.Detail)
}

// add returns a warning for each provider that the cache failed. That one runs as it is.
func (p *proxies) add(ctx context.Context) (warnings []tfrun.Diagnostic, err error) {
	lock, inUse, ok := p.survey()
	if !ok {
		return nil, nil
	}
	for _, s := range lock.Sorted() {
		executable, err := schemaproxy.Executable(filepath.Join(p.dir, s.InstallPath()), s.Provider.Type)
		if err != nil || len(s.Hashes) == 0 {
			continue
		}
		schema, err := p.schema(ctx, s, executable)
		if err != nil && !errors.Is(err, errUndescribed) {
			summary := fmt.Sprintf("provider %s runs without the schema proxy, which is only slower", s.Provider.ForDisplay())
			warnings = append(warnings, tfrun.Diagnostic{Warning: true, Summary: summary, Detail: err.Error()})
		}
		if err == nil && schema.Serves(schemaproxy.Large) {
			if err := p.install(executable, schema.Trim(inUse)); err != nil {
				return nil, err
			}
		}
	}
	// Init has just checked the packages. With the hashes, validate would read them all again.
	return warnings, os.WriteFile(filepath.Join(p.dir, providers.LockFileName), lock.WithoutHashes().Bytes(), 0o644)
}

// survey returns the module's providers and the types that it may use, if it has both.
func (p *proxies) survey() (lock providers.Lock, inUse map[string]bool, ok bool) {
	data, err := os.ReadFile(filepath.Join(p.dir, providers.LockFileName))
	if err != nil {
		return nil, nil, false
	}
	if lock, err = providers.ParseLock(data); err != nil {
		return nil, nil, false
	}
	// A module that the root calls may lie beside it.
	root, err := filepath.Abs(p.dir)
	if err != nil {
		return nil, nil, false
	}
	inUse, err = schemaproxy.WordsIn(os.DirFS("/"), strings.TrimPrefix(root, "/"))
	return lock, inUse, err == nil
}

// schema goes by the lock file's hashes, one of which init has found to be the package's.
func (p *proxies) schema(ctx context.Context, s providers.Selection, executable string) (schemaproxy.Schema, error) {
	if err := os.MkdirAll(p.cacheDir, 0o700); err != nil {
		return schemaproxy.Schema{}, err
	}
	key := providers.Platform + "," + strings.Join(slices.Sorted(slices.Values(s.Hashes)), ",")
	return schemaproxy.Cached(p.cacheDir, key, func(path string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, self, schemaproxy.DescribeFlag, executable)
		// A schema can depend on the environment, and this one outlasts it.
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}
		encoded, err := cmd.Output()
		if err != nil {
			return errUndescribed
		}
		return os.WriteFile(path, encoded, 0o600)
	})
}

func (p *proxies) install(executable string, schema schemaproxy.Schema) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	place := filepath.Dir(executable)
	if err := os.Rename(place, place+setAside); err != nil {
		return err
	}
	p.places = append(p.places, place)
	return schemaproxy.Install(place, self, filepath.Join(place+setAside, filepath.Base(executable)), schema)
}

func (p *proxies) remove() (err error) {
	for _, place := range p.places {
		err = errors.Join(err, os.RemoveAll(place), os.Rename(place+setAside, place))
	}
	p.places = nil
	return err
}
