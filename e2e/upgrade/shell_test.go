//go:build upgrade

package upgrade

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sctf/sctf/e2e/harness"
)

// shell runs one release's sctf on the local AWS in dir.
type shell struct {
	*harness.CLI
	dir string
}

// newShells returns the released sctf and today's, in one folder. Each runs the handler and the
// agent that lie beside it.
func newShells(t *testing.T) (old, today shell) {
	today = shell{harness.NewCLI(t), ".sctf"}
	cli := *today.CLI
	cli.Program = harness.Released(t, "sctf")
	return shell{&cli, today.dir}, today
}

// query runs a hub command and decodes its JSON.
func (s shell) query(into any, args ...string) {
	s.T.Helper()
	printed := s.Run(0, slices.Concat(args, []string{"--local", s.dir, "--json"})...).Stdout()
	harness.Check(s.T, json.Unmarshal([]byte(printed), into))
}

// listedRun is a part of what `sctf runs --json` prints.
type listedRun struct{ ID, Action, Status, Host string }

// runs returns a stack's runs, oldest first.
func (s shell) runs(stack string) (runs []listedRun) {
	s.T.Helper()
	s.query(&runs, "runs", stack)
	slices.Reverse(runs)
	return runs
}

// wantRuns checks a stack's runs, such as "Create:SUCCESS Update:FAILED".
func (s shell) wantRuns(stack, want string) {
	s.T.Helper()
	var got []string
	for _, r := range s.runs(stack) {
		got = append(got, r.Action+":"+r.Status)
	}
	wantEqual(s.T, "the runs of "+stack, strings.Join(got, " "), want)
}

// wantNothingLeft checks that no resource has objects, a lease or a lock.
func (s shell) wantNothingLeft() {
	s.T.Helper()
	var resources []json.RawMessage
	s.query(&resources, "resources")
	if len(resources) > 0 {
		s.T.Errorf("resources are left: %s", resources)
	}
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// withoutAdditions returns decoded JSON without the fields that old lacks, which a release may add.
func withoutAdditions(value, old any) any {
	switch value := value.(type) {
	case map[string]any:
		oldFields, _ := old.(map[string]any)
		kept := map[string]any{}
		for name, field := range value {
			if oldField, ok := oldFields[name]; ok {
				kept[name] = withoutAdditions(field, oldField)
			}
		}
		return kept
	case []any:
		oldItems, _ := old.([]any)
		kept := slices.Clone(value)
		for i := range min(len(kept), len(oldItems)) {
			kept[i] = withoutAdditions(kept[i], oldItems[i])
		}
		return kept
	}
	return value
}
