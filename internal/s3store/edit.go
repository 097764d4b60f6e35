package s3store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/tfstate"
)

// StateDocument reads a resource's whole state, to change it.
func (s *Store) StateDocument(ctx context.Context, resourceID string) (*tfstate.Document, ETag, error) {
	o := s.stateObject(resourceID)
	data, etag, err := s.read(ctx, o)
	if err != nil {
		return nil, "", err
	}
	document, err := tfstate.ParseDocument(data)
	return document, etag, o.fail("read", err)
}

// EarlierState reads the state that a plan was made against.
func (s *Store) EarlierState(ctx context.Context, resourceID string, intent *run.Intent) (*tfstate.Document, error) {
	o := s.stateObject(resourceID)
	verb := "read version " + intent.StateVersion + " of"
	out, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &o.bucket, Key: &o.key, VersionId: new(cmp.Or(intent.StateVersion, "null"))})
	if err != nil {
		return nil, o.fail(verb, err)
	}
	defer out.Body.Close()
	data, err := io.ReadAll(out.Body)
	if err != nil {
		return nil, o.fail(verb, err)
	}
	document, err := tfstate.ParseDocument(data)
	if err == nil && document.Serial != intent.StateSerial {
		// Without versioning, each write takes the place of the last under the version "null".
		return nil, fmt.Errorf("%s no longer has the state of serial %d, so its bucket keeps no versions: %w", o, intent.StateSerial, ErrNotFound)
	}
	return document, o.fail(verb, err)
}

// SwapState replaces the state that was read. The caller must be Applying, with no Terraform at work.
func (s *Store) SwapState(ctx context.Context, resourceID string, next *tfstate.Document, etag ETag) error {
	_, err := s.swapBytes(ctx, s.stateObject(resourceID), next.Encode(), etag)
	return err
}

// undoMark says that the state of a serial, and each after it, has a revision's moves taken back.
// It is written before that state, so a rollback that dies in between can tell which it left.
type undoMark struct {
	Version int    `json:"Version"`
	Serial  uint64 `json:"Serial"`
}

// MarkUndone stores the serial from which a revision is undone.
func (s *Store) MarkUndone(ctx context.Context, res *run.Resource, revision string, serial uint64) error {
	return overwrite(ctx, s, s.revisionObject(res, revision+".undone"), undoMark{undoMarkVersion, serial})
}

// UndoneFrom returns what MarkUndone stored, or 0.
func (s *Store) UndoneFrom(ctx context.Context, res *run.Resource, revision string) (uint64, error) {
	mark, _, err := load[undoMark](ctx, s, s.revisionObject(res, revision+".undone"), undoMarkVersion)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return mark.Serial, nil
}
