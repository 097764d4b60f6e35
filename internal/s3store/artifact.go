package s3store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sctf/sctf/internal/awsconf"
)

// Location is an object that a URL names.
type Location struct {
	Bucket, Key, VersionID string
}

func (l Location) String() string {
	if l.VersionID != "" {
		return object{l.Bucket, l.Key}.String() + "?versionId=" + l.VersionID
	}
	return object{l.Bucket, l.Key}.String()
}

var (
	s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3(?:-fips|-accelerate|-external-1)?(?:\.dualstack)?(?:[.-][a-z]{2,4}(?:-[a-z]+)+-\d+)?` +
		`\.(?:amazonaws\.com|amazonaws\.com\.cn|amazonaws\.eu|c2s\.ic\.gov|sc2s\.sgov\.gov|cloud\.adc-e\.uk|csp\.hci\.ic\.gov)$`)
	bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
)

// ParseURL reads any form of an S3 object's URL. The URL is never called: it only names the object.
func ParseURL(text string) (Location, error) {
	text = strings.TrimSpace(text)
	// A presigned URL's query is a credential, so errors leave the query out.
	shown, query, _ := strings.Cut(text, "?")
	scheme, rest, _ := strings.Cut(shown, "://")
	host, path, _ := strings.Cut(rest, "/")
	var loc Location
	switch strings.ToLower(scheme) {
	case "s3":
		loc.Bucket, loc.Key = host, path
	case "https", "http":
		m := s3Host.FindStringSubmatch(strings.TrimSuffix(strings.ToLower(host), ":443"))
		if m == nil {
			return Location{}, fmt.Errorf("%q is not an S3 URL: use s3://bucket/key or the object's URL", shown)
		}
		if loc.Bucket = m[1]; loc.Bucket == "" {
			loc.Bucket, path, _ = strings.Cut(path, "/")
		}
		// S3 reads a plus sign in a path as a space, as a query would.
		key, err := url.QueryUnescape(path)
		if err != nil {
			return Location{}, fmt.Errorf("%q has a bad escape: write a percent sign as %%25", shown)
		}
		loc.Key = key
	default:
		return Location{}, fmt.Errorf("%q is not an S3 URL: use s3://bucket/key or the object's URL", shown)
	}
	if !bucketName.MatchString(loc.Bucket) || loc.Key == "" || strings.HasSuffix(loc.Key, "/") {
		return Location{}, fmt.Errorf("%q does not name a bucket and an object in it", shown)
	}
	for param := range strings.SplitSeq(query, "&") {
		if value, ok := strings.CutPrefix(param, "versionId="); ok {
			// A version id can hold a plus sign, and never a space.
			version, err := url.PathUnescape(value)
			if err != nil {
				return Location{}, fmt.Errorf("%q has a bad escape in its versionId", shown)
			}
			loc.VersionID = version
		}
	}
	return loc, nil
}

// Artifact returns the object that an artifact URL names, if it is in the config bucket.
func (s *Store) Artifact(artifactURL string) (Location, error) {
	loc, err := ParseURL(artifactURL)
	if err != nil {
		return Location{}, fmt.Errorf("TerraformArtifactUrl: %w", err)
	}
	if loc.Bucket != s.buckets.Config {
		return Location{}, fmt.Errorf("TerraformArtifactUrl names bucket %q, but this hub runs artifacts from %q only", loc.Bucket, s.buckets.Config)
	}
	return loc, nil
}

// FetchArtifact copies an artifact of at most maxBytes to a file and returns its digest.
func (s *Store) FetchArtifact(ctx context.Context, loc Location, path string, maxBytes int64) (digest string, err error) {
	in := &s3.GetObjectInput{Bucket: &loc.Bucket, Key: &loc.Key}
	if loc.VersionID != "" {
		in.VersionId = &loc.VersionID
	}
	out, err := s.client.GetObject(ctx, in)
	if err != nil {
		return "", artifactError(loc, err)
	}
	defer out.Body.Close()
	if size := aws.ToInt64(out.ContentLength); size > maxBytes {
		return "", fmt.Errorf("the artifact %s has %d bytes, over the limit of %d MiB packed", loc, size, maxBytes>>20)
	}
	if digest, err = download(out.Body, path); err != nil {
		return "", fmt.Errorf("download %s: %w", loc, err)
	}
	return digest, nil
}

func artifactError(loc Location, err error) error {
	code, cause := awsconf.Code(err), awsconf.Cause(err)
	wrapped := object{loc.Bucket, loc.Key}.fail("read", err)
	switch {
	case errors.Is(wrapped, ErrNotFound), loc.VersionID != "" && code == "InvalidArgument":
		return fmt.Errorf("the artifact %s does not exist: upload it, or correct TerraformArtifactUrl", loc)
	case strings.HasPrefix(code, "KMS.") || code == "AccessDenied" && (strings.Contains(cause, "kms:") || strings.Contains(cause, "ciphertext")):
		return fmt.Errorf("the artifact %s is encrypted with a KMS key that the hub cannot use: allow TerraformServerRole kms:Decrypt on it, or upload it with the bucket's own encryption (%s)", loc, cause)
	case code == "AccessDenied":
		return fmt.Errorf("access to the artifact %s is denied: check that the bucket policy lets TerraformServerRole read it (%s)", loc, cause)
	}
	return wrapped
}
