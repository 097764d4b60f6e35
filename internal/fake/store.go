package fake

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/tfstate"
)

// Store is the buckets, as one process reaches them. Package s3store says what each method means.
type Store struct{ *Process }

// swap is the condition on a write. It returns the new ETag.
func (w *World) swap(key string, read s3store.ETag) (s3store.ETag, error) {
	if w.etags[key] != read && !w.Unconditional {
		w.Conflicts++
		return "", s3store.ErrConflict
	}
	w.writes++
	w.etags[key] = s3store.ETag(strconv.Itoa(w.writes))
	return w.etags[key], nil
}

func (s Store) Run(ctx context.Context, id string) (rec *run.Record, etag s3store.ETag, err error) {
	err = s.call(ctx, "Run", func() error {
		if rec, etag = cloneRecord(s.Runs[id]), s.etags[id]; rec == nil {
			return s3store.ErrNotFound
		}
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	return rec, etag, nil
}

func (s Store) CreateRun(ctx context.Context, rec *run.Record) (s3store.ETag, error) {
	err := s.call(ctx, "Activate", func() error {
		s.active[rec.ID] = activeRun{time.Now(), rec.Request.IsReadOnly()}
		return nil
	})
	if err != nil {
		return "", err
	}
	return s.SwapRun(ctx, rec, "")
}

func (s Store) SwapRun(ctx context.Context, rec *run.Record, read s3store.ETag) (etag s3store.ETag, err error) {
	err = s.call(ctx, "SwapRun", func() (err error) {
		if etag, err = s.swap(rec.ID, read); err == nil {
			s.Runs[rec.ID] = cloneRecord(rec)
		}
		return err
	})
	return etag, err
}

func (s Store) UpdateRun(ctx context.Context, id string, change func(*run.Record) error) (*run.Record, error) {
	return s3store.Update(ctx, id, change, s.Run, s.SwapRun)
}

func (s Store) Resource(ctx context.Context, id string) (res *run.Resource, etag s3store.ETag, err error) {
	err = s.call(ctx, "Resource", func() error {
		res, etag = cloneResource(s.Resources[id]), s.etags[id]
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	return res, etag, nil
}

func (s Store) SwapResource(ctx context.Context, res *run.Resource, read s3store.ETag) (etag s3store.ETag, err error) {
	err = s.call(ctx, "SwapResource", func() (err error) {
		if etag, err = s.swap(res.Target.ID, read); err == nil {
			s.Resources[res.Target.ID] = cloneResource(res)
		}
		return err
	})
	return etag, err
}

func (s Store) UpdateResource(ctx context.Context, id string, change func(*run.Resource) error) (*run.Resource, error) {
	existing := func(ctx context.Context, id string) (*run.Resource, s3store.ETag, error) {
		res, etag, err := s.Resource(ctx, id)
		if res == nil && err == nil {
			err = s3store.ErrNotFound
		}
		return res, etag, err
	}
	return s3store.Update(ctx, id, change, existing, s.SwapResource)
}

func (s Store) State(ctx context.Context, id string) (s3store.State, error) {
	state := s3store.State{Content: &tfstate.State{}}
	err := s.call(ctx, "State", func() error {
		state.Resources, state.Exists = s.States[id]
		return nil
	})
	return state, err
}

func (s Store) StateWithOutputs(ctx context.Context, id string) (s3store.State, error) {
	return s.State(ctx, id)
}

func rescuedKey(id string) string { return id + "/rescued" }

func (s Store) Rescued(ctx context.Context, id string) (s3store.State, error) {
	return s.State(ctx, rescuedKey(id))
}

func (s Store) Rescue(ctx context.Context, id string, _ io.ReadSeeker) error {
	return s.change(ctx, "Rescue", func() { s.States[rescuedKey(id)] = 1 })
}

func (s Store) Restore(ctx context.Context, id string) error {
	return s.change(ctx, "Restore", func() {
		if objects, ok := s.States[rescuedKey(id)]; ok {
			s.States[id] = objects
			delete(s.States, rescuedKey(id))
		}
	})
}

func (s Store) Lock(ctx context.Context, id string) (lock *s3store.Lock, err error) {
	err = s.change(ctx, "Lock", func() {
		if who, locked := s.Locks[id]; locked {
			lock = &s3store.Lock{Who: who}
		}
	})
	return lock, err
}

func (s Store) Unlock(ctx context.Context, id string, lock *s3store.Lock) error {
	return s.change(ctx, "Unlock", func() {
		if s.Locks[id] == lock.Who {
			delete(s.Locks, id)
		}
	})
}

func (s Store) PruneRevisions(ctx context.Context, res *run.Resource, _ string) error {
	return s.change(ctx, "PruneRevisions", func() { s.Revisions = append(s.Revisions, "prune "+res.Target.ID) })
}

func (s Store) DropRevisions(ctx context.Context, id, _ string) error {
	return s.change(ctx, "DropRevisions", func() { s.Revisions = append(s.Revisions, "drop "+id) })
}

func (s Store) PutLog(ctx context.Context, token string, log io.ReadSeeker) error {
	text, err := io.ReadAll(log)
	if err != nil {
		return err
	}
	return s.change(ctx, "PutLog", func() { s.Logs[token] = string(text) })
}

func (Store) LogLink(_, token string) string { return token }

func (Store) Artifact(url string) (s3store.Location, error) { return s3store.ParseURL(url) }

func (s Store) AddDrop(ctx context.Context, d s3store.Drop) error {
	return s.change(ctx, "AddDrop", func() { s.Drops = append(s.Drops, d) })
}

// change is a call whose effect cannot fail.
func (p *Process) change(ctx context.Context, name string, effect func()) error {
	return p.call(ctx, name, func() error {
		effect()
		return nil
	})
}
