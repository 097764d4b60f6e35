package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/local/sns"
	"github.com/sctf/sctf/internal/trust"
)

const neighbourAccount = "333333333333"

// frontDoor hands notifications to the hub one at a time and waits for it to finish with each, so
// a test can say that something did not happen.
type frontDoor struct {
	*harness.World
	published chan sns.Notification
}

// newFrontDoor starts a hub with two spokes, no host and the template's own rule on proof.
func newFrontDoor(t *testing.T, edits ...func(*local.Options)) frontDoor {
	strict := func(o *local.Options) {
		o.Accounts, o.Hosts, o.Schedule = []string{local.SpokeAccount, neighbourAccount}, -1, -1
		o.HubParameters["AllowUnprovenSenders"] = "false"
	}
	d := frontDoor{harness.Start(t, append([]func(*local.Options){strict}, edits...)...), make(chan sns.Notification, 1)}
	d.Topic.Intercept(func(n sns.Notification, _ func(sns.Notification)) { d.published <- n })
	return d
}

func (d frontDoor) in(t *testing.T) frontDoor {
	d.World = &harness.World{AWS: d.AWS, T: t, Dir: d.Dir}
	return d
}

func (d frontDoor) create(props harness.Props) (*harness.Stack, cfn.Request) {
	s := d.NewStack()
	s.Artifact = "s3://" + local.ConfigBucket + "/main.tf"
	return s, s.Request("Create", props, nil)
}

func (d frontDoor) proof(account, topic string, request cfn.Request) string {
	proof, err := trust.Prove(d.T.Context(), d.Config(account), topic, string(request.JSON()))
	harness.Check(d.T, err)
	return proof
}

// signed returns the notification that SNS makes of a request with attributes, given as name, value.
func (d frontDoor) signed(request cfn.Request, attributes ...string) sns.Notification {
	message := sns.Message{Body: string(request.JSON()), Attributes: map[string]string{}}
	for i := 0; i < len(attributes); i += 2 {
		message.Attributes[attributes[i]] = attributes[i+1]
	}
	_, err := d.Topic.Publish(message)
	harness.Check(d.T, err)
	return <-d.published
}

// from returns the notification that an account's launcher would cause.
func (d frontDoor) from(account string, request cfn.Request) sns.Notification {
	return d.signed(request, "AccountId", account, "SenderProof", d.proof(account, d.Topic.ARN, request))
}

func (d frontDoor) hand(n sns.Notification) {
	d.T.Helper()
	event, err := json.Marshal(harness.Props{"Records": []harness.Props{{"EventSource": "aws:sns", "Sns": n}}})
	harness.Check(d.T, err)
	_, err = d.Handler.Invoke(d.T.Context(), event)
	harness.Check(d.T, err)
}

// admits checks that the hub records a run for the request.
func (d frontDoor) admits(request cfn.Request, n sns.Notification) {
	d.T.Helper()
	if d.hand(n); d.Run(harness.RunID(request)) == nil {
		d.T.Fatalf("a genuine request was not admitted; its answers: %v", d.Answers(request))
	}
}

// turnsAway checks that the hub writes nothing for the request but a note of a drop, and returns its answers.
func (d frontDoor) turnsAway(request cfn.Request, n sns.Notification) []harness.Answer {
	d.T.Helper()
	writes := func() int {
		const handler = "*/TerraformLambdaRole/*"
		return len(d.Gateway.Calls(gateway.Match{Principal: handler, Action: "s3:PutObject"})) +
			len(d.Gateway.Calls(gateway.Match{Principal: handler, Action: "s3:DeleteObject"})) -
			len(d.Gateway.Calls(gateway.Match{Principal: handler, Action: "s3:PutObject", Resource: "*/dropped/*"}))
	}
	before, known := writes(), d.Run(harness.RunID(request)) != nil
	if d.hand(n); writes() != before || !known && d.Run(harness.RunID(request)) != nil {
		d.T.Fatal("the hub wrote to its buckets for a request that it must refuse")
	}
	return d.Answers(request)
}

func (d frontDoor) drops(request cfn.Request, n sns.Notification) {
	d.T.Helper()
	if answers := d.turnsAway(request, n); len(answers) != 0 {
		d.T.Fatalf("the hub answered %s", answers[0].Body)
	}
}

func (d frontDoor) answers(request cfn.Request, n sns.Notification) harness.Answer {
	d.T.Helper()
	answers := d.turnsAway(request, n)
	if len(answers) != 1 {
		d.T.Fatalf("the hub sent %d answers, want 1", len(answers))
	}
	return answers[0]
}

// bystander is an address that the hub must never call.
func bystander(t *testing.T, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the hub called %s %s", r.Method, r.URL.Path)
		next.ServeHTTP(w, r)
	})
}

// lookalike serves all that the local AWS does, at another address.
func (d frontDoor) lookalike(t *testing.T) string {
	genuine, err := url.Parse(d.URL)
	harness.Check(t, err)
	server := httptest.NewServer(bystander(t, httputil.NewSingleHostReverseProxy(genuine)))
	t.Cleanup(server.Close)
	return server.URL
}

// inRegion moves a request's stack, and returns the path of that region's response bucket.
func (d frontDoor) inRegion(request *cfn.Request, region string) string {
	bucket := "/" + cfn.ResponseBucket(region) + "/"
	request.StackID = strings.Replace(request.StackID, local.Region, region, 1)
	request.ResponseURL = d.URL + bucket + url.PathEscape(request.StackID+"|"+request.LogicalResourceID+"|"+request.RequestID)
	return bucket
}

func TestOnlyWhatOurTopicSignedIsHeard(t *testing.T) {
	t.Parallel()
	d := newFrontDoor(t)
	for _, version := range []string{"1", "2"} {
		d.Topic.SignatureVersion = version
		for name, edit := range map[string]func(*testing.T, *sns.Notification){
			"changed time": func(_ *testing.T, n *sns.Notification) { n.Timestamp = n.Timestamp[:19] + "Z" },
			"no signature": func(_ *testing.T, n *sns.Notification) { n.Signature = "" },
			"changed message": func(_ *testing.T, n *sns.Notification) {
				n.Message = strings.Replace(n.Message, "main.tf", "other.tf", 1)
			},
			"certificate from elsewhere": func(t *testing.T, n *sns.Notification) {
				n.SigningCertURL = strings.Replace(n.SigningCertURL, d.URL, d.lookalike(t), 1)
			},
		} {
			t.Run(fmt.Sprintf("version %s, %s", version, name), func(t *testing.T) {
				d := d.in(t)
				_, request := d.create(nil)
				genuine := d.from(local.SpokeAccount, request)
				edited := genuine
				edit(t, &edited)
				d.drops(request, edited)
				d.admits(request, genuine)
			})
		}
	}
	if fetches := d.Gateway.Calls(gateway.Match{Resource: "/SimpleNotificationService-*"}); len(fetches) != 1 {
		t.Errorf("the certificate was fetched %d times, want once", len(fetches))
	}

	_, request := d.create(nil)
	proof := d.proof(local.SpokeAccount, d.Topic.ARN, request)
	d.Topic.ARN += "-of-another-hub"
	d.drops(request, d.signed(request, "SenderProof", proof))
}

func TestAnswersGoOnlyToCloudFormation(t *testing.T) {
	t.Parallel()
	d := newFrontDoor(t)
	accepting := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	for name, edit := range map[string]func(*testing.T, *cfn.Request){
		"another host": func(t *testing.T, r *cfn.Request) {
			r.ResponseURL = strings.Replace(r.ResponseURL, d.URL, d.lookalike(t), 1)
		},
		"another bucket": func(t *testing.T, r *cfn.Request) {
			r.ResponseURL = strings.Replace(r.ResponseURL, "-useast1/", "-useast1-mine/", 1)
			d.Gateway.Mount("/"+cfn.ResponseBucket(local.Region)+"-mine/", bystander(t, accepting))
		},
		"the bucket of a made-up region": func(t *testing.T, r *cfn.Request) {
			d.Gateway.Mount(d.inRegion(r, "us-mine-1"), bystander(t, accepting))
		},
		"another request":  func(_ *testing.T, r *cfn.Request) { r.RequestID = "another" },
		"another resource": func(_ *testing.T, r *cfn.Request) { r.LogicalResourceID = "Another" },
	} {
		t.Run(name, func(t *testing.T) {
			d := d.in(t)
			_, genuine := d.create(nil)
			request := genuine
			edit(t, &request)
			// Refusing a request answers it too, so both ways in must check.
			d.drops(request, d.signed(request))
			d.drops(request, d.from(local.SpokeAccount, request))
			if answers := d.Answers(genuine); len(answers) != 0 {
				t.Errorf("the genuine request was answered: %s", answers[0].Body)
			}
		})
	}

	t.Run("redirect", func(t *testing.T) {
		d := d.in(t)
		_, request := d.create(nil)
		var puts atomic.Int32
		elsewhere := d.lookalike(t)
		d.Gateway.Mount(d.inRegion(&request, "us-west-2"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			puts.Add(1)
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		}))
		if d.turnsAway(request, d.signed(request)); puts.Load() != 1 {
			t.Errorf("the answer was sent %d times, want once", puts.Load())
		}
	})
}
