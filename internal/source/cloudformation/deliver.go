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
	"time"

	"github.com/sctf/sctf/internal/retry"
	"github.com/sctf/sctf/internal/run"
)

// ErrUndeliverable marks a delivery that no later try can make.
var ErrUndeliverable = errors.New("the answer cannot be delivered")

// Responder delivers answers to CloudFormation, and to no other address.
type Responder struct {
	endpoint string
	client   *http.Client
}

// NewResponder returns a Responder. endpoint is empty on AWS; otherwise it is the configured AWS
// endpoint, under which CloudFormation's bucket is then expected.
func NewResponder(endpoint string) *Responder {
	return &Responder{endpoint: strings.TrimSuffix(endpoint, "/"), client: &http.Client{
		Timeout:       10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

var dnsSuffixes = map[string]string{
	"aws": "amazonaws.com", "aws-us-gov": "amazonaws.com", "aws-cn": "amazonaws.com.cn", "aws-eusc": "amazonaws.eu",
	"aws-iso": "c2s.ic.gov", "aws-iso-b": "sc2s.sgov.gov", "aws-iso-e": "cloud.adc-e.uk", "aws-iso-f": "csp.hci.ic.gov",
}

// bases returns every form of the address of CloudFormation's response bucket for a stack.
func (r *Responder) bases(stack run.Stack) []string {
	bucket := "cloudformation-custom-resource-response-" + strings.ReplaceAll(stack.Region, "-", "")
	if r.endpoint != "" {
		return []string{r.endpoint + "/" + bucket}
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
func (r *Responder) Check(req run.Request) error {
	address, _, _ := strings.Cut(req.ReplyTo, "?")
	bases := r.bases(req.Stack)
	i := slices.IndexFunc(bases, func(base string) bool { return strings.HasPrefix(address, base+"/") })
	if i < 0 {
		return fmt.Errorf("the ResponseURL is at %.200q, not in CloudFormation's bucket for region %s", hostOf(address), req.Stack.Region)
	}
	key, err := url.PathUnescape(address[len(bases[i])+1:])
	if err != nil || key != req.Stack.ID+"|"+req.LogicalID+"|"+req.RequestID {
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
func (r *Responder) Send(ctx context.Context, req run.Request, result run.Result) error {
	if err := r.Check(req); err != nil {
		return fmt.Errorf("%w: %w", ErrUndeliverable, err)
	}
	put, err := http.NewRequestWithContext(ctx, http.MethodPut, req.ReplyTo, bytes.NewReader(Encode(req, result)))
	if err != nil {
		return fmt.Errorf("%w: the ResponseURL is malformed", ErrUndeliverable)
	}
	if put.URL.RawPath != "" {
		put.URL.Opaque = put.URL.RawPath // The signature covers the path exactly as it was given.
	}
	resp, err := r.client.Do(put)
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
		return fmt.Errorf("%w: status %d", ErrUndeliverable, code)
	}
}

// Deliver tries until the answer is delivered, cannot be, or ctx ends.
func (r *Responder) Deliver(ctx context.Context, req run.Request, result run.Result, pause time.Duration) error {
	final := func(err error) bool { return errors.Is(err, ErrUndeliverable) }
	return retry.Do(ctx, pause, final, func() error { return r.Send(ctx, req, result) })
}

// Outcome says how a delivery that ended with err has fared; it is empty while the answer is owed.
func Outcome(req run.Request, err error, now time.Time) run.Delivery {
	switch {
	case err == nil:
		return run.Delivered
	case errors.Is(err, ErrUndeliverable), now.After(req.Deadline):
		return run.Undeliverable
	}
	return ""
}
