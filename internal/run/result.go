package run

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Status is the outcome of a request.
type Status string

const (
	Success Status = "SUCCESS"
	Failed  Status = "FAILED"
)

// Result is the one answer to a request.
type Result struct {
	Status     Status `json:"Status"`
	PhysicalID string `json:"PhysicalID"`
	// Step and Cause say where and why it failed.
	Step  string `json:"Step,omitempty"`
	Cause string `json:"Cause,omitempty"`
	// Untracked is what may exist although no state knows it.
	Untracked []Entry           `json:"Untracked,omitempty"`
	Log       string            `json:"Log,omitempty"`
	Data      map[string]string `json:"Data,omitempty"`
	// Hidden lists the keys of Data that hold sensitive values.
	Hidden []string `json:"Hidden,omitempty"`
	// RedactedOutputs names the outputs that were left out because they hold a secret variable.
	RedactedOutputs []string  `json:"Concealed,omitempty"`
	Effect          Effect    `json:"Effect,omitempty"`
	At              time.Time `json:"At"`
}

// Effect is what a success means for the resource record.
type Effect string

const (
	// Observed changed nothing; what was in force still is.
	Observed Effect = "observed"
	// Applied put the run's revision in force.
	Applied Effect = "applied"
	// Emptied left no revision in force, but the resource lives on.
	Emptied Effect = "emptied"
	// Removed ended the resource's life.
	Removed Effect = "removed"
)

// Failure returns a FAILED result.
func Failure(step, cause string) Result { return Result{Status: Failed, Step: step, Cause: cause} }

// PublicData is Data without its sensitive values.
func (r Result) PublicData() map[string]string {
	data := maps.Clone(r.Data)
	for _, key := range r.Hidden {
		delete(data, key)
	}
	return data
}

// Headline is the step and cause of a failure, or a success's remark.
func (r Result) Headline() string {
	if r.Step == "" {
		return r.Cause
	}
	return r.Step + " failed: " + r.Cause
}

// Leaks names what is untracked, or is empty.
func (r Result) Leaks() string {
	if len(r.Untracked) == 0 {
		return ""
	}
	names := make([]string, len(r.Untracked))
	for i, e := range r.Untracked {
		names[i] = e.String()
	}
	return fmt.Sprintf("Not in the state, so check and remove by hand (%d; `sctf resources` lists them): %s", len(names), strings.Join(names, ", "))
}

// Changes counts what a plan holds.
type Changes struct {
	Add     int `json:"Add"`
	Change  int `json:"Change"`
	Destroy int `json:"Destroy"`
}

func (c Changes) String() string {
	return fmt.Sprintf("%d to add, %d to change, %d to destroy", c.Add, c.Change, c.Destroy)
}

// Mask stands where a secret was.
const Mask = "(sensitive)"

// Entry is a resource that Terraform started to create.
type Entry struct {
	Address string `json:"Address"`
	ID      string `json:"ID,omitempty"`
	Created bool   `json:"Created,omitempty"`
	// Replaces is the id that the address had when the run began.
	Replaces string `json:"Replaces,omitempty"`
}

func (e Entry) String() string {
	switch {
	case e.ID != "":
		return fmt.Sprintf("%s (id %s)", e.Address, e.ID)
	case e.Created:
		return e.Address
	}
	return e.Address + " (started, id unknown)"
}

// Untracked returns the journal's entries that the state lacks. ids maps each address in the
// state to the ids it holds there. An entry whose key was masked is looked for among all the
// instances of its resource.
func Untracked(journal []Entry, ids map[string][]string) []Entry {
	return slices.DeleteFunc(slices.Clone(journal), func(e Entry) bool {
		held := ids[e.Address]
		if before, _, masked := strings.Cut(e.Address, Mask); masked {
			after := e.Address[strings.LastIndex(e.Address, Mask)+len(Mask):]
			for address, more := range ids {
				if strings.HasPrefix(address, before) && strings.HasSuffix(address, after) {
					held = slices.Concat(held, more)
				}
			}
		}
		return slices.ContainsFunc(held, func(id string) bool { return id == "" || id == e.ID || e.ID == "" && id != e.Replaces })
	})
}

// Exit is what a run that passed the fence left behind.
type Exit struct {
	// Untouched is set where Terraform is known to have stopped before it changed anything.
	Untouched bool `json:"Untouched,omitempty"`
	HasState  bool `json:"HasState,omitempty"`
	// Rescued is set where a state newer than the state object waits to be restored.
	Rescued   bool    `json:"Rescued,omitempty"`
	Untracked []Entry `json:"Untracked,omitempty"`
}
