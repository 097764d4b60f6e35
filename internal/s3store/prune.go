package s3store

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/sctf/sctf/internal/run"
)

// PruneRevisions removes the revisions that nothing can use any more, and the bytes that only they
// had. saved is the caller's own revision, which the resource record does not name yet.
//
// A later run may store the same bytes under the same key. So the caller must be a run that is
// Applying: its lease cannot pass while it lives.
func (s *Store) PruneRevisions(ctx context.Context, res *run.Resource, saved string) error {
	folder := s.revisionObject(res, "")
	entries, err := s.list(ctx, folder, "")
	if err != nil {
		return err
	}
	usable := append(res.UsableRevisions(), saved)
	var kept, records, blobs []string
	for _, e := range entries {
		name := strings.TrimPrefix(e.key, folder.key)
		switch id, isRecord := strings.CutSuffix(name, ".json"); {
		case !isRecord:
			blobs = append(blobs, name)
		case slices.Contains(usable, id):
			kept = append(kept, id)
		default:
			records = append(records, name)
		}
	}
	if len(records) == 0 {
		return nil
	}
	for _, id := range kept {
		rev, err := s.Revision(ctx, res, id)
		if err != nil {
			return err
		}
		blobs = slices.DeleteFunc(blobs, func(digest string) bool { return digest == rev.Artifact || digest == rev.Modules })
	}
	// The records go last, so that the next run finishes a pruning that was cut short.
	for _, name := range slices.Concat(blobs, records) {
		if err := s.remove(ctx, s.revisionObject(res, name), ""); err != nil {
			return err
		}
	}
	return nil
}

// DropRevisions follows a run that has ended its resource. It removes the generations that are over
// and, unless another run is at work, the unusable records of one that goes on. No later run
// uses those keys, so it needs no lease.
func (s *Store) DropRevisions(ctx context.Context, resourceID, runID string) error {
	// The listing comes first: a revision in it that is a later run's shows in the record as that run.
	folder := s.revisionsFolder(resourceID)
	entries, err := s.list(ctx, folder, "")
	if err != nil || len(entries) == 0 {
		return err
	}
	res, _, err := s.Resource(ctx, resourceID)
	if res == nil {
		return err
	}
	// An earlier run that still holds the lease has a revision that the record does not name yet.
	alone := res.Latest.Run == runID && res.Lease == nil
	for _, e := range entries {
		digits, name, _ := strings.Cut(strings.TrimPrefix(e.key, folder.key), "/")
		generation, err := strconv.Atoi(digits)
		id, isRecord := strings.CutSuffix(name, ".json")
		unusable := isRecord && alone && !slices.Contains(res.UsableRevisions(), id)
		if err != nil || generation >= res.GenerationNumber && !unusable {
			continue
		}
		if err := s.remove(ctx, object{folder.bucket, e.key}, ""); err != nil {
			return err
		}
	}
	return nil
}
