package trust

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const topic = "arn:aws:sns:us-east-1:111111111111:terraform-commands-topic"

var snsKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

// certificateServer serves the certificate of snsKey at any path, but for a few names that misbehave.
func certificateServer(t testing.TB) (url string, fetches *atomic.Int32) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &snsKey().PublicKey, snsKey())
	if err != nil {
		t.Fatal(err)
	}
	fetches = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		switch strings.TrimPrefix(r.URL.Path, "/SimpleNotificationService-") {
		case "moved.pem":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case "busy.pem":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "text.pem":
			fmt.Fprint(w, "hello")
		default:
			_ = pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: der})
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, fetches
}

// signedEvent writes out the event and the text to sign as SNS documents them, sharing no code with the verifier.
func signedEvent(t testing.TB, origin, topicARN, version, subject string) []byte {
	text, subjectJSON := "Message\n{\"a\":\"é\"}\nMessageId\nm1\n", "null"
	if subject != "" {
		text, subjectJSON = text+"Subject\n"+subject+"\n", `"`+subject+`"`
	}
	text += "Timestamp\n2026-01-02T03:04:05.120Z\nTopicArn\n" + topicARN + "\nType\nNotification\n"
	hash := map[string]crypto.Hash{"1": crypto.SHA1, "2": crypto.SHA256}[version]
	digest := hash.New()
	digest.Write([]byte(text))
	signature, err := rsa.SignPKCS1v15(rand.Reader, snsKey(), hash, digest.Sum(nil))
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Appendf(nil, `{"Records": [{"EventSource": "aws:sns", "Sns": {"Type": "Notification", "MessageId": "m1", "TopicArn": %q, "Subject": %s,
		"Message": "{\"a\":\"\u00e9\"}", "Timestamp": "2026-01-02T03:04:05.120Z", "SignatureVersion": %q, "Signature": %q,
		"SigningCertUrl": "%s/SimpleNotificationService-0a1b.pem", "MessageAttributes": {"AccountId": {"Type": "String", "Value": "222222222222"}}}}]}`,
		topicARN, subjectJSON, version, base64.StdEncoding.EncodeToString(signature), origin)
}

func only(t testing.TB, event []byte) Notification {
	all, err := Notifications(event)
	if err != nil || len(all) != 1 {
		t.Fatalf("got %v, %v", all, err)
	}
	return all[0]
}

func TestGenuineNotificationsVerifyWithOneFetch(t *testing.T) {
	origin, fetches := certificateServer(t)
	verifier := NewSNSVerifier(topic, origin+"/")
	for _, version := range []string{"1", "2"} {
		for _, subject := range []string{"", "AWS CloudFormation custom resource request"} {
			n := only(t, signedEvent(t, origin, topic, version, subject))
			if err := verifier.Verify(t.Context(), n); err != nil || n.Attribute("AccountId") != "222222222222" || n.Attribute("None") != "" {
				t.Errorf("version %s, subject %q: %v", version, subject, err)
			}
		}
	}
	if fetches.Load() != 1 {
		t.Errorf("fetched the certificate %d times", fetches.Load())
	}
}

func TestEitherHashVerifiesWhateverTheLabel(t *testing.T) {
	origin, _ := certificateServer(t)
	for _, version := range []string{"1", "2"} {
		for _, label := range []string{"1", "2", "3", ""} {
			n := only(t, signedEvent(t, origin, topic, version, ""))
			n.SignatureVersion = label
			if err := NewSNSVerifier(topic, origin).Verify(t.Context(), n); err != nil {
				t.Errorf("version %s labelled %q: %v", version, label, err)
			}
		}
	}
}

func TestChangedNotificationsAreRefused(t *testing.T) {
	origin, _ := certificateServer(t)
	other, otherFetches := certificateServer(t)
	certificate := func(address string) func(*Notification) {
		return func(n *Notification) { n.SigningCertURL = address }
	}
	const name = "/SimpleNotificationService-"
	for i, test := range []struct {
		change func(*Notification)
		want   string
	}{
		{func(n *Notification) { n.Message += " " }, "does not match"},
		{func(n *Notification) { n.MessageID = "m2" }, "does not match"},
		{func(n *Notification) { n.Subject = "" }, "does not match"},
		{func(n *Notification) { n.Timestamp = "2026-01-02T03:04:05.12Z" }, "does not match"},
		{func(n *Notification) { n.Signature = "" }, "missing"},
		{func(n *Notification) { n.Type = "SubscriptionConfirmation" }, "not Notification"},
		{func(n *Notification) { *n = only(t, signedEvent(t, origin, topic+"2", "2", "")) }, "not this hub's"},
		{certificate(other + name + "0a1b.pem"), "is not one of"},
		{certificate(origin + "@" + strings.TrimPrefix(other, "http://") + name + "0a1b.pem"), "is not one of"},
		{certificate(origin + "/bucket" + name + "0a1b.pem"), "is not one of"},
		{certificate(origin + name + "0a1b.pem?Action=x.pem"), "is not one of"},
		{certificate(origin + name + "moved.pem"), "answered 302"},
		{certificate(origin + name + "text.pem"), "not PEM"},
		{certificate(origin + name + "busy.pem"), "answered 503"},
	} {
		n := only(t, signedEvent(t, origin, topic, "2", "subject"))
		test.change(&n)
		err := NewSNSVerifier(topic, origin).Verify(t.Context(), n)
		if err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, ErrTransient) != (test.want == "answered 503") {
			t.Errorf("change %d: got %v, want %q", i, err, test.want)
		}
	}
	if otherFetches.Load() != 0 {
		t.Error("a foreign host was called")
	}
}

func TestCertificateHostOfEachPartition(t *testing.T) {
	for topicARN, want := range map[string]string{
		topic:                                  "https://sns.us-east-1.amazonaws.com",
		"arn:aws-cn:sns:cn-north-1:1:t":        "https://sns.cn-north-1.amazonaws.com.cn",
		"arn:aws-us-gov:sns:us-gov-west-1:1:t": "https://sns.us-gov-west-1.amazonaws.com",
		"arn:aws-eusc:sns:eusc-de-east-1:1:t":  "https://sns.eusc-de-east-1.amazonaws.eu",
		"arn:aws-iso:sns:us-iso-east-1:1:t":    "https://sns.us-iso-east-1.c2s.ic.gov",
	} {
		if got, err := NewSNSVerifier(topicARN, "").origin(t.Context()); got != want {
			t.Errorf("%s: got %s, %v", topicARN, got, err)
		}
	}
}

// FuzzNotifications checks that whatever verifies carries the text that was signed.
func FuzzNotifications(f *testing.F) {
	origin, _ := certificateServer(f)
	genuine := signedEvent(f, origin, topic, "2", "subject")
	f.Add(genuine)
	f.Add([]byte(`{"Records": [{"EventSource": "aws:sns", "Sns": null}]}`))
	verifier, want := NewSNSVerifier(topic, origin), only(f, genuine)
	f.Fuzz(func(t *testing.T, event []byte) {
		all, err := Notifications(event)
		if (err == nil) == (len(all) == 0) {
			t.Fatalf("got %d notifications and %v", len(all), err)
		}
		for _, n := range all {
			// Each fuzzing process has its own server, and only that one is ever called.
			n.SigningCertURL = want.SigningCertURL
			if verifier.Verify(t.Context(), n) == nil && (n.Message != want.Message || n.Timestamp != want.Timestamp) {
				t.Errorf("verified %+v", n)
			}
		}
	})
}
