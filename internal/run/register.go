package run

import (
	"fmt"
	"strings"
)

// StateFacts is what a look at a resource's state object found.
type StateFacts struct {
	// Location is the object's s3:// URI.
	Location  string
	Exists    bool
	Resources int
	// Problem says why an object that exists cannot be used.
	Problem string
}

// Live reports whether the state tracks resources, or might.
func (s StateFacts) Live() bool { return s.Resources > 0 || s.Problem != "" }

func (s StateFacts) missing() string {
	return fmt.Sprintf("the state %s is missing although this resource had one. Restore it from the bucket's earlier versions; to delete the stack without it, run `sctf forget`", s.Location)
}

// NeedsState reports whether Register must be told about the state. res is nil without a record.
func NeedsState(req Request, res *Resource) bool {
	return res == nil || (req.Kind == KindCreate && res.Established)
}

// Register enters a run in its resource's record, which is nil if there is none yet. It returns
// the record to store, or nil to leave it alone, and a result if the run needs no host.
func Register(rec *Record, res *Resource, state StateFacts) (*Resource, *Result) {
	req := rec.Request
	switch {
	case req.Kind == KindDelete && req.PhysicalID == req.RefusedID():
		return nil, &Result{Status: Success}
	case res == nil && req.Kind == KindUpdate && !state.Exists && req.DryRunBefore == "":
		// No record is made: with one, the next Update would build a second copy of everything.
		return nil, new(Failure("state", fmt.Sprintf(
			"this resource has no record and no state at %s. If another hub made it, copy its state there and update again", state.Location)))
	case res == nil:
		res = &Resource{Version: FormatVersion, ID: req.ResourceID(), Stack: req.Stack, LogicalID: req.LogicalID}
		if state.Exists && (req.Kind != KindCreate || state.Live()) {
			res.Generation = Generation{Adopted: true, HasState: true, Established: true, LaunchRole: req.Spec.LaunchRole}
		} else if req.DryRunBefore != "" {
			// Another hub answered that dry run. Its answer is lost, but nothing was in force.
			res.Successes = []Checkpoint{{Digest: req.DryRunBefore, Partial: true}}
		}
	case res.Stack != req.Stack:
		return nil, new(Failure("verify", "this resource belongs to another stack"))
	case res.Latest.Run == rec.ID:
		return nil, verdict(req, res.Latest, state)
	}

	next := Latest{Run: rec.ID, Kind: req.Kind, Time: req.Time, Received: rec.Received}
	switch req.Kind {
	case KindCreate:
		next.Refused = res.Established && (state.Live() || res.Rescued)
	case KindDelete:
		next.Unanswered = req.PhysicalID != req.ResourceID()
		next.Refused = next.Unanswered && res.Latest.Refused
		if create, ok := strings.CutPrefix(req.PhysicalID, req.ResourceID()+unsent); ok && res.Latest.Run != create && !res.Latest.Unanswered {
			next.Refused = res.Established // That Create never came, so all that is here is an earlier life's.
		}
	}
	if !next.follows(res.Latest) {
		late := Failure("", ErrSuperseded.Error())
		if next.Refused && req.Kind == KindCreate {
			late.PhysicalID = req.RefusedID()
		}
		return nil, &late
	}
	res.Latest = next
	if req.Kind == KindCreate && !next.Refused {
		res.Forgotten = false // An operator let the earlier life go, not this one.
	}
	return res, verdict(req, next, state)
}

// follows orders requests. Request times have whole seconds, so on a tie the later arrival wins,
// except that a Create never follows the Delete that takes it back.
func (l Latest) follows(prior Latest) bool {
	switch {
	case !l.Time.Equal(prior.Time):
		return l.Time.After(prior.Time)
	case l.Kind == KindCreate && prior.Unanswered, l.Unanswered && prior.Kind == KindCreate:
		return l.Unanswered
	}
	return l.Received.After(prior.Received)
}

func verdict(req Request, latest Latest, state StateFacts) *Result {
	switch {
	case latest.Refused && req.Kind == KindDelete:
		return &Result{Status: Success}
	case latest.Refused:
		result := Failure("state", fmt.Sprintf(
			"%s still tracks resources from an earlier %s in this stack, which was retained or could not be deleted. Use another logical id, or destroy them first",
			state.Location, req.LogicalID))
		result.PhysicalID = req.RefusedID()
		return &result
	case req.Invalid != "" && !req.Destroys():
		return new(Failure("properties", req.Invalid))
	}
	return nil
}

// Unsure fails a request of which the caller cannot tell whether the hub has taken it in.
func Unsure(req Request, step, cause string) Result {
	result := Failure(step, cause)
	if result.PhysicalID = req.AnswerID(); req.Kind == KindCreate {
		result.PhysicalID = req.UnsentID()
	}
	return result
}

// Refuse answers a request that could not be verified, and for which nothing is written. Only a
// Delete can succeed, and only where there is plainly nothing to delete or an operator has let
// it go; busy says whether the resource's latest run is still unanswered.
func Refuse(req Request, cause string, res *Resource, state StateFacts, busy bool) Result {
	occupied := state.Live() || busy
	forgotten := false
	if res != nil {
		occupied = occupied || res.Lease != nil || res.Rescued || (res.HasState && !state.Exists)
		forgotten = res.Forgotten && res.Lease == nil && !busy
	}
	result := Failure("verify", cause)
	if req.Kind == KindDelete && (!occupied || forgotten || req.PhysicalID == req.RefusedID()) {
		result = Result{Status: Success}
	}
	result.PhysicalID = req.AnswerID()
	if req.Kind == KindCreate && occupied {
		result.PhysicalID = req.RefusedID()
	}
	return result
}
