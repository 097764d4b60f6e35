package providers

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
)

// source is where providers come from. Its String completes "... has no version".
type source interface {
	fmt.Stringer
	// versions returns nothing, and no error, for a provider that the source does not know.
	versions(ctx context.Context, provider tfaddr.Provider) ([]string, error)
	// fetch may download to the file named scratch.
	fetch(ctx context.Context, provider tfaddr.Provider, version, scratch string) (origin, error)
}

func (s Store) source() source {
	switch {
	case s.Mirror == "":
		return registries{}
	case strings.Contains(s.Mirror, "://"):
		return networkMirror(s.Mirror)
	}
	return folderMirror(s.Mirror)
}

// folderMirror holds HOST/NAMESPACE/TYPE, and in it zips or VERSION/PLATFORM folders.
type folderMirror string

func (m folderMirror) String() string { return "the provider mirror " + string(m) }

func (m folderMirror) folder(p tfaddr.Provider) string {
	return filepath.Join(string(m), p.Hostname.ForDisplay(), p.Namespace, p.Type)
}

func (m folderMirror) versions(_ context.Context, p tfaddr.Provider) ([]string, error) {
	items, err := os.ReadDir(m.folder(p))
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(string(m))
	}
	if err != nil {
		return nil, fmt.Errorf("read the provider mirror: %w", err)
	}
	var versions []string
	for _, item := range items {
		version := strings.TrimSuffix(strings.TrimPrefix(item.Name(), "terraform-provider-"+p.Type+"_"), "_"+Platform+".zip")
		if _, found := m.find(p, version); found {
			versions = append(versions, version)
		}
	}
	return versions, nil
}

func (m folderMirror) fetch(_ context.Context, p tfaddr.Provider, version, _ string) (origin, error) {
	from, found := m.find(p, version)
	if !found {
		return from, missingVersion(m)
	}
	return from, nil
}

// find prefers the zip, since only that can be checked against a lock file's zh: hashes.
func (m folderMirror) find(p tfaddr.Provider, version string) (origin, bool) {
	zip := filepath.Join(m.folder(p), fmt.Sprintf("terraform-provider-%s_%s_%s.zip", p.Type, version, Platform))
	if _, err := os.Stat(zip); err == nil {
		return origin{zip: zip}, true
	}
	dir := filepath.Join(m.folder(p), version, Platform)
	_, err := os.Stat(dir)
	return origin{dir: dir}, err == nil
}

func missingVersion(from source) error {
	return fmt.Errorf("%s does not have that version for %s", from, Platform)
}
