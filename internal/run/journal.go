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
