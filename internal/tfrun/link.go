package tfrun

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sctf/sctf/internal/tfrun/providers"
)

// linkProviders puts the store's packages where init put the stubs that it chose, and
// returns them with their lock file.
func (w *Workspace) linkProviders(ctx context.Context, module *os.Root, stubs *stubMirror) (all []linkedProvider, lock providers.Lock, err error) {
	chosen, err := w.readLock(module)
	if err != nil {
		return nil, nil, err
	}
	lock = providers.Lock{}
	var wanted []providers.Selection
	for _, s := range chosen.WithoutHashes().Sorted() {
		// Terraform 1.0 keeps the entries of providers that it no longer needs.
		if _, err := module.Lstat(s.InstallPath()); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if w.usesPacked(s.Provider) {
			lock[s.Provider] = chosen[s.Provider]
			w.logf("Using provider %s %s (from the artifact)", s.Provider.ForDisplay(), s.Version)
			continue
		}
		if !slices.Contains(stubs.versions[s.Provider], s.Version) {
			return nil, nil, fmt.Errorf("init chose provider %s %s, which is not in its mirror", s.Provider, s.Version)
		}
		if trusted := stubs.trusted[s.Provider]; trusted.Version == s.Version {
			s = trusted
		}
		wanted = append(wanted, s)
	}

	packages := make([]*providers.Package, len(wanted))
	var fetches errgroup.Group
	fetches.SetLimit(4)
	for i, s := range wanted {
		fetches.Go(func() (err error) {
			packages[i], err = stubs.store.Get(ctx, s)
			return err
		})
	}
	err = fetches.Wait()
	for _, pkg := range packages {
		if pkg != nil {
			w.packages = append(w.packages, pkg)
		}
	}
	if err != nil {
		return nil, nil, err
	}

	for i, s := range wanted {
		pkg := packages[i]
		if err := link(module, s, pkg.Dir); err != nil {
			return nil, nil, err
		}
		all = append(all, linkedProvider{s, pkg})
		s.Hashes = slices.Concat(s.Hashes, pkg.Hashes)
		lock[s.Provider] = s
		how := "from the host's store"
		if pkg.Fetched {
			how = "fetched"
		}
		w.logf("Using provider %s %s (%s)", s.Provider.ForDisplay(), s.Version, how)
	}
	return all, lock, w.writeLock(module, lock)
}

// link makes a folder the one from which Terraform starts a provider.
func link(module *os.Root, s providers.Selection, dir string) error {
	target, err := filepath.Abs(dir)
	if err := errors.Join(err, module.RemoveAll(s.InstallPath()), module.Symlink(target, s.InstallPath())); err != nil {
		return fmt.Errorf("link provider %s: %w", s.Provider, err)
	}
	return nil
}
