package cloudformation

import (
	"cmp"
	"strings"

	"github.com/sctf/sctf/internal/run"
)

// A resource's physical id is its target's id. CloudFormation sends the id of a failed Create back
// in the Delete that follows, so an ending on that id can tell the Delete what to leave alone.
const (
	refusedSuffix = "-refused"
	// unsentInfix is followed by the run's id, which tells that run's work from an earlier generation's.
	unsentInfix = "-unsent-"
)

// Handle returns the physical id to answer with.
func (*Source) Handle(req run.Request, result run.Result) string { return physicalID(req, result) }

func physicalID(req run.Request, result run.Result) string {
	switch {
	case result.Handle != "":
		return result.Handle
	case result.Creation == run.CreateRefused:
		return req.Target.ID + refusedSuffix
	case result.Creation == run.CreateUnsent:
		return req.Target.ID + unsentInfix + req.RunID()
	}
	// Any other id than the incoming one would make CloudFormation replace the resource.
	return cmp.Or(req.Handle, req.Target.ID)
}

// PriorCreate reads the physical id of a Delete. CloudFormation invents one for a Create that it
// gave up on.
func (*Source) PriorCreate(req run.Request) run.PriorCreate {
	if runID, unsent := strings.CutPrefix(req.Handle, req.Target.ID+unsentInfix); unsent {
		return run.PriorCreate{Creation: run.CreateUnsent, Run: runID}
	}
	switch req.Handle {
	case req.Target.ID:
		return run.PriorCreate{Creation: run.CreateAnswered}
	case req.Target.ID + refusedSuffix:
		return run.PriorCreate{Creation: run.CreateRefused}
	}
	return run.PriorCreate{Creation: run.CreateUnanswered}
}
