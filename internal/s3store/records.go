package s3store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sctf/sctf/internal/run"
)

const (
	runPrefix      = "runs/"
	resourcePrefix = "sctf/resources/"
	auditPrefix    = "sctf/audit/"
)

func (s *Store) runObject(id string) object {
	return object{s.buckets.Runs, runPrefix + run.ShardOf(id) + "/" + id + ".json"}
}

func (s *Store) resourceObject(id string) object {
	return object{s.buckets.State, resourcePrefix + id + ".json"}
}

// ErrUnchanged, returned by an update's function, leaves the record as it is.
var ErrUnchanged = errors.New("nothing to store")

// A record has a handful of writers, each of which writes a few times.
const maxSwaps = 20

// update reads, changes and conditionally writes a record until the write lands. A retried write
// can conflict with itself, so change must be safe to apply to its own outcome.
func update[T any](ctx context.Context, s *Store, o object, change func(*T) error) (*T, error) {
	for try := 1; ; try++ {
		value, etag, err := load[T](ctx, s, o)
		if err != nil {
			return nil, err
		}
		if err := change(value); errors.Is(err, ErrUnchanged) {
			return value, nil
		} else if err != nil {
			return value, err
		}
		if _, err = swap(ctx, s, o, value, etag); !errors.Is(err, ErrConflict) || try == maxSwaps {
			return value, err
		}
	}
}

// Run reads a run record.
func (s *Store) Run(ctx context.Context, id string) (*run.Record, ETag, error) {
	return load[run.Record](ctx, s, s.runObject(id))
}

// CreateRun stores a new run, or returns ErrConflict for one that is there. The index entry goes
// first, so reconcile finds every record whatever dies in between.
func (s *Store) CreateRun(ctx context.Context, rec *run.Record) (ETag, error) {
	if err := s.mark(ctx, activePrefix+rec.ID); err != nil {
		return "", err
	}
	return swap(ctx, s, s.runObject(rec.ID), rec, "")
}

// SwapRun replaces the version of the record that the ETag names, or returns ErrConflict.
func (s *Store) SwapRun(ctx context.Context, rec *run.Record, etag ETag) (ETag, error) {
	return swap(ctx, s, s.runObject(rec.ID), rec, etag)
}

// UpdateRun applies change to the current record and stores the outcome.
func (s *Store) UpdateRun(ctx context.Context, id string, change func(*run.Record) error) (*run.Record, error) {
	return update(ctx, s, s.runObject(id), change)
}

// RunIDs lists every run that has not expired, the most recently written first.
func (s *Store) RunIDs(ctx context.Context) ([]string, error) { return s.StackRunIDs(ctx, "") }

// StackRunIDs is RunIDs for the stacks of one name, or for all if the name is empty. A few runs of
// other stacks can be among them.
func (s *Store) StackRunIDs(ctx context.Context, stackName string) ([]string, error) {
	prefix := runPrefix
	if stackName != "" {
		prefix += run.Shard(stackName) + "/"
	}
	entries, err := s.list(ctx, object{s.buckets.Runs, prefix}, "")
	slices.SortStableFunc(entries, func(a, b entry) int { return b.modified.Compare(a.modified) })
	ids := names(entries, prefix, ".json")
	for i, id := range ids {
		ids[i] = path.Base(id)
	}
	return ids, err
}

// Resource reads a resource record. Where there is none it returns nil and no error.
func (s *Store) Resource(ctx context.Context, id string) (*run.Resource, ETag, error) {
	res, etag, err := load[run.Resource](ctx, s, s.resourceObject(id))
	if errors.Is(err, ErrNotFound) {
		return nil, "", nil
	}
	return res, etag, err
}

// SwapResource replaces the version of the record that the ETag names, or returns ErrConflict.
func (s *Store) SwapResource(ctx context.Context, res *run.Resource, etag ETag) (ETag, error) {
	return swap(ctx, s, s.resourceObject(res.ID), res, etag)
}

// UpdateResource applies change to the current record and stores the outcome.
func (s *Store) UpdateResource(ctx context.Context, id string, change func(*run.Resource) error) (*run.Resource, error) {
	return update(ctx, s, s.resourceObject(id), change)
}

// ResourceIDs lists the resource records whose id starts with prefix. An id starts with its stack's name.
func (s *Store) ResourceIDs(ctx context.Context, prefix string) ([]string, error) {
	entries, err := s.list(ctx, object{s.buckets.State, resourcePrefix + prefix}, "")
	return names(entries, resourcePrefix, ".json"), err
}

// names returns what stands between prefix and suffix in each key that has both.
func names(entries []entry, prefix, suffix string) []string {
	var found []string
	for _, e := range entries {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(e.key, prefix), suffix); ok {
			found = append(found, name)
		}
	}
	return found
}

// Audit records that an operator stepped in.
type Audit struct {
	Version  int       `json:"Version"`
	Time     time.Time `json:"Time"`
	Action   string    `json:"Action"`
	Who      string    `json:"Who"`
	Resource string    `json:"Resource"`
	Run      string    `json:"Run,omitempty"`
	Note     string    `json:"Note,omitempty"`
}

// AddAudit stores an audit entry for good.
func (s *Store) AddAudit(ctx context.Context, a Audit) error {
	a.Version = run.FormatVersion
	key := fmt.Sprintf("%s%s/%020d-%s.json", auditPrefix, a.Resource, a.Time.UnixNano(), a.Action)
	return overwrite(ctx, s, object{s.buckets.State, key}, a)
}

// Audits returns the entries of the resources whose id starts with prefix, oldest first.
func (s *Store) Audits(ctx context.Context, prefix string) ([]Audit, error) {
	entries, err := s.list(ctx, object{s.buckets.State, auditPrefix + prefix}, "")
	if err != nil {
		return nil, err
	}
	audits := make([]Audit, len(entries))
	for i, e := range entries {
		a, _, err := load[Audit](ctx, s, object{s.buckets.State, e.key})
		if err != nil {
			return nil, err
		}
		audits[i] = *a
	}
	slices.SortStableFunc(audits, func(a, b Audit) int { return a.Time.Compare(b.Time) })
	return audits, nil
}
