package tfrun

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sctf/sctf/internal/tfrun/providers"
)

// linkProviders puts the store's packages where init put the stubs that it chose, and
// returns the lock file for them.
func (w *Workspace) linkProviders(ctx context.Context, module *os.Root, stubs *stubMirror) (providers.Lock, error) {
	chosen, err := w.readLock(module)
	if err != nil {
		return nil, err
	}
	lock := providers.Lock{}
	var wanted []providers.Selection
	for _, s := range chosen.WithoutHashes().Sorted() {
		// Terraform 1.0 keeps the entries of providers that it no longer needs.
		if _, err := module.Lstat(installPath(s)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if w.usesPacked(s.Provider) {
			lock[s.Provider] = chosen[s.Provider]
			w.logf("Using provider %s %s (from the artifact)", s.Provider.ForDisplay(), s.Version)
			continue
		}
		if !slices.Contains(stubs.versions[s.Provider], s.Version) {
			return nil, fmt.Errorf("init chose provider %s %s, which is not in its mirror", s.Provider, s.Version)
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
		return nil, err
	}

	for i, s := range wanted {
		pkg := packages[i]
		target, err := filepath.Abs(pkg.Dir)
		if err := errors.Join(err, module.RemoveAll(installPath(s)), module.Symlink(target, installPath(s))); err != nil {
			return nil, fmt.Errorf("link provider %s: %w", s.Provider, err)
		}
		s.Hashes = slices.Concat(s.Hashes, pkg.Hashes)
		lock[s.Provider] = s
		how := "from the host's store"
		if pkg.Fetched {
			how = "fetched"
		}
		w.logf("Using provider %s %s (%s)", s.Provider.ForDisplay(), s.Version, how)
	}
	return lock, w.writeLock(module, lock)
}

func installPath(s providers.Selection) string {
	p := s.Provider
	return path.Join(".terraform/providers", p.Hostname.ForDisplay(), p.Namespace, p.Type, s.Version, providers.Platform)
}
