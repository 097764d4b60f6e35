package schemaproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The folder that takes a package's place has three entries: a link to the proxy's program under the
// provider's own name, and these.
const (
	providerLink = "provider"
	schemaFile   = "schema"
)

const (
	executablePrefix = "terraform-provider-"
	// DescribeFlag, followed by a provider's path, makes the proxy's program print that provider's Schema.
	DescribeFlag = "-describe-provider"
)

// Executable returns the provider's program in an unpacked package, chosen as Terraform chooses it.
func Executable(packageDir, providerType string) (string, error) {
	entries, err := os.ReadDir(packageDir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		rest, ok := strings.CutPrefix(entry.Name(), executablePrefix+providerType)
		if ok && !entry.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return filepath.Abs(filepath.Join(packageDir, entry.Name()))
		}
	}
	return "", fmt.Errorf("%s has no %s%s", packageDir, executablePrefix, providerType)
}

// Install fills a new folder, which every user can read, that Terraform can be given in place of a
// provider's package. program is an executable whose main calls Main when Requested.
func Install(dir, program, executable string, schema Schema) error {
	var encoded bytes.Buffer
	if err := errors.Join(schema.Encode(&encoded), os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	return errors.Join(
		os.Chmod(dir, 0o755),
		os.WriteFile(filepath.Join(dir, schemaFile), encoded.Bytes(), 0o644),
		os.Chmod(filepath.Join(dir, schemaFile), 0o644),
		os.Symlink(executable, filepath.Join(dir, providerLink)),
		os.Symlink(program, filepath.Join(dir, filepath.Base(executable))),
	)
}

// Requested reports whether this process was started as a provider, or to describe one.
func Requested() bool {
	return strings.HasPrefix(filepath.Base(os.Args[0]), executablePrefix) || describing()
}

func describing() bool { return len(os.Args) == 3 && os.Args[1] == DescribeFlag }

// Main does what was Requested, and returns the exit status.
func Main() int {
	run := runProxy
	if describing() {
		run = printSchema
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func printSchema() error {
	schema, err := Describe(context.Background(), os.Args[2])
	if err != nil {
		return err
	}
	return schema.Encode(os.Stdout)
}

func runProxy() error {
	dir := filepath.Dir(os.Args[0])
	executable, err := os.Readlink(filepath.Join(dir, providerLink))
	if err != nil {
		return err
	}
	schema, err := ReadFile(filepath.Join(dir, schemaFile))
	if err != nil {
		// The provider can do without the proxy.
		return syscall.Exec(executable, []string{executable}, os.Environ())
	}
	serve(executable, schema)
	return nil
}
