package cloudformation

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sctf/sctf/internal/finalize"
	"github.com/sctf/sctf/internal/run"
)

const bucket = "cloudformation-custom-resource-response-euwest1"

func TestCheck(t *testing.T) {
	req := parse(t, required)
	for replyTo, ok := range map[string]bool{
		"https://" + bucket + ".s3.amazonaws.com" + ownPath + "?X-Amz-Signature=s": true,
		"https://" + bucket + ".s3-eu-west-1.amazonaws.com" + ownPath:              true,
		"https://" + bucket + ".s3.eu-west-1.amazonaws.com" + ownPath:              true,
		"http://" + bucket + ".s3.amazonaws.com" + ownPath:                         false,
		"https://" + bucket + ".s3.amazonaws.com.cn" + ownPath:                     false,
		"https://" + bucket + ".s3.amazonaws.com@example.invalid" + ownPath:        false,
		"https://" + bucket + "x.s3.amazonaws.com" + ownPath:                       false,
		"https://" + bucket + ".s3.amazonaws.com" + ownPath + "2":                  false,
		"http://127.0.0.1:1/" + bucket + ownPath:                                   false,
	} {
		req.ReplyTo = replyTo
		if err := New(aws.Config{}).Check(req); (err == nil) != ok {
			t.Errorf("%s: %v", replyTo, err)
		}
	}
}

func TestDeliver(t *testing.T) {
	for name, tc := range map[string]struct {
		statuses []int
		final    bool
	}{
		"server errors are retried": {statuses: []int{500, 503, 429, 200}},
		"a refusal is final":        {statuses: []int{403}, final: true},
		"a redirect is not taken":   {statuses: []int{307}, final: true},
	} {
		t.Run(name, func(t *testing.T) {
			target, calls := "/"+bucket+ownPath+"?X-Amz-Signature=marker", 0
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodPut || r.RequestURI != target || r.Header.Get("Content-Type") != "" {
					t.Errorf("%s %s with type %q", r.Method, r.RequestURI, r.Header.Get("Content-Type"))
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(tc.statuses[min(calls, len(tc.statuses)-1)])
				calls++
			}))
			defer server.Close()
			req := parse(t, required)
			req.ReplyTo = server.URL + target
			source := New(aws.Config{BaseEndpoint: &server.URL})
			_, err := finalize.Sources{Name: source}.Send(t.Context(), req, run.Result{Outcome: run.Success}, time.Millisecond)
			if errors.Is(err, run.ErrUndeliverable) != tc.final || (err != nil) != tc.final || calls != len(tc.statuses) {
				t.Errorf("%d calls, %v", calls, err)
			}
			server.Close()
			if err := source.Send(t.Context(), req, run.Result{}); err == nil || errors.Is(err, run.ErrUndeliverable) || strings.Contains(err.Error(), "marker") {
				t.Errorf("with the server gone: %v", err)
			}
		})
	}
}
