// Package run holds the run and resource records and makes every lifecycle decision about them.
// It does no I/O: callers read the records, ask what to do, and write the outcome back with a
// conditional put, so the hard cases are table tests and a simulation.
package run

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"time"
)

// Kind is what a request asks for.
type Kind string

const (
	KindCreate Kind = "Create"
	KindUpdate Kind = "Update"
	KindDelete Kind = "Delete"
	// KindCleanup is an operator's destroy of what a deleted stack left behind. Nobody awaits its
	// answer. With a DryRunID it only plans.
	KindCleanup Kind = "Cleanup"
)

// Spec is what the resource's properties ask for.
type Spec struct {
	ArtifactURL     string                     `json:"ArtifactURL"`
	LaunchRole      string                     `json:"LaunchRole"`
	Variables       map[string]json.RawMessage `json:"Variables,omitempty"`
	SecretVariables map[string]string          `json:"SecretVariables,omitempty"`
	Outputs         []string                   `json:"Outputs,omitempty"`
	DryRunID        string                     `json:"DryRunID,omitempty"`
	Engine          string                     `json:"Engine,omitempty"`
	EngineVersion   string                     `json:"EngineVersion,omitempty"`
}

// Request is one thing asked of one resource.
type Request struct {
	Kind      Kind   `json:"Kind"`
	Stack     Stack  `json:"Stack"`
	LogicalID string `json:"LogicalID"`
	RequestID string `json:"RequestID"`
	// PhysicalID is the id that came with the request. It is echoed and never used as a key.
	PhysicalID string `json:"PhysicalID,omitempty"`
	Spec       Spec   `json:"Spec"`
	// Digest identifies the properties as sent. A rollback finds its earlier success by it.
	Digest string `json:"Digest"`
	// DryRunBefore is the Digest of an Update's old properties, where those were a dry run.
	DryRunBefore string `json:"DryRunBefore,omitempty"`
	// Invalid says what is wrong with the properties. It never fails a Delete.
	Invalid   string            `json:"Invalid,omitempty"`
	Rollback  bool              `json:"Rollback,omitempty"`
	StackTags map[string]string `json:"StackTags,omitempty"`
	Time      time.Time         `json:"Time"`
	Deadline  time.Time         `json:"Deadline"`
	// ReplyTo lets its holder answer for the request. Never print it.
	ReplyTo string `json:"ReplyTo,omitempty"`
}

// RunID is the same for every delivery of one request. It ends in its stack's Shard.
func (r Request) RunID() string {
	sum := sha256.Sum256([]byte(r.Stack.ID + "|" + r.LogicalID + "|" + r.RequestID))
	return hex.EncodeToString(sum[:12]) + Shard(r.Stack.Name)
}

// Shard groups the runs of the stacks of one name, so that they can be listed without the rest.
func Shard(stackName string) string {
	sum := sha256.Sum256([]byte(stackName))
	return hex.EncodeToString(sum[:4])
}

// ShardOf returns the Shard that a run id ends in.
func ShardOf(runID string) string { return runID[max(0, len(runID)-8):] }

var runIDPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// IsID reports whether text has the form of a run id.
func IsID(text string) bool { return runIDPattern.MatchString(text) }

// ResourceID is the physical id that the stack and logical id derive. It keys state and records.
func (r Request) ResourceID() string {
	return r.Stack.Name + "-" + r.LogicalID + "-" + r.Stack.UUID
}

// RefusedID is the physical id of a Create that must leave an earlier life's resources alone.
func (r Request) RefusedID() string { return r.ResourceID() + "-refused" }

// UnsentID is the physical id of a Create that was failed without knowing whether the hub took it
// in. It names the run, so the Delete that follows can tell that run's work from an earlier life's.
func (r Request) UnsentID() string { return r.ResourceID() + unsent + r.RunID() }

const unsent = "-unsent-"

// AnswerID is the physical id to answer with. Any other id than the incoming one would make
// CloudFormation replace the resource.
func (r Request) AnswerID() string {
	if r.PhysicalID != "" {
		return r.PhysicalID
	}
	return r.ResourceID()
}

// Destroys reports whether the request ends the resource.
func (r Request) Destroys() bool { return r.Kind == KindDelete || r.Kind == KindCleanup }

// reserve is the end of the allowed time that is kept for saving state and answering.
func (r Request) reserve() time.Duration {
	return min(5*time.Minute, r.Deadline.Sub(r.Time)/4)
}

// InterruptAt is when work stops so that the answer is still in time.
func (r Request) InterruptAt() time.Time { return r.Deadline.Add(-r.reserve()) }

// AnswerBy is when FAILED goes out even though Terraform is still saving.
func (r Request) AnswerBy() time.Time { return r.Deadline.Add(-r.reserve() / 3) }

// TimeoutCause is the cause given to a run that reached InterruptAt.
func (r Request) TimeoutCause() string {
	return fmt.Sprintf("the run did not finish within the %d seconds that ServiceTimeout allows", int(r.Deadline.Sub(r.Time).Seconds()))
}

// Stack is a stack id taken apart.
type Stack struct {
	ID, Partition, Region, Account, Name, UUID string
}

var stackPattern = regexp.MustCompile(`^arn:(aws[a-z-]*):cloudformation:([a-z0-9-]+):(\d{12}):stack/([A-Za-z][A-Za-z0-9_-]{0,254})/([A-Za-z0-9-]{1,64})$`)

// ParseStack reads a stack id. Its parts are safe to use in a bucket key.
func ParseStack(id string) (Stack, error) {
	m := stackPattern.FindStringSubmatch(id)
	if m == nil {
		return Stack{}, fmt.Errorf("%.200q is not a stack id", id)
	}
	return Stack{ID: id, Partition: m[1], Region: m[2], Account: m[3], Name: m[4], UUID: m[5]}, nil
}

// MarshalText stores a stack as its id.
func (s Stack) MarshalText() ([]byte, error) { return []byte(s.ID), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Stack) UnmarshalText(text []byte) (err error) {
	*s, err = ParseStack(string(text))
	return err
}
