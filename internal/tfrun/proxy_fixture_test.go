//go:build aws || privileged

package tfrun

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const plannedAgain = "Planning again"

// wantProxied checks the types of the providers in whose place Terraform finds the proxy.
func wantProxied(t *testing.T, w *Workspace, types ...string) {
	t.Helper()
	proxy, err := filepath.EvalSymlinks(w.settings.Supervisor)
	must(t, err)
	source, err := os.OpenRoot(w.path(sourceDir))
	must(t, err)
	defer source.Close()
	lock, err := w.readLock(source)
	must(t, err)
	var found []string
	for _, s := range lock.Sorted() {
		dir := filepath.Join(w.path(sourceDir), s.InstallPath())
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if program, _ := filepath.EvalSymlinks(filepath.Join(dir, entry.Name())); program == proxy && strings.HasPrefix(entry.Name(), "terraform-provider-") {
				found = append(found, s.Provider.Type)
			}
		}
	}
	if !slices.Equal(found, types) {
		t.Errorf("the proxy has the place of %q, want %q", found, types)
	}
}

// cachedSchemas returns the paths of the schemas in the store.
func (r *resource) cachedSchemas() []string {
	paths, err := filepath.Glob(filepath.Join(r.settings.Providers.Dir, "packages", "*", "schema-*"))
	must(r.t, err)
	return paths
}
