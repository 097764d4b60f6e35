package steps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/tfconfig"
)

func (t *task) resolveVariables(ctx context.Context, m module, spec run.Spec) (tfconfig.Values, error) {
	in := tfconfig.Inputs{Given: spec.Variables, Secret: map[string]string{}}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(spec.SecretVariables)) {
		value, err := t.role.Secret(ctx, spec.SecretVariables[name])
		switch {
		case err == nil:
			in.Secret[name] = value
			// A diff shows a secret that is JSON piece by piece.
			t.log.Hide(append(texts([]byte(value)), value)...)
			t.secrets.Hide(value)
			continue
		case t.Work.Operation.Destroys() && !spoke.Transient(err):
			t.Tracker.Warn("destroying without the secret of variable %q: %v", name, err)
		default:
			problems = append(problems, fmt.Errorf("secret variable %q: %w", name, err))
		}
		in.Unavailable = append(in.Unavailable, name)
	}
	values, err := m.Resolve(in)
	t.log.Hide(values.Sensitive...)
	for _, warning := range values.Warnings {
		t.Tracker.Warn("%s", warning)
	}
	return values, errors.Join(append(problems, err)...)
}
