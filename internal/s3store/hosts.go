package s3store

import (
	"context"
	"strconv"
)

// RegisterHost says that a host is ready for runs, for how many at once, and that it reads what
// this release reads.
func (s *Store) RegisterHost(ctx context.Context, instanceID string, slots int) error {
	if err := s.replaceMark(ctx, formatsPrefix+instanceID+"/", Readable.String()); err != nil {
		return err
	}
	return s.replaceMark(ctx, hostPrefix+instanceID+"/", strconv.Itoa(slots))
}

func (s *Store) replaceMark(ctx context.Context, folder, name string) error {
	if err := s.mark(ctx, folder+name); err != nil {
		return err
	}
	return s.removeAll(ctx, object{s.buckets.Runs, folder}, folder+name)
}

// ForgetHost removes what the index holds about an instance that has ended.
func (s *Store) ForgetHost(ctx context.Context, instanceID string) error {
	for _, prefix := range []string{hostPrefix, formatsPrefix} {
		if err := s.removeAll(ctx, object{s.buckets.Runs, prefix + instanceID + "/"}, ""); err != nil {
			return err
		}
	}
	return s.unmark(ctx, leavingPrefix+instanceID)
}

// Departure is the lifecycle action that holds a leaving host back.
type Departure struct {
	Version int    `json:"Version"`
	Group   string `json:"Group"`
	Hook    string `json:"Hook"`
}

// MarkLeaving keeps new runs off a host.
func (s *Store) MarkLeaving(ctx context.Context, instanceID string, d Departure) error {
	d.Version = departureVersion
	return overwrite(ctx, s, object{s.buckets.Runs, leavingPrefix + instanceID}, d)
}

// Departure reads what MarkLeaving stored.
func (s *Store) Departure(ctx context.Context, instanceID string) (*Departure, error) {
	d, _, err := load[Departure](ctx, s, object{s.buckets.Runs, leavingPrefix + instanceID}, departureVersion)
	return d, err
}
