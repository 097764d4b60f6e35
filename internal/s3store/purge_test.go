package s3store_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sctf/sctf/internal/s3store"
)

// The local S3 has neither delete markers nor pages of versions. On AWS every released lock leaves a marker.
func TestPurgeRemovesDeleteMarkersAndEveryPage(t *testing.T) {
	pages := map[string]string{
		"": `<IsTruncated>true</IsTruncated><NextKeyMarker>p/lock</NextKeyMarker><NextVersionIdMarker>2</NextVersionIdMarker>
			<DeleteMarker><Key>p/lock</Key><VersionId>2</VersionId></DeleteMarker>`,
		"2": `<IsTruncated>false</IsTruncated><Version><Key>p/lock</Key><VersionId>1</VersionId></Version>
			<Version><Key>p/unversioned</Key><VersionId>null</VersionId></Version>`,
	}
	deletes := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if r.Method == http.MethodDelete {
			deletes <- r.URL.Path + " " + query.Get("versionId")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		if prefix := query.Get("prefix"); prefix != "p/" {
			t.Errorf("listed prefix %q", prefix)
		}
		_, _ = fmt.Fprintf(w, "<ListVersionsResult>%s</ListVersionsResult>", pages[query.Get("version-id-marker")])
	}))
	defer server.Close()
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
	store := s3store.New(cfg, s3store.Buckets{Config: "config"})

	removed, err := store.Purge(t.Context(), store.ArtifactPrefix("p/"))
	if err != nil || removed != 3 {
		t.Fatalf("removed %d: %v", removed, err)
	}
	got := []string{<-deletes, <-deletes, <-deletes}
	if want := []string{"/config/p/lock 2", "/config/p/lock 1", "/config/p/unversioned null"}; !slices.Equal(got, want) {
		t.Errorf("deleted %q, want %q", got, want)
	}
}
