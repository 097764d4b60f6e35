package loglink

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/local/s3"
	"github.com/sctf/sctf/internal/s3store"
)

func TestLinks(t *testing.T) {
	const account, role = "111111111111", "arn:aws:iam::111111111111:role/LogLink"
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	roles := &iampolicy.Directory{}
	roles.PutRole(iampolicy.Role{ARN: role, Policies: []iampolicy.Policy{iampolicy.MustParse(
		`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::output/logs/*"}]}`)}})
	g := gateway.New(roles)
	objects, err := s3.Open(filepath.Join(t.TempDir(), "s3"))
	check(err)
	defer objects.Close()
	check(objects.CreateBucket(s3.Bucket{Name: "output", Account: account}))
	objects.Register(g)
	server := httptest.NewServer(g)
	defer server.Close()
	as := func(p iampolicy.Principal) *s3store.Store {
		cfg := g.Config(server.URL, "us-east-1", p)
		cfg.RetryMaxAttempts = 1
		return s3store.New(cfg, s3store.Buckets{Output: "output"})
	}
	token, store := s3store.NewLogToken(), as(iampolicy.Session(role, "links"))
	check(as(iampolicy.Admin(account)).PutLog(t.Context(), token, strings.NewReader("the log")))
	ask := func(method, path string, age time.Duration) events.LambdaFunctionURLResponse {
		request := events.LambdaFunctionURLRequest{RawPath: path}
		request.RequestContext.HTTP.Method = method
		return serve(t.Context(), store, request, time.Now().Add(age))
	}

	followed, err := http.Get(ask("GET", "/"+token, 0).Headers["Location"])
	check(err)
	defer followed.Body.Close()
	if body, _ := io.ReadAll(followed.Body); string(body) != "the log" {
		t.Errorf("the redirect led to %q", body)
	}
	const hour = time.Hour
	for _, test := range []struct {
		method, path string
		age          time.Duration
		status       int
	}{
		{"GET", "/" + token, 167 * hour, 302},
		{"HEAD", "/" + token + ").", 0, 302},
		{"GET", "/" + token, 169 * hour, 410},
		{"PUT", "/" + token, 0, 405},
		{"GET", "/" + s3store.NewLogToken(), 0, 404},
		{"GET", "/" + token[1:], 0, 404},
		{"GET", "/../logs/" + token, 0, 404},
		{"GET", "/", 0, 404},
	} {
		got := ask(test.method, test.path, test.age)
		if got.StatusCode != test.status || (got.Headers["Location"] != "") != (test.status == 302) || got.Headers["Cache-Control"] != "no-store" {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
	g.Inject(gateway.Fault{Err: gateway.Internal})
	if got := ask("GET", "/"+token, 0); got.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("with S3 down: got %+v", got)
	}
}
