package plan

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sctf/sctf/internal/tfstate"
)

// resourceChange is an element of resource_changes.
type resourceChange struct {
	Address    string
	Previous   string `json:"previous_address"`
	Mode, Type string
	Deposed    string
	Change     struct {
		Actions   []string
		Importing *struct{}
		Before    struct{ ID json.RawMessage }
	}
}

// actions has each combination under its sorted names. Terraform's order says which half comes first.
var actions = map[string]Action{
	"no-op": NoOp, "create": Create, "update": Update, "delete": Destroy, "forget": Forget,
	"create delete": Replace, "create forget": Supersede,
}

// Read takes the output of `terraform show -json`. It holds one resource at a time, so its memory
// does not grow with the state.
func Read(r io.Reader) (*Plan, error) {
	p := &Plan{}
	err := walk(r, io.Discard, func(at place, value json.RawMessage) (json.RawMessage, error) {
		if at != "resource_changes/*" {
			return value, nil
		}
		return value, p.add(value)
	})
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w", err)
	}
	return p, nil
}

func (p *Plan) add(element json.RawMessage) error {
	var rc resourceChange
	if err := json.Unmarshal(element, &rc); err != nil || rc.Mode != "managed" {
		return err
	}
	names := strings.Join(slices.Sorted(slices.Values(rc.Change.Actions)), " ")
	c := Change{
		Address: tfstate.Respell(rc.Address), Previous: tfstate.Respell(rc.Previous), Type: rc.Type, Deposed: rc.Deposed,
		Action: actions[names], Import: rc.Change.Importing != nil,
	}
	if c.Action == "" {
		return fmt.Errorf("it would %s a resource, which this release of sctf does not know", names)
	}
	if c.Previous == c.Address {
		c.Previous = ""
	}
	_ = json.Unmarshal(rc.Change.Before.ID, &c.ID) // A provider may use that name for anything.
	if c.Action != NoOp || c.Import || c.Previous != "" {
		p.Changes = append(p.Changes, c)
	}
	return nil
}
