package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sctf/sctf/internal/run"
)

// Dismissal is an untracked object that an operator has taken off a resource's list.
type Dismissal struct {
	Subject
	Untracked
}

// Dismiss takes the entries at the addresses, or all without any, off a stack's untracked objects.
// It changes nothing else.
func (h *Hub) Dismiss(ctx context.Context, t Target, addresses []string) ([]Dismissal, error) {
	entries, err := h.oneStack(ctx, t)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.record == nil || len(e.record.Untracked) == 0 })
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s has no untracked objects", t)
	}
	for _, address := range addresses {
		listed := func(e entry) bool {
			return slices.ContainsFunc(e.record.Untracked, func(u run.Entry) bool { return u.Address == address })
		}
		if !slices.ContainsFunc(entries, listed) {
			return nil, fmt.Errorf("%q is not among the untracked objects of %s, so nothing was dismissed: `sctf resources` lists them", address, t)
		}
	}
	var done []Dismissal
	for _, e := range entries {
		chosen := slices.DeleteFunc(slices.Clone(e.record.Untracked), func(u run.Entry) bool { return len(addresses) > 0 && !slices.Contains(addresses, u.Address) })
		if len(chosen) == 0 {
			continue
		}
		if err := h.dismiss(ctx, e.Subject, chosen); err != nil {
			return done, err
		}
		for _, u := range untracked(chosen) {
			done = append(done, Dismissal{e.Subject, u})
		}
	}
	return done, nil
}

func (h *Hub) dismiss(ctx context.Context, subject Subject, chosen []run.Entry) error {
	names := make([]string, len(chosen))
	for i, u := range chosen {
		names[i] = u.String()
	}
	if _, err := h.record(ctx, "dismiss", subject, "", strings.Join(names, ", ")); err != nil {
		return err
	}
	_, err := h.store.UpdateResource(ctx, subject.ResourceID, func(res *run.Resource) error {
		res.Untracked = slices.DeleteFunc(res.Untracked, func(u run.Entry) bool { return slices.Contains(chosen, u) })
		return nil
	})
	return err
}
