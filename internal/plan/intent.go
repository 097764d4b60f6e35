package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/tfstate"
)

const digestPrefix = "sha256:"

func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return digestPrefix + hex.EncodeToString(sum[:16])
}

// identity tells an imported object wherever it is moved, if it has an id.
func identity(kind, id, address string) string {
	if id == "" {
		return digest(address)
	}
	return digest(kind + " " + id)
}

// Intent returns what is kept of the plan for undoing it. state is the one that it was made against,
// and earlier the intent of the revision that was applied before, if any.
func (p *Plan) Intent(state *tfstate.State, stateVersion string, earlier *run.Intent, holdsSecret func(string) bool) *run.Intent {
	intent := &run.Intent{StateSerial: state.Serial, StateVersion: stateVersion, FromScratch: len(state.Resources) == 0}
	if earlier != nil && !intent.FromScratch {
		intent.Imported = slices.Clone(earlier.Imported)
	}
	public := func(address string) string {
		if holdsSecret(address) {
			return digest(address)
		}
		return address
	}
	occupied, current := map[string]bool{}, map[string]bool{}
	for _, r := range state.Resources {
		occupied[r.Address] = true
	}
	for _, c := range p.Changes {
		delete(occupied, c.Previous)
		current[c.Address] = current[c.Address] || c.Deposed == ""
	}
	for _, c := range p.Changes {
		switch {
		case c.Deposed != "" && (current[c.Address] || c.Previous == ""), c.Action == Update && c.Previous == "" && !c.Import:
			continue
		case c.Deposed != "":
			c.Action = NoOp // It is here for its move alone.
		case c.Action == Create && (c.Previous != "" || occupied[c.Address]):
			c.Action = Replace // The object had been deleted by hand, and the old configuration has it too.
		}
		if c.Import {
			intent.Imported = append(intent.Imported, identity(c.Type, c.ID, c.Address))
		}
		intent.Changes = append(intent.Changes, run.PlannedChange{
			Address: public(c.Address), Previous: public(c.Previous), Action: string(c.Action), Import: c.Import, ID: digest(c.ID),
		})
	}
	return intent
}

// byAddress holds planned changes under addresses that may be digests.
type byAddress map[string]run.PlannedChange

func (m byAddress) find(address string) (run.PlannedChange, bool) {
	if c, ok := m[address]; ok {
		return c, true
	}
	c, ok := m[digest(address)]
	return c, ok
}
