package s3_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/iampolicy"
	gt "github.com/sctf/sctf/internal/local/gateway/gatewaytest"
	"github.com/sctf/sctf/internal/local/s3"
)

var bucket = new("things")

type fixture struct {
	gt.Server
	*testing.T
	store  *s3.Store
	client *sdk.Client
}

func open(t *testing.T, file string) *s3.Store {
	store, err := s3.Open(file)
	gt.Want(t, "", err)
	t.Cleanup(func() { _ = store.Close() })
	gt.Want(t, "", store.CreateBucket(s3.Bucket{Name: *bucket, Account: gt.Hub, Versioned: true}))
	return store
}

func start(t *testing.T) fixture {
	f := fixture{Server: gt.Start(t), T: t, store: open(t, filepath.Join(t.TempDir(), "s3.db"))}
	f.store.Register(f.Gateway)
	return f.with(f.As(iampolicy.Admin(gt.Hub)))
}

func (f fixture) with(cfg aws.Config) fixture {
	f.client = awsconf.S3(cfg)
	return f
}

func (f fixture) put(key, content string, in sdk.PutObjectInput) (*sdk.PutObjectOutput, error) {
	in.Bucket, in.Key, in.Body = bucket, &key, strings.NewReader(content)
	return f.client.PutObject(f.Context(), &in)
}

func (f fixture) write(key, content string, in sdk.PutObjectInput) *sdk.PutObjectOutput {
	f.Helper()
	out, err := f.put(key, content, in)
	gt.Want(f, "", err)
	return out
}

func (f fixture) get(key string, in sdk.GetObjectInput) (string, error) {
	in.Bucket, in.Key = bucket, &key
	out, err := f.client.GetObject(f.Context(), &in)
	if err != nil {
		return "", err
	}
	defer out.Body.Close()
	content, err := io.ReadAll(out.Body)
	return string(content), err
}

func (f fixture) reads(want, key string, in sdk.GetObjectInput) {
	f.Helper()
	if got, err := f.get(key, in); err != nil || got != want {
		f.Fatalf("%s holds %.40q (%v), want %.40q", key, got, err, want)
	}
}

func second[T any](_ T, err error) error { return err }

func TestConditionalWrites(t *testing.T) {
	f := start(t)
	remove := func(etag *string) error {
		return second(f.client.DeleteObject(t.Context(), &sdk.DeleteObjectInput{Bucket: bucket, Key: new("k"), IfMatch: etag}))
	}
	gt.Want(t, "NoSuchKey", second(f.put("k", "0", sdk.PutObjectInput{IfMatch: new(`"0"`)})))
	first := f.write("k", "1", sdk.PutObjectInput{IfNoneMatch: new("*")})
	gt.Want(t, "PreconditionFailed", second(f.put("k", "2", sdk.PutObjectInput{IfNoneMatch: new("*")})))
	next := f.write("k", "3", sdk.PutObjectInput{IfMatch: first.ETag})
	gt.Want(t, "PreconditionFailed", second(f.put("k", "4", sdk.PutObjectInput{IfMatch: first.ETag})))
	gt.Want(t, "PreconditionFailed", second(f.get("k", sdk.GetObjectInput{IfMatch: first.ETag})))
	gt.Want(t, "PreconditionFailed", remove(first.ETag))
	f.reads("3", "k", sdk.GetObjectInput{})
	gt.Want(t, "", remove(next.ETag))
	gt.Want(t, "NoSuchKey", remove(next.ETag))
	gt.Want(t, "", remove(nil))
}

func TestRacingWritersHaveOneWinnerAndReadsAreWhole(t *testing.T) {
	f := start(t)
	var winners atomic.Int64
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			_, err := f.put("lock", strings.Repeat(string(rune('a'+i)), 200_000), sdk.PutObjectInput{IfNoneMatch: new("*")})
			if code := awsconf.Code(err); err == nil {
				winners.Add(1)
			} else if code != "PreconditionFailed" && code != "ConditionalRequestConflict" {
				t.Error(err)
			}
			_, putErr := f.put("shared", strings.Repeat(string(rune('a'+i)), 200_000), sdk.PutObjectInput{})
			got, err := f.get("shared", sdk.GetObjectInput{})
			if err = errors.Join(putErr, err); err != nil || strings.Count(got, got[:1]) != 200_000 {
				t.Errorf("torn read: %v", err)
			}
		})
	}
	group.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d winners", winners.Load())
	}
}

func TestVersionsRangesCopiesAndMetadata(t *testing.T) {
	f := start(t)
	const key = "a b+c/é&.zip"
	old := f.write(key, "0123456789", sdk.PutObjectInput{Metadata: map[string]string{"age": "old"}, ContentType: new("text/plain")})
	current := f.write(key, "new", sdk.PutObjectInput{})
	f.reads("234", key, sdk.GetObjectInput{VersionId: old.VersionId, Range: new("bytes=2-4")})
	f.reads("new", key, sdk.GetObjectInput{VersionId: current.VersionId})

	head, err := f.client.HeadObject(t.Context(), &sdk.HeadObjectInput{Bucket: bucket, Key: new(key)})
	gt.Want(t, "", err)
	if len(head.Metadata) != 0 || *head.ContentLength != 3 || *head.VersionId != *current.VersionId || time.Since(*head.LastModified) > time.Hour {
		t.Errorf("after an overwrite: %+v", head)
	}
	copied, err := f.client.CopyObject(t.Context(), &sdk.CopyObjectInput{Bucket: bucket, Key: new("copy"), CopySource: new("things/a%20b%2Bc/%C3%A9%26.zip?versionId=" + *old.VersionId)})
	gt.Want(t, "", err)
	head, err = f.client.HeadObject(t.Context(), &sdk.HeadObjectInput{Bucket: bucket, Key: new("copy")})
	if err != nil || head.Metadata["age"] != "old" || *head.ContentType != "text/plain" || *copied.CopyObjectResult.ETag != *old.ETag {
		t.Errorf("the copy: %+v, %v", head, err)
	}
	gt.Want(t, "", second(f.client.DeleteObjects(t.Context(), &sdk.DeleteObjectsInput{Bucket: bucket, Delete: &types.Delete{Objects: []types.ObjectIdentifier{{Key: new(key)}}}})))
	gt.Want(t, "NoSuchKey", second(f.get(key, sdk.GetObjectInput{})))
	f.reads("new", key, sdk.GetObjectInput{VersionId: current.VersionId})
}

func TestListingsComeInPagesOfAThousand(t *testing.T) {
	f := start(t)
	for i := range 1002 {
		gt.Want(t, "", second(f.store.Put(*bucket, fmt.Sprintf("p/%04d", i), nil)))
	}
	f.write("q", "", sdk.PutObjectInput{})
	var sizes []int
	for pages := sdk.NewListObjectsV2Paginator(f.client, &sdk.ListObjectsV2Input{Bucket: bucket, Prefix: new("p/")}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		gt.Want(t, "", err)
		sizes = append(sizes, len(page.Contents))
	}
	if !slices.Equal(sizes, []int{1000, 2}) {
		t.Errorf("pages of %v", sizes)
	}
}

func TestPermissions(t *testing.T) {
	admin := start(t)
	const key = "arn:aws:kms:us-east-1:" + gt.Hub + ":key/secret"
	gt.Want(t, "", second(admin.store.PutEncrypted(*bucket, "mine/sealed", []byte("x"), key)))
	admin.reads("x", "mine/sealed", sdk.GetObjectInput{})
	f := admin.with(admin.AsRole("Narrow", `{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"},
		{"Effect":"Allow","Action":"s3:ListBucket","Resource":"arn:aws:s3:::things","Condition":{"StringLike":{"s3:prefix":"mine/*"}}}`))
	list := func(prefix *string) error {
		return second(f.client.ListObjectsV2(t.Context(), &sdk.ListObjectsV2Input{Bucket: bucket, Prefix: prefix}))
	}
	gt.Want(t, "", list(new("mine/")))
	gt.Want(t, "AccessDenied", list(nil))
	gt.Want(t, "NoSuchKey", second(admin.get("mine/absent", sdk.GetObjectInput{})))
	gt.Want(t, "AccessDenied", second(f.get("mine/absent", sdk.GetObjectInput{})))
	gt.Want(t, "AccessDenied", second(f.get("theirs/absent", sdk.GetObjectInput{})))
	gt.Want(t, "AccessDenied", second(f.get("mine/absent", sdk.GetObjectInput{VersionId: new("v")})))
	gt.Want(t, "AccessDenied", second(f.put("mine/new", "", sdk.PutObjectInput{})))
	if _, err := f.get("mine/sealed", sdk.GetObjectInput{}); !strings.Contains(fmt.Sprint(err), "not authorized to perform: kms:Decrypt on resource: "+key) {
		t.Errorf("an object under a forbidden key: %v", err)
	}
	writer := admin.with(admin.AsRole("Writer", `{"Effect":"Allow","Action":"s3:PutObject","Resource":"*"}`))
	etag := writer.write("k", "", sdk.PutObjectInput{}).ETag
	gt.Want(t, "AccessDenied", second(writer.put("k", "", sdk.PutObjectInput{IfMatch: etag})))
	gt.Want(t, "AccessDenied", second(admin.with(admin.As(iampolicy.Admin(gt.Spoke))).get("k", sdk.GetObjectInput{})))
	gt.Want(t, "AccessDenied", second(admin.get("k", sdk.GetObjectInput{ExpectedBucketOwner: new(gt.Spoke)})))
}

func TestPresignedURLs(t *testing.T) {
	f := start(t)
	f.write("log", "text", sdk.PutObjectInput{})
	presign := func(life time.Duration) string {
		signed, err := sdk.NewPresignClient(f.client).PresignGetObject(t.Context(),
			&sdk.GetObjectInput{Bucket: bucket, Key: new("log"), ResponseContentType: new("text/plain; charset=utf-8")}, sdk.WithPresignExpires(life))
		gt.Want(t, "", err)
		return signed.URL
	}
	for url, want := range map[string]string{
		presign(time.Hour):                                       "text",
		presign(time.Nanosecond):                                 "Request has expired",
		presign(8 * 24 * time.Hour):                              "less than a week",
		strings.Replace(presign(time.Hour), "/log", "/other", 1): "SignatureDoesNotMatch",
	} {
		response, err := http.Get(url)
		gt.Want(t, "", err)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !bytes.Contains(body, []byte(want)) {
			t.Errorf("got %s, want %q", body, want)
		}
	}
}

// Over HTTPS the SDK frames uploads as aws-chunked, with the checksum in a trailer.
func TestChunkedAndMultipartUploads(t *testing.T) {
	f := start(t)
	secure := httptest.NewTLSServer(f.Gateway)
	defer secure.Close()
	cfg := f.Config(secure.URL, "us-east-1", iampolicy.Admin(gt.Hub))
	cfg.HTTPClient, cfg.RequestChecksumCalculation = secure.Client(), aws.RequestChecksumCalculationWhenSupported
	f = f.with(cfg)
	content := strings.Repeat("line\r\n", 50_000)
	f.write("chunked", content, sdk.PutObjectInput{})
	f.reads(content, "chunked", sdk.GetObjectInput{})
	gt.Want(t, "BadDigest", second(f.put("bad", "x", sdk.PutObjectInput{ChecksumCRC32: new("AAAAAA==")})))

	upload, err := f.client.CreateMultipartUpload(t.Context(), &sdk.CreateMultipartUploadInput{Bucket: bucket, Key: new("parts")})
	gt.Want(t, "", err)
	part, err := f.client.UploadPart(t.Context(), &sdk.UploadPartInput{Bucket: bucket, Key: upload.Key, UploadId: upload.UploadId, PartNumber: aws.Int32(1), Body: strings.NewReader(content)})
	gt.Want(t, "", err)
	gt.Want(t, "", second(f.client.CompleteMultipartUpload(t.Context(), &sdk.CompleteMultipartUploadInput{Bucket: bucket, Key: upload.Key, UploadId: upload.UploadId,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: []types.CompletedPart{{ETag: part.ETag, PartNumber: aws.Int32(1)}}}})))
	f.reads(content, "parts", sdk.GetObjectInput{})
}

func TestObjectsOutliveTheProcess(t *testing.T) {
	file := filepath.Join(t.TempDir(), "s3.db")
	store := open(t, file)
	var seen string
	store.OnPut(func(_, key string, data []byte) { seen += key + "=" + string(data) })
	gt.Want(t, "", second(store.Put(*bucket, "k", []byte("v"))))
	if _, err := s3.Open(file); !strings.Contains(fmt.Sprint(err), "in use by another") {
		t.Errorf("a second Open: %v", err)
	}
	gt.Want(t, "", store.Close())

	store = open(t, file)
	if got, err := store.Get(*bucket, "k"); string(got) != "v" || seen != "k=v" {
		t.Errorf("read %q (%v), watched %q", got, err, seen)
	}
	if objects, err := store.List(*bucket, ""); err != nil || len(objects) != 1 || objects[0].Size != 1 {
		t.Errorf("listed %+v, %v", objects, err)
	}
	if _, err := store.Get(*bucket, "other"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing object: %v", err)
	}
}
