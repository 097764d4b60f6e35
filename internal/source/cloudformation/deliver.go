package cloudformation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sctf/sctf/internal/run"
)

var dnsSuffixes = map[string]string{
	"aws": "amazonaws.com", "aws-us-gov": "amazonaws.com", "aws-cn": "amazonaws.com.cn", "aws-eusc": "amazonaws.eu",
	"aws-iso": "c2s.ic.gov", "aws-iso-b": "sc2s.sgov.gov", "aws-iso-e": "cloud.adc-e.uk", "aws-iso-f": "csp.hci.ic.gov",
}

// bases returns every form of the address of CloudFormation's response bucket for a stack.
func (s *Source) bases(stack run.Target) []string {
	bucket := "cloudformation-custom-resource-response-" + strings.ReplaceAll(stack.Region, "-", "")
	if s.endpoint != "" {
		return []string{s.endpoint + "/" + bucket}
	}
	suffix, known := dnsSuffixes[stack.Partition]
	if !known {
		return nil
	}
	var bases []string
	for _, s3 := range []string{"s3", "s3-" + stack.Region, "s3." + stack.Region, "s3.dualstack." + stack.Region} {
		bases = append(bases, "https://"+bucket+"."+s3+"."+suffix)
	}
	return bases
}

// Check fails unless the request's ResponseURL is in CloudFormation's own bucket and names this request.
func (s *Source) Check(req run.Request) error {
	address, _, _ := strings.Cut(req.ReplyTo, "?")
	bases := s.bases(req.Target)
	i := slices.IndexFunc(bases, func(base string) bool { return strings.HasPrefix(address, base+"/") })
	if i < 0 {
		return fmt.Errorf("the ResponseURL is at %.200q, not in CloudFormation's bucket for region %s", hostOf(address), req.Target.Region)
	}
	key, err := url.PathUnescape(address[len(bases[i])+1:])
	if err != nil || key != req.Target.Owner+"|"+req.Target.Part+"|"+req.RequestID {
		return errors.New("the ResponseURL names another request")
	}
	return nil
}

// hostOf returns the part of a ResponseURL that may be shown.
func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host
}

// Send makes one try. Only a 2xx is a delivery.
func (s *Source) Send(ctx context.Context, req run.Request, result run.Result) error {
	if err := s.Check(req); err != nil {
		return fmt.Errorf("%w: %w", run.ErrUndeliverable, err)
	}
	put, err := http.NewRequestWithContext(ctx, http.MethodPut, req.ReplyTo, bytes.NewReader(Encode(req, result)))
	if err != nil {
		return fmt.Errorf("%w: the ResponseURL is malformed", run.ErrUndeliverable)
	}
	if put.URL.RawPath != "" {
		put.URL.Opaque = put.URL.RawPath // The signature covers the path exactly as it was given.
	}
	resp, err := s.client.Do(put)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // url.Error quotes the URL, and whoever has that can answer.
	}
	if err != nil {
		return fmt.Errorf("send the answer: %w", err)
	}
	defer resp.Body.Close()
	// S3's error text can quote the signature too, so it is only looked at.
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
	switch code := resp.StatusCode; {
	case code/100 == 2:
		return nil
	case code >= 500, code == http.StatusRequestTimeout, code == http.StatusConflict, code == http.StatusTooManyRequests,
		bytes.Contains(text, []byte("<Code>RequestTimeout</Code>")):
		return fmt.Errorf("send the answer: status %d", code)
	default:
		return fmt.Errorf("%w: status %d", run.ErrUndeliverable, code)
	}
}
