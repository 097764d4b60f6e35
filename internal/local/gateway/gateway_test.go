package gateway_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroups"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local/gateway"
	gt "github.com/sctf/sctf/internal/local/gateway/gatewaytest"
)

// fixture serves one operation that counts the times it took effect.
type fixture struct {
	gt.Server
	effects atomic.Int64
}

func start(t *testing.T) *fixture {
	f := &fixture{Server: gt.Start(t)}
	f.Register("kms", gateway.JSON, map[string]gateway.Handler{
		"EnableKey": func(c *gateway.Call) (any, error) {
			if err := c.Authorize(iampolicy.Access{Action: "kms:EnableKey", Resource: c.ARN("key/k")}); err != nil {
				return nil, err
			}
			f.effects.Add(1)
			return nil, nil
		},
		"ListKeys": func(*gateway.Call) (any, error) { return nil, nil },
	})
	return f
}

func enable(ctx context.Context, cfg aws.Config) error {
	_, err := kms.NewFromConfig(cfg).EnableKey(ctx, &kms.EnableKeyInput{KeyId: new("k")})
	return err
}

func TestCallersAreAuthenticatedAuthorisedAndRecorded(t *testing.T) {
	f := start(t)
	with := func(lifetime time.Duration, change func(*aws.Credentials)) error {
		cfg, keys := f.As(iampolicy.Admin(gt.Hub)), f.Issue(iampolicy.Admin(gt.Hub), lifetime)
		change(&keys)
		cfg.Credentials = credentials.StaticCredentialsProvider{Value: keys}
		return enable(t.Context(), cfg)
	}
	gt.Want(t, "", with(0, func(*aws.Credentials) {}))
	gt.Want(t, "InvalidSignatureException", with(0, func(k *aws.Credentials) { k.SecretAccessKey = "wrong" }))
	gt.Want(t, "UnrecognizedClientException", with(0, func(k *aws.Credentials) { k.SessionToken = "" }))
	gt.Want(t, "ExpiredTokenException", with(-time.Second, func(*aws.Credentials) {}))
	gt.Want(t, "AccessDeniedException", enable(t.Context(), f.AsRole("Reader", `{"Effect":"Allow","Action":"kms:Get*","Resource":"*"}`)))
	if n := f.effects.Load(); n != 1 {
		t.Errorf("%d calls took effect, want 1", n)
	}
	calls := f.Calls(gateway.Match{Principal: "*/Reader/*", Action: "kms:EnableKey", Resource: "*:key/k"})
	if len(calls) != 1 || calls[0].Code != "AccessDeniedException" {
		t.Errorf("recorded %+v", calls)
	}
	_, err := kms.NewFromConfig(f.As(iampolicy.Admin(gt.Hub))).ListKeys(t.Context(), nil)
	gt.Want(t, "InternalFailure", err)
}

func TestWhatIsNotEmulatedIsRefusedOnce(t *testing.T) {
	f := start(t)
	cfg := f.Config(f.URL, "us-east-1", iampolicy.Admin(gt.Hub))
	_, json := kms.NewFromConfig(cfg).ListAliases(t.Context(), nil)
	_, query := sts.NewFromConfig(cfg).GetSessionToken(t.Context(), nil)
	_, rest := resourcegroups.NewFromConfig(cfg).ListGroups(t.Context(), nil)
	_, s3 := awsconf.S3(cfg).ListBuckets(t.Context(), nil)
	_, cbor := resourcegroupstaggingapi.NewFromConfig(cfg).GetTagKeys(t.Context(), nil)
	for _, err := range []error{json, query, rest, s3, cbor} {
		gt.Want(t, "NotEmulated", err)
		if !strings.Contains(err.Error(), "--aws-endpoint") {
			t.Errorf("%v does not name the flag", err)
		}
	}
	if calls := f.Calls(gateway.Match{}); len(calls) != 5 {
		t.Errorf("the SDK retried: %+v", calls)
	}
}

func TestProxyRequestsAreRefused(t *testing.T) {
	f, target := start(t), gt.Start(t)
	proxy, _ := url.Parse(f.URL)
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}
	for _, address := range []string{target.URL, strings.Replace(target.URL, "http", "https", 1)} {
		var answer []byte
		if response, err := client.Get(address); err != nil {
			answer = []byte(err.Error())
		} else {
			answer, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if !strings.Contains(string(answer), "--aws-endpoint") {
			t.Errorf("%s: got %s", address, answer)
		}
	}
	if calls := target.Calls(gateway.Match{}); len(calls) != 0 {
		t.Errorf("forwarded %+v", calls)
	}
}

func TestFaults(t *testing.T) {
	f := start(t)
	cfg := f.As(iampolicy.Admin(gt.Hub))
	step := func(code string, effects int64) {
		t.Helper()
		gt.Want(t, code, enable(t.Context(), cfg))
		if n := f.effects.Swap(0); n != effects {
			t.Fatalf("%d effects, want %d", n, effects)
		}
	}
	f.Inject(gateway.Fault{Match: gateway.Match{Action: "s3:*"}, Err: gateway.Denied})
	f.Inject(gateway.Fault{When: func(c *gateway.Call) bool { return len(c.Body) == 0 }, Err: gateway.Denied})
	f.Inject(gateway.Fault{Match: gateway.Match{Action: "kms:*"}, Times: 2, Err: gateway.Throttled})
	step("ThrottlingException", 0)
	step("ThrottlingException", 0)
	step("", 1)

	lost := f.Inject(gateway.Fault{After: true, Delay: time.Millisecond, Err: gateway.Unavailable})
	step("ServiceUnavailable", 1)
	lost.Clear()

	f.Inject(gateway.Fault{Times: 1, Drop: true})
	if err := enable(t.Context(), cfg); err == nil || awsconf.Code(err) != "" {
		t.Fatalf("a dropped call got %v", err)
	}

	held := f.Inject(gateway.Fault{Times: 1, Hold: true})
	done := make(chan error)
	go func() { done <- enable(t.Context(), cfg) }()
	<-held.Reached()
	step("", 1)
	held.Clear()
	gt.Want(t, "", <-done)
	if n := f.effects.Load(); n != 1 {
		t.Errorf("the released call had %d effects", n)
	}
}

func TestMountedPathsNeedNoSignatureAndMeetFaults(t *testing.T) {
	f := start(t)
	received := make(chan string, 3)
	f.Mount("/answers/", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- string(body)
	}))
	f.Inject(gateway.Fault{Match: gateway.Match{Action: "POST", Resource: "/answers/*"}, Times: 1, Err: gateway.Internal})
	f.Inject(gateway.Fault{Times: 1, After: true, Err: gateway.Unavailable})
	for _, c := range []struct {
		path   string
		status int
	}{{"/answers/1", 500}, {"/answers/2", 503}, {"/answers/3", 200}, {"/other", 403}} {
		response, err := http.Post(f.URL+c.path, "", strings.NewReader(c.path))
		gt.Want(t, "", err)
		response.Body.Close()
		if response.StatusCode != c.status {
			t.Errorf("%s: status %d, want %d", c.path, response.StatusCode, c.status)
		}
	}
	if got := <-received + <-received; got != "/answers/2/answers/3" {
		t.Errorf("the handler received %s", got)
	}
}
