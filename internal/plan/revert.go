package plan

import (
	"slices"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/tfstate"
)

// NeedsEarlierState reports whether Revert cannot do without the objects as they were.
func (u *Undo) NeedsEarlierState() bool {
	return slices.ContainsFunc(u.intent.Changes, func(c run.PlannedChange) bool {
		return c.Previous != "" || Action(c.Action) == Forget || Action(c.Action) == Supersede
	})
}

// Revert returns the objects as the old configuration knows them: moved back, without the imported
// ones, and with the forgotten ones. earlier is those of the state that was planned against. It
// reports whether that changed anything. It must not be applied to its own result.
func (u *Undo) Revert(objects, earlier []tfstate.Object) (reverted []tfstate.Object, changed bool) {
	origins, known := map[string][]tfstate.Object{}, map[string]bool{}
	for _, o := range earlier {
		known[o.Address()+o.Provider()] = true
		if c, ok := u.from.find(o.Address()); ok {
			origins[c.Address] = append(origins[c.Address], o)
		}
	}
	var made []tfstate.Object
	for _, o := range objects {
		c, _ := u.to.find(o.Address())
		origin := origins[c.Address]
		converted := len(origin) > 0 && origin[0].Type() != o.Type()
		switch {
		case !o.Managed() && !known[o.Address()+o.Provider()]:
			changed = true // The old configuration may lack this data source's provider. Those that it has, it reads again.
		case u.created(o), converted && replaced(c, o):
			made = append(made, o)
		case c.Import:
			changed = true
		case converted:
			reverted, changed = appendMissing(reverted, origin), true // Its provider has no way back to the old type.
		case c.Previous != "" && len(origin) > 0:
			reverted, changed = append(reverted, o.At(origin[0])), true
		default:
			reverted = append(reverted, o)
		}
	}
	count := len(reverted)
	for _, c := range u.intent.Changes {
		if Action(c.Action) == Forget || Action(c.Action) == Supersede {
			reverted = appendMissing(reverted, origins[c.Address])
		}
	}
	changed = changed || len(reverted) > count

	taken := map[string]bool{}
	for _, o := range reverted {
		taken[o.Address()] = true
	}
	for _, o := range made {
		if taken[o.Address()] || !u.created(o) {
			o, changed = o.Renamed(parked), true
		}
		reverted = append(reverted, o)
	}
	return reverted, changed
}

func appendMissing(objects, more []tfstate.Object) []tfstate.Object {
	for _, o := range more {
		address := o.Address()
		if !slices.ContainsFunc(objects, func(have tfstate.Object) bool { return have.Deposed() == o.Deposed() && have.Address() == address }) {
			objects = append(objects, o)
		}
	}
	return objects
}
