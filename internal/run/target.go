package run

import (
	"fmt"
	"regexp"
)

// Target is the resource that a request is for. Its source fills it in.
type Target struct {
	// ID keys the resource's state, record and revisions. It never changes.
	ID string `json:"ID"`
	// Kind is the word for what owns the resource, such as "stack".
	Kind string `json:"Kind"`
	// Owner is the full id of that thing, and Name what operators call it.
	Owner string `json:"Owner"`
	Name  string `json:"Name"`
	// Part tells the resources of one owner apart. It is empty where there can be only one.
	Part      string `json:"Part,omitempty"`
	Partition string `json:"Partition"`
	Account   string `json:"Account"`
	Region    string `json:"Region"`
}

func (t Target) String() string {
	if t.Part == "" {
		return t.Kind + " " + t.Name
	}
	return t.Part + " in " + t.Kind + " " + t.Name
}

// An id becomes a folder of the state bucket and part of an IAM policy. The hyphen keeps it apart
// from the bucket's own folder.
var targetID = regexp.MustCompile(`^[A-Za-z0-9_]+-[A-Za-z0-9_-]+$`)

// Check fails unless the target can be stored.
func (t Target) Check() error {
	if !targetID.MatchString(t.ID) || t.Owner == "" {
		return fmt.Errorf("%.200q of %.200q cannot identify a resource", t.ID, t.Owner)
	}
	return nil
}
