package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/sctf/sctf/internal/ops"
)

// lastLook bounds the reading of a run after Ctrl-C.
const lastLook = 5 * time.Second

func interrupted(when string) Check {
	return failed("interrupted "+when, "Run it again to test every hop with all three operations.")
}

func stopped(step string, err error) Check {
	return failed(step+": "+err.Error(), "Check your connection and the permissions in docs/doctor.md, then run it again.")
}

// unfinishedChecks lists the hops that passed, and then why the launch ended early.
func unfinishedChecks(proofs map[hop]string, ending Check) []Check {
	checks := slices.DeleteFunc(hopChecks(proofs, nil), func(c Check) bool { return c.Status != Pass })
	ending.Name = "launch"
	return append(checks, ending)
}

// proofsSoFar returns what the run of an unfinished operation proves, if there is one.
func (l *Launch) proofsSoFar(ctx context.Context, op operation) map[hop]string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	runs, _ := l.runs(ctx) // What cannot be read proves nothing.
	i := slices.IndexFunc(runs, func(r ops.Run) bool { return r.Action == op.name })
	if i < 0 {
		return nil
	}
	e := l.newEvidence(op)
	e.run = &runs[i]
	proofs := e.proofs()
	delete(proofs, hopState) // Nobody has read the state.
	return proofs
}
