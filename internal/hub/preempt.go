package hub

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
)

// preempt takes a slot from a read-only run for each normal run among those that found none. It
// reports whether a slot has come free at once; otherwise one does when its command ends.
func (p *pass) preempt(ctx context.Context, idx s3store.Index, unplaced []s3store.QueueKey) (freed bool, err error) {
	wanted := 0
	for _, key := range unplaced {
		if !idx.ReadOnly[key.Run()] {
			wanted++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(idx.ReadOnly)) {
		if wanted == 0 {
			break
		}
		if slices.ContainsFunc(idx.Queue, func(key s3store.QueueKey) bool { return key.Run() == id }) {
			continue
		}
		item, failure := p.interruptPlaced(ctx, id)
		if err = errors.Join(err, failure); item != nil {
			wanted--
			freed = freed || item.Status == run.Closed
		}
	}
	return freed, err
}

// interruptPlaced makes a read-only run give way. It returns nil where the run has no slot.
func (p *pass) interruptPlaced(ctx context.Context, id string) (*openRun, error) {
	rec, err := p.store.UpdateRun(ctx, id, func(rec *run.Record) error {
		if rec.Placement == nil || rec.Result != nil || rec.Interrupt != "" {
			return s3store.ErrUnchanged
		}
		rec.Interrupt = run.ErrGaveWay.Error()
		return nil
	})
	if errors.Is(err, s3store.ErrNotFound) || err == nil && (rec.Placement == nil || rec.Status == run.Closed) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	item, err := p.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if _, err = p.advance(ctx, item); err != nil {
		return nil, err
	}
	return item, p.reload(ctx, item)
}
