package schemaproxy

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Cached returns the schema of the package with the given hash from a folder. If the folder lacks
// it, fill writes one to the path that it is given. A file that cannot be used is removed, so that
// the next call fills it again.
func Cached(dir, packageHash string, fill func(path string) error) (Schema, error) {
	path := filepath.Join(dir, fmt.Sprintf("schema-%d-%x", formatVersion, sha256.Sum256([]byte(packageHash))))
	schema, err := ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		if err != nil {
			_ = os.Remove(path)
		}
		return schema, err
	}
	// Runs that find the folder empty at once each fill a draft, and any of them will do.
	draft := path + "." + rand.Text()
	defer os.Remove(draft)
	if err := fill(draft); err != nil {
		return Schema{}, err
	}
	if schema, err = ReadFile(draft); err != nil {
		return Schema{}, err
	}
	return schema, os.Rename(draft, path)
}
