package engine

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"strings"
)

// sumsRecorder keeps the checksums exactly as hc-install read them to check their signature.
type sumsRecorder struct {
	next http.RoundTripper
	sums bytes.Buffer
}

func (r *sumsRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusOK && strings.HasSuffix(requestedPath(req), "_SHA256SUMS") {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, &r.sums), resp.Body}
	}
	return resp, err
}

// digestOf returns a file's SHA-256 in hex, as the recorded checksums give it.
func (r *sumsRecorder) digestOf(name string) (string, error) {
	for line := range strings.Lines(r.sums.String()) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == name {
			return strings.ToLower(fields[0]), nil
		}
	}
	return "", fmt.Errorf("%w: the signed checksums have none for %s; check the engine mirror", ErrChecksum, name)
}

// archiveChecker fails the download of an archive with another digest, so that it is never unpacked.
type archiveChecker struct {
	next http.RoundTripper
	want string
	// got is empty until an archive has been read to its end.
	got string
}

func (c *archiveChecker) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusOK && !strings.HasSuffix(requestedPath(req), "/index.json") {
		resp.Body = checkedBody{resp.Body, sha256.New(), c}
	}
	return resp, err
}

// result is nil only if a whole archive with the right digest was read.
func (c *archiveChecker) result() error {
	switch c.got {
	case c.want:
		return nil
	case "":
		return errors.New("the release's archive was not saved whole: check the host's disk and the engine mirror")
	}
	return fmt.Errorf("%w: expected %s, got %s; check the engine mirror", ErrChecksum, c.want, c.got)
}

type checkedBody struct {
	io.ReadCloser
	hash    hash.Hash
	checker *archiveChecker
}

func (b checkedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.hash.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	b.checker.got = fmt.Sprintf("%x", b.hash.Sum(nil))
	if mismatch := b.checker.result(); mismatch != nil {
		return n, mismatch
	}
	return n, io.EOF
}
