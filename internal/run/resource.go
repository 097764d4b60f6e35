package run

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Resource is what is known about one custom resource across its runs.
type Resource struct {
	Version   int    `json:"Version"`
	ID        string `json:"ID"`
	Stack     Stack  `json:"Stack"`
	LogicalID string `json:"LogicalID"`
	Latest    Latest `json:"Latest"`
	Lease     *Lease `json:"Lease,omitempty"`
	// GenerationNumber counts clean Deletes. It keeps one life's revisions apart from the next one's.
	GenerationNumber int `json:"Lives,omitempty"`
	Generation
	// Untracked is what crashes left outside the state. It outlasts the resource.
	Untracked []Entry `json:"Untracked,omitempty"`
}

// Generation is the part of a resource record that a clean Delete resets.
type Generation struct {
	// Adopted marks a resource first seen with state but no record.
	Adopted  bool `json:"Adopted,omitempty"`
	HasState bool `json:"HasState,omitempty"`
	// Established is set once CloudFormation was told that the resource exists.
	Established bool `json:"Established,omitempty"`
	Rescued     bool `json:"Rescued,omitempty"`
	// Forgotten lets a Delete succeed and leave the state alone.
	Forgotten bool `json:"Forgotten,omitempty"`
	// CurrentRevision is the revision of the last success; LastAppliedRevision the one that last touched the state.
	CurrentRevision     string `json:"InForce,omitempty"`
	LastAppliedRevision string `json:"Touched,omitempty"`
	// RedactedOutputs names the outputs in the state that hold a secret without being marked sensitive.
	RedactedOutputs []string `json:"Concealed,omitempty"`
	// UncheckedSecrets holds the ARNs of secrets that failed applies may have put into any output since.
	UncheckedSecrets []string `json:"Unvetted,omitempty"`
	// Changes counts the runs that touched the state.
	Changes   int          `json:"Changes,omitempty"`
	Successes []Checkpoint `json:"Successes,omitempty"`

	LaunchRole    string `json:"LaunchRole,omitempty"`
	Engine        string `json:"Engine,omitempty"`
	EngineVersion string `json:"EngineVersion,omitempty"`
}

// Latest is the newest request for a resource. Only its run may take the lease.
type Latest struct {
	Run      string    `json:"Run"`
	Kind     Kind      `json:"Kind"`
	Time     time.Time `json:"Time"`
	Received time.Time `json:"Received"`
	// Unanswered marks a Delete sent before CloudFormation had heard from the Create.
	Unanswered bool `json:"Unanswered,omitempty"`
	// Refused marks a Create that found an earlier life, and the Delete that takes it back.
	Refused bool `json:"Refused,omitempty"`
	// Outcome is set once the run is over.
	Outcome Status `json:"Outcome,omitempty"`
}

// Lease names the one run that may change a resource. It has no expiry.
type Lease struct {
	Run      string    `json:"Run"`
	Instance string    `json:"Instance"`
	Since    time.Time `json:"Since"`
}

// Checkpoint is a success that a rollback can return to.
type Checkpoint struct {
	Digest   string `json:"Digest"`
	Revision string `json:"Revision,omitempty"`
	// Changes is the resource's count at the time; while it is equal, nothing has changed since.
	Changes  int               `json:"Changes"`
	Data     map[string]string `json:"Data,omitempty"`
	DryRunID string            `json:"DryRunID,omitempty"`
	// Partial is set where Data lacks values, such as sensitive ones, that must be read from the state again.
	Partial bool `json:"Partial,omitempty"`
}

// CloudFormation rolls back one update at a time, so a few checkpoints are plenty.
const maxCheckpoints = 10

// ErrSuperseded is the cause given to a run that a newer request overtook.
var ErrSuperseded = errors.New("a newer request for this resource took its place")

// Acquire takes the lease for a run.
func (r *Resource) Acquire(runID, instance string, now time.Time) error {
	if r.Latest.Run != runID || r.Latest.Outcome != "" {
		return ErrSuperseded
	}
	if r.Lease != nil && r.Lease.Run != runID {
		return fmt.Errorf("run %s on %s still holds the resource", r.Lease.Run, r.Lease.Instance)
	}
	r.Lease = &Lease{Run: runID, Instance: instance, Since: now}
	return nil
}

// LeasedTo reports whether the run holds the lease.
func (r *Resource) LeasedTo(runID string) bool { return r.Lease != nil && r.Lease.Run == runID }

// ReleaseLease takes in what an answered, quiet run did and releases its lease. From then on the run
// cannot take the lease again. It reports whether the resource record changed.
func (r *Resource) ReleaseLease(rec *Record) bool {
	if rec.Result == nil || !rec.Stopped() {
		return false
	}
	changed := false
	if r.Latest.Run == rec.ID && r.Latest.Outcome == "" {
		r.Latest.Outcome, changed = rec.Result.Status, true
	}
	if !r.LeasedTo(rec.ID) {
		return changed
	}
	r.Lease = nil
	if rec.ApplyStarted {
		r.absorbExit(rec)
	}
	if rec.Result.Status == Success {
		r.absorbSuccess(rec)
	}
	return true
}

func (r *Resource) absorbExit(rec *Record) {
	end := rec.Exit
	r.HasState = r.HasState || end.HasState
	r.Rescued = end.Rescued
	for _, e := range end.Untracked {
		if !slices.Contains(r.Untracked, e) {
			r.Untracked = append(r.Untracked, e)
		}
	}
	if end.Untouched || rec.Revision == "" {
		return
	}
	r.Changes++
	r.UncheckedSecrets = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(r.UncheckedSecrets, maps.Values(rec.Request.Spec.SecretVariables)))))
	r.LastAppliedRevision, r.LaunchRole = rec.Revision, rec.Request.Spec.LaunchRole
	r.Engine, r.EngineVersion = rec.Progress.Engine, rec.Progress.EngineVersion
}

func (r *Resource) absorbSuccess(rec *Record) {
	switch rec.Result.Effect {
	case Removed:
		r.Generation = Generation{}
		r.GenerationNumber++
		return
	case Applied:
		r.CurrentRevision, r.RedactedOutputs, r.UncheckedSecrets = rec.Revision, rec.Result.RedactedOutputs, nil
	case Emptied:
		r.CurrentRevision = ""
	}
	if rec.Request.Destroys() {
		return
	}
	r.Established, r.Forgotten = true, false
	digest := rec.Request.Digest
	r.Successes = slices.DeleteFunc(r.Successes, func(c Checkpoint) bool { return c.Digest == digest })
	r.Successes = append(r.Successes, Checkpoint{
		Digest: digest, Revision: r.CurrentRevision, Changes: r.Changes,
		Data: rec.Result.PublicData(), Partial: len(rec.Result.Hidden) > 0, DryRunID: rec.Request.Spec.DryRunID,
	})
	r.Successes = r.Successes[max(0, len(r.Successes)-maxCheckpoints):]
}

// checkpoint returns the newest success with a rollback's properties. CloudFormation may resolve
// a value afresh; a dry run's properties are not applied, so its id is enough to know it by.
func (r *Resource) checkpoint(req Request) (found Checkpoint, ok bool) {
	for _, c := range r.Successes {
		if c.Digest == req.Digest {
			return c, true
		} else if c.DryRunID != "" && c.DryRunID == req.Spec.DryRunID {
			found, ok = c, true
		}
	}
	return found, ok
}

// Revision is what one apply used. With its saved bytes it runs again without the artifact.
type Revision struct {
	Version int       `json:"Version"`
	ID      string    `json:"ID"`
	Time    time.Time `json:"Time"`
	Spec    Spec      `json:"Spec"`
	// Artifact and Modules are SHA-256 digests of saved bytes.
	Artifact      string            `json:"Artifact"`
	ArtifactName  string            `json:"ArtifactName"`
	Modules       string            `json:"Modules,omitempty"`
	Lock          string            `json:"Lock,omitempty"`
	Engine        string            `json:"Engine"`
	EngineVersion string            `json:"EngineVersion"`
	Providers     map[string]string `json:"Providers,omitempty"`
}
