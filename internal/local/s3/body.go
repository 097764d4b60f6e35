package s3

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"github.com/sctf/sctf/internal/local/gateway"
)

// decodeBody takes off aws-chunked framing and checks the checksum that came with the content.
func (r *request) decodeBody() error {
	if strings.HasPrefix(r.header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
		if err := r.unchunk(); err != nil {
			return err
		}
	}
	if r.Request.Method != http.MethodPut {
		return nil
	}
	for name, h := range map[string]hash.Hash{"CRC32": crc32.NewIEEE(), "SHA256": sha256.New()} {
		claimed := r.header.Get(checksumPrefix + name)
		if claimed == "" {
			continue
		}
		h.Write(r.Body)
		if claimed != base64.StdEncoding.EncodeToString(h.Sum(nil)) {
			return gateway.Errorf(http.StatusBadRequest, "BadDigest", "The %s you specified did not match the calculated checksum.", name)
		}
	}
	return nil
}

// unchunk relies on aws-chunked being HTTP's own chunked framing, trailers included.
func (r *request) unchunk() error {
	framed := bufio.NewReader(bytes.NewReader(r.Body))
	content, err := io.ReadAll(httputil.NewChunkedReader(framed))
	if err != nil || strconv.Itoa(len(content)) != r.header.Get("X-Amz-Decoded-Content-Length") {
		return gateway.Errorf(http.StatusBadRequest, "IncompleteBody", "The request body terminated unexpectedly")
	}
	trailer, _ := textproto.NewReader(framed).ReadMIMEHeader() // there may be none
	maps.Copy(r.header, http.Header(trailer))
	r.Body = content

	r.header.Del("X-Amz-Content-Sha256")
	encodings := strings.FieldsFunc(strings.Join(r.header.Values("Content-Encoding"), ","), func(c rune) bool { return c == ',' || c == ' ' })
	r.header.Del("Content-Encoding")
	if encodings = slices.DeleteFunc(encodings, func(e string) bool { return e == "aws-chunked" }); len(encodings) > 0 {
		r.header.Set("Content-Encoding", strings.Join(encodings, ","))
	}
	return nil
}
