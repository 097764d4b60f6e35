package s3store

import (
	"bufio"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/uuid"

	"github.com/sctf/sctf/internal/awsconf"
)

// PlaceholderPrefix starts a state that no engine has written yet. Its number is the version of
// the format. Engines ignore the field, and drop it when they first save.
const PlaceholderPrefix = `{"sctf_placeholder":1,`

// EnsureState puts an empty state in place, unless the resource has a state object. State reports
// that one as no state.
//
// S3 tells "missing" from "denied" only to a caller who may list the bucket, and does not document
// whether a grant for one prefix counts. With an object there, the backend never has to know.
func (s *Store) EnsureState(ctx context.Context, resourceID string) error {
	o := s.stateObject(resourceID)
	// Not zero bytes: newer backends read by range, which S3 refuses for an empty object.
	empty := PlaceholderPrefix + `"version":4,"terraform_version":"1.0.0","serial":0,"lineage":"` + uuid.NewString() + `","outputs":{},"resources":[]}` + "\n"
	err := outlastRace(ctx, func() error {
		_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &o.bucket, Key: &o.key, Body: strings.NewReader(empty), ContentType: new("application/json"), IfNoneMatch: new("*"),
		})
		return err
	})
	if awsconf.Code(err) == "PreconditionFailed" {
		return nil
	}
	return o.fail("write", err)
}

func startsAsPlaceholder(state *bufio.Reader) bool {
	start, _ := state.Peek(len(PlaceholderPrefix))
	return string(start) == PlaceholderPrefix
}
