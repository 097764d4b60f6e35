package plan

import (
	"cmp"
	"slices"
	"strings"
)

// Forbidden is the safety net. It returns the changes by which a plan of the old configuration would
// destroy or replace an object that the undone plan did not set out to create, replace or destroy.
func (u *Undo) Forbidden(p *Plan) []Change {
	return slices.DeleteFunc(p.Losses(), func(c Change) bool {
		address := cmp.Or(c.Previous, c.Address)
		if started, ok := u.from.find(address); ok {
			return Action(started.Action) == Replace || Action(started.Action) == Destroy
		}
		led, _ := u.to.find(address)
		return Action(led.Action) == Create || led.Import && Action(led.Action) == Replace || strings.Contains(address, parked)
	})
}

// Losses returns the changes that destroy or replace an object. A deposed one is past saving.
func (p *Plan) Losses() []Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool {
		return c.Deposed != "" || c.Action != Destroy && c.Action != Replace
	})
}

// Destroying returns a plan that destroys the objects at the addresses.
func Destroying(addresses []string) *Plan {
	p := &Plan{}
	for _, address := range addresses {
		p.Changes = append(p.Changes, Change{Address: address, Action: Destroy})
	}
	return p
}
