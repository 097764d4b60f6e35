package sns_test

// The values in this file are those that LocalStack recorded from AWS between 2023-08 and 2025-11.

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/sctf/sctf/internal/iampolicy"
	gt "github.com/sctf/sctf/internal/local/gateway/gatewaytest"
	"github.com/sctf/sctf/internal/local/sns"
)

const topicARN = "arn:aws:sns:us-east-1:" + gt.Hub + ":topic"

// delivery returns the event that a topic of that signature version sends to Lambda.
func delivery(t *testing.T, version string) (event []byte) {
	g := gt.Start(t)
	topic := sns.Register(g.Gateway, sns.Config{ARN: topicARN, SignatureVersion: version, Endpoint: g.URL, Subscribers: []func([]byte){func(e []byte) { event = e }}})
	_, err := topic.Publish(sns.Message{Body: "Hello world."})
	gt.Want(t, "", err)
	return event
}

func certificateAt(t *testing.T, url string) *x509.Certificate {
	response, err := http.Get(url)
	gt.Want(t, "", err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	gt.Want(t, "", err)
	block, _ := pem.Decode(text)
	certificate, err := x509.ParseCertificate(block.Bytes)
	gt.Want(t, "", err)
	return certificate
}

func TestRecordedLabelIsOneWhateverTheHash(t *testing.T) {
	for version, algorithm := range map[string]x509.SignatureAlgorithm{"1": x509.SHA1WithRSA, "2": x509.SHA256WithRSA} {
		var event struct {
			Records []struct{ Sns sns.Notification }
		}
		gt.Want(t, "", json.Unmarshal(delivery(t, version), &event))
		n := event.Records[0].Sns
		signature, err := base64.StdEncoding.DecodeString(n.Signature)
		gt.Want(t, "", err)
		signed := fmt.Appendf(nil, "Message\n%s\nMessageId\n%s\nTimestamp\n%s\nTopicArn\n%s\nType\nNotification\n", n.Message, n.MessageID, n.Timestamp, topicARN)
		if err := certificateAt(t, n.SigningCertURL).CheckSignature(algorithm, signed, signature); err != nil || n.SignatureVersion != "1" {
			t.Errorf("a topic of version %s: labelled %q, checked as %s: %v", version, n.SignatureVersion, algorithm, err)
		}
	}
}

func TestRecordedEventShape(t *testing.T) {
	var event struct {
		Records []struct {
			EventSource, EventVersion, EventSubscriptionArn string
			Sns                                             map[string]any
		}
	}
	gt.Want(t, "", json.Unmarshal(delivery(t, "1"), &event))
	r := event.Records[0]
	const fields = "Message MessageAttributes MessageId Signature SignatureVersion SigningCertUrl Subject Timestamp TopicArn Type UnsubscribeUrl"
	if got := strings.Join(slices.Sorted(maps.Keys(r.Sns)), " "); got != fields {
		t.Errorf("the fields are %s", got)
	}
	if r.EventSource != "aws:sns" || r.EventVersion != "1.0" || r.Sns["Subject"] != nil || fmt.Sprint(r.Sns["MessageAttributes"]) != "map[]" {
		t.Errorf("the record is %+v", r)
	}
	if url := fmt.Sprint(r.Sns["UnsubscribeUrl"]); !strings.HasSuffix(url, "/?Action=Unsubscribe&SubscriptionArn="+r.EventSubscriptionArn) {
		t.Errorf("the UnsubscribeUrl is %s", url)
	}
}

func TestRecordedAnswersToPublish(t *testing.T) {
	g := gt.Start(t)
	sns.Register(g.Gateway, sns.Config{ARN: topicARN, Endpoint: g.URL})
	client := sdk.NewFromConfig(g.As(iampolicy.Admin(gt.Hub)))
	with := func(name, value string) map[string]types.MessageAttributeValue {
		return map[string]types.MessageAttributeValue{name: {DataType: new("String"), StringValue: &value}}
	}
	const room = 262144 - len("attr1"+"String"+"1")
	for name, c := range map[string]struct {
		code   string
		change func(*sdk.PublishInput)
	}{
		"not an ARN":    {"InvalidParameter", func(in *sdk.PublishInput) { in.TopicArn = new("randomstring") }},
		"no such topic": {"NotFound", func(in *sdk.PublishInput) { in.TopicArn = new(topicARN + "-fake") }},
		"empty subject": {"InvalidParameter", func(in *sdk.PublishInput) { in.Subject = new("") }},
		"empty message": {"InvalidParameter", func(in *sdk.PublishInput) { in.Message = new("") }},
		"full":          {"", func(in *sdk.PublishInput) { in.Message = new(strings.Repeat("a", room)) }},
		"one byte over": {"InvalidParameter", func(in *sdk.PublishInput) { in.Message = new(strings.Repeat("a", room+1)) }},
		"empty value":   {"ParameterValueInvalid", func(in *sdk.PublishInput) { in.MessageAttributes = with("attr1", "") }},
		"long name":     {"ParameterValueInvalid", func(in *sdk.PublishInput) { in.MessageAttributes = with(strings.Repeat("a", 257), "1") }},
		"odd character": {"ParameterValueInvalid", func(in *sdk.PublishInput) { in.MessageAttributes = with("a^b", "1") }},
		"leading dot":   {"ParameterValueInvalid", func(in *sdk.PublishInput) { in.MessageAttributes = with(".a", "1") }},
		"trailing dot":  {"ParameterValueInvalid", func(in *sdk.PublishInput) { in.MessageAttributes = with("a.", "1") }},
		"two dots":      {"ParameterValueInvalid", func(in *sdk.PublishInput) { in.MessageAttributes = with("a..b", "1") }},
	} {
		t.Run(name, func(t *testing.T) {
			in := &sdk.PublishInput{TopicArn: new(topicARN), Message: new("x"), MessageAttributes: with("attr1", "1")}
			c.change(in)
			_, err := client.Publish(t.Context(), in)
			gt.Want(t, c.code, err)
		})
	}
}
