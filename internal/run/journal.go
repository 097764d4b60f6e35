package run

import (
	"fmt"
	"slices"
	"strings"
)

// Mask stands where a secret was.
const Mask = "(sensitive)"

// Entry is a resource that Terraform started to create.
type Entry struct {
	Address string `json:"Address"`
	ID      string `json:"ID,omitempty"`
	Created bool   `json:"Created,omitempty"`
	// Replaces is the id that the address had when the run began.
	Replaces string `json:"Replaces,omitempty"`
	// ReplacedChecksum is that of the object that the address had, which may share the new one's id.
	ReplacedChecksum string `json:"ReplacedChecksum,omitempty"`
}

// Tracked is an object that a state holds.
type Tracked struct{ ID, Checksum string }

func (e Entry) String() string {
	switch {
	case e.ID != "":
		return fmt.Sprintf("%s (id %s)", e.Address, e.ID)
	case e.Created:
		return e.Address
	}
	return e.Address + " (started, id unknown)"
}

// Untracked returns the journal's entries that the state lacks. tracked maps each address in the
// state to the objects there. An entry whose key was masked is looked for among all the
// instances of its resource.
func Untracked(journal []Entry, tracked map[string][]Tracked) []Entry {
	return slices.DeleteFunc(slices.Clone(journal), func(e Entry) bool {
		held := tracked[e.Address]
		if before, _, masked := strings.Cut(e.Address, Mask); masked {
			after := e.Address[strings.LastIndex(e.Address, Mask)+len(Mask):]
			for address, more := range tracked {
				if strings.HasPrefix(address, before) && strings.HasSuffix(address, after) {
					held = slices.Concat(held, more)
				}
			}
		}
		return slices.ContainsFunc(held, e.is)
	})
}

// is reports whether an object at the entry's address is the one that was being created.
func (e Entry) is(object Tracked) bool {
	switch {
	case e.ReplacedChecksum != "" && e.ReplacedChecksum == object.Checksum:
		return false
	case e.ID == "" && e.ReplacedChecksum == "":
		return object.ID == "" || object.ID != e.Replaces
	}
	return e.ID == "" || object.ID == "" || object.ID == e.ID
}
