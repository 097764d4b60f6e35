package s3_test

// The values in this file are those that LocalStack recorded from AWS on 2026-02-21.

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sctf/sctf/internal/awsconf"
	gt "github.com/sctf/sctf/internal/local/gateway/gatewaytest"
	"github.com/sctf/sctf/internal/local/s3"
)

func (f fixture) equal(what string, got *string, want string) {
	f.Helper()
	if aws.ToString(got) != want {
		f.Errorf("%s is %q, want %q", what, aws.ToString(got), want)
	}
}

func (f fixture) copy(source, key string) (*sdk.CopyObjectOutput, error) {
	return f.client.CopyObject(f.Context(), &sdk.CopyObjectInput{Bucket: bucket, Key: &key, CopySource: &source})
}

func (f fixture) list(in sdk.ListObjectsV2Input) *sdk.ListObjectsV2Output {
	f.Helper()
	in.Bucket = bucket
	out, err := f.client.ListObjectsV2(f.Context(), &in)
	gt.Want(f, "", err)
	return out
}

func TestRecordedConditionsOnAVersionedKey(t *testing.T) {
	f := start(t)
	first := f.write("k", "test", sdk.PutObjectInput{})
	f.equal("the ETag", first.ETag, `"098f6bcd4621d373cade4e832627b4f6"`)
	for _, in := range []sdk.PutObjectInput{{IfMatch: new("*")}, {IfNoneMatch: first.ETag}, {IfMatch: first.ETag, IfNoneMatch: new("*")}} {
		gt.Want(t, "NotImplemented", second(f.put("k", "", in)))
	}
	for range 2 {
		gt.Want(t, "", second(f.client.DeleteObject(t.Context(), &sdk.DeleteObjectInput{Bucket: bucket, Key: new("k")})))
	}
	gt.Want(t, "NoSuchKey", second(f.put("k", "", sdk.PutObjectInput{IfMatch: first.ETag})))
	gt.Want(t, "NoSuchKey", second(f.get("k", sdk.GetObjectInput{Range: new("bytes=1024-4096")})))
	gt.Want(t, "NotFound", second(f.client.HeadObject(t.Context(), &sdk.HeadObjectInput{Bucket: bucket, Key: new("k")})))
	f.write("k", "", sdk.PutObjectInput{IfNoneMatch: new("*")})
}

func TestRecordedVersionIDs(t *testing.T) {
	f := start(t)
	version := *f.write("k", "v", sdk.PutObjectInput{}).VersionId
	if !regexp.MustCompile(`^[\w.]{32}$`).MatchString(version) {
		t.Fatalf("the version id is %q", version)
	}
	gt.Want(t, "InvalidArgument", second(f.get("k", sdk.GetObjectInput{VersionId: new(version[:28] + "abcd")})))

	gt.Want(t, "", f.store.CreateBucket(s3.Bucket{Name: *bucket, Account: gt.Hub}))
	f.equal("the version id without versioning", f.write("plain", "p", sdk.PutObjectInput{}).VersionId, "")
	gt.Want(t, "InvalidArgument", second(f.get("plain", sdk.GetObjectInput{VersionId: &version})))
	f.reads("p", "plain", sdk.GetObjectInput{VersionId: new("null")})
}

func TestRecordedRangesAndChecksums(t *testing.T) {
	f := start(t)
	put := f.write("k", "0123456789", sdk.PutObjectInput{ChecksumAlgorithm: types.ChecksumAlgorithmCrc32})
	f.equal("the checksum of a put", put.ChecksumCRC32, "poTHxg==")
	const whole, wholeAsRange = "0123456789||poTHxg==", "0123456789|bytes 0-9/10|poTHxg=="
	for asked, want := range map[string]string{
		"": whole, "bytes=1-0": whole, "bytes=-1-": whole, "bytes=0--1": whole, "bytes=0-1,3-4,7-9": whole, "0-1": whole, "bytes=-": whole,
		"bytes=-15": wholeAsRange, "bytes=0-100": wholeAsRange,
		"bytes=0-0": "0|bytes 0-0/10|", "bytes=1-": "123456789|bytes 1-9/10|", "bytes=-2": "89|bytes 8-9/10|",
		"bytes=-0": "InvalidRange", "bytes=100-200": "InvalidRange",
	} {
		out, err := f.client.GetObject(t.Context(), &sdk.GetObjectInput{Bucket: bucket, Key: new("k"), Range: &asked, ChecksumMode: types.ChecksumModeEnabled})
		got := awsconf.Code(err)
		if err == nil {
			content, err := io.ReadAll(out.Body)
			gt.Want(t, "", err)
			gt.Want(t, "", out.Body.Close())
			got = fmt.Sprintf("%s|%s|%s", content, aws.ToString(out.ContentRange), aws.ToString(out.ChecksumCRC32))
		}
		f.equal("range "+asked, &got, want)
	}

	gt.Want(t, "", second(f.copy("things/k", "copy")))
	for mode, want := range map[types.ChecksumMode]string{"": "", types.ChecksumModeEnabled: "poTHxg=="} {
		head, err := f.client.HeadObject(t.Context(), &sdk.HeadObjectInput{Bucket: bucket, Key: new("copy"), ChecksumMode: mode})
		gt.Want(t, "", err)
		f.equal("the copy's checksum in mode "+string(mode), head.ChecksumCRC32, want)
	}
}

func TestRecordedCopyRefusals(t *testing.T) {
	f := start(t)
	for source, code := range map[string]string{"things": "InvalidArgument", "things/absent": "NoSuchKey", "absent/k": "NoSuchBucket"} {
		gt.Want(t, code, second(f.copy(source, "copy")))
	}
}

func TestRecordedETagsUnderAKMSKey(t *testing.T) {
	f := start(t)
	const md5 = `"42832cdec7083e70a9cd6f2d5852e004"`
	f.equal("the ETag without a key", f.write("k", "test-sse", sdk.PutObjectInput{}).ETag, md5)

	const key = "arn:aws:kms:us-east-1:" + gt.Hub + ":key/state"
	gt.Want(t, "", f.store.CreateBucket(s3.Bucket{Name: *bucket, Account: gt.Hub, KMSKey: key}))
	first := f.write("k", "test-sse", sdk.PutObjectInput{IfMatch: new(md5)})
	next := f.write("k", "test-sse", sdk.PutObjectInput{IfMatch: first.ETag})
	if *first.ETag == md5 || *first.ETag == *next.ETag {
		t.Errorf("the same content got the ETags %s and %s", *first.ETag, *next.ETag)
	}
	f.equal("the key", next.SSEKMSKeyId, key)
	gt.Want(t, "PreconditionFailed", second(f.put("k", "", sdk.PutObjectInput{IfMatch: first.ETag})))
	head, err := f.client.HeadObject(t.Context(), &sdk.HeadObjectInput{Bucket: bucket, Key: new("k")})
	gt.Want(t, "", err)
	f.equal("the ETag that is read", head.ETag, *next.ETag)
	f.equal("the ETag that is listed", f.list(sdk.ListObjectsV2Input{}).Contents[0].ETag, *next.ETag)
}

func TestRecordedListings(t *testing.T) {
	f := start(t)
	for _, key := range []string{"folder/aSubfolder/subFile1", "folder/aSubfolder/subFile2", "folder/file1", "folder/file2", "test_1", "test_10", "test_2"} {
		f.write(key, "content 123", sdk.PutObjectInput{})
	}
	for want, in := range map[string]sdk.ListObjectsV2Input{
		"folder/aSubfolder/ | folder/file1 | folder/file2": {Prefix: new("folder/"), Delimiter: new("/"), MaxKeys: aws.Int32(1)},
		"folder/aSubfolder/": {Prefix: new("folder/aSub"), Delimiter: new("/")},
		// Each later page is asked for with both StartAfter and a token, and the token wins.
		"folder/file2 test_1 | test_10 test_2": {StartAfter: new("folder/file1"), MaxKeys: aws.Int32(2)},
	} {
		var pages []string
		for more := true; more && len(pages) < 5; {
			page := f.list(in)
			var names []string
			for _, folder := range page.CommonPrefixes {
				names = append(names, *folder.Prefix)
			}
			for _, o := range page.Contents {
				names = append(names, *o.Key)
				if o.LastModified.Nanosecond() != 0 {
					t.Errorf("%s is listed with the time %s, not whole seconds", *o.Key, o.LastModified)
				}
			}
			pages = append(pages, strings.Join(names, " "))
			more, in.ContinuationToken = *page.IsTruncated, page.NextContinuationToken
		}
		f.equal("the listing", new(strings.Join(pages, " | ")), want)
	}
}
