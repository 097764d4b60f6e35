package local

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sctf/sctf/internal/testenv"
)

const module = "github.com/sctf/sctf/"

func within(dir, parent string) bool { return strings.HasPrefix(dir+"/", parent+"/") }

// What runs on AWS must not depend on the stand-in for AWS. Every file counts, whatever its build tags.
func TestOnlyTheCommandLineAndTestsImportTheLocalAWS(t *testing.T) {
	allowed := []string{"internal/local", "internal/cli", "e2e/harness"}
	source, found := os.DirFS(testenv.Root()), 0
	visit := func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if !within(imported, module+"internal/local") {
				continue
			}
			found++
			if !slices.ContainsFunc(allowed, func(parent string) bool { return within(path.Dir(name), parent) }) {
				t.Errorf("%s imports %s: move what it needs out of internal/local", name, imported)
			}
		}
		return nil
	}
	for _, top := range []string{"bench", "cmd", "deploy", "e2e", "internal", "scripts"} {
		if err := fs.WalkDir(source, top, visit); err != nil {
			t.Fatal(err)
		}
	}
	if found == 0 {
		t.Errorf("nothing imports %sinternal/local: has the module's name changed?", module)
	}
}
