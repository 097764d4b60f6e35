package schemaproxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode"
)

var (
	configFile = regexp.MustCompile(`\.(tf|tofu)(\.json)?$|\.(tf|tofu)test\.(hcl|json)$`)
	// schemaError matches how engines report a type that the schema lacks, and a proxy or its provider
	// that did not start.
	// A missing argument counts too: some providers require one only where the environment lacks it.
	schemaError = regexp.MustCompile(`(?i)(invalid|unknown|unsupported|support) (resource type|data source|data resource|ephemeral|list resource|action)` +
		`|no (\w+ )?schema|missing (\w+ )?schema|plugin schemas|instantiate provider|start terraform-provider-|missing required argument`)
)

// maxConfigBytes bounds what is read of one file. A type beyond it is found by MayLackType.
const maxConfigBytes = 16 << 20

// WordsIn returns every word in the files of an initialised root module and of the modules that it
// calls. Whatever block names a type, in whichever syntax, the type is among them.
func WordsIn(source fs.FS, root string) (map[string]bool, error) {
	var installed struct{ Modules []struct{ Dir string } }
	list, err := readPlain(source, path.Join(root, ".terraform/modules/modules.json"))
	if err == nil {
		err = json.Unmarshal(list, &installed)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the list of modules: %w", err)
	}
	dirs := map[string]bool{path.Clean(root): true}
	for _, module := range installed.Modules {
		dirs[path.Join(root, module.Dir)] = true
	}
	words := map[string]bool{}
	for dir := range dirs {
		if err := addWords(words, source, dir); err != nil {
			return nil, err
		}
	}
	return words, nil
}

func addWords(words map[string]bool, source fs.FS, dir string) error {
	entries, err := fs.ReadDir(source, dir)
	if err != nil {
		return err
	}
	separates := func(r rune) bool { return r != '_' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || !configFile.MatchString(entry.Name()) {
			continue
		}
		text, err := readPlain(source, path.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		for word := range bytes.FieldsFuncSeq(text, separates) {
			words[string(word)] = true
		}
	}
	return nil
}

// readPlain refuses a named pipe, whose opening would block.
func readPlain(source fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(source, name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", name)
	}
	file, err := source.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxConfigBytes))
}

// MayLackType reports whether an engine's error could come from the proxy's schema. The command is
// then repeated with the plain provider, and what that says stands.
func MayLackType(diagnostic string) bool { return schemaError.MatchString(diagnostic) }
