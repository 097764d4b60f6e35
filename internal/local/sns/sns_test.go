package sns_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/local/sns"
	"github.com/sctf/sctf/internal/trust"
)

func TestPublish(t *testing.T) {
	const arn = "arn:aws:sns:us-east-1:111111111111:topic"
	for version, subject := range map[string]*string{"1": nil, "2": aws.String("a subject")} {
		g := gateway.New(&iampolicy.Directory{})
		server := httptest.NewServer(g)
		defer server.Close()
		events := make(chan []byte, 10)
		sns.Register(g, sns.Config{ARN: arn, SignatureVersion: version, Endpoint: server.URL, Subscribers: []func([]byte){func(e []byte) { events <- e }}})
		publish := func(account, region, message string) error {
			_, err := sdk.NewFromConfig(g.Config(server.URL, region, iampolicy.Admin(account))).Publish(t.Context(), &sdk.PublishInput{
				TopicArn: aws.String(arn), Message: &message, Subject: subject,
				MessageAttributes: map[string]types.MessageAttributeValue{"Key": {DataType: aws.String("String"), StringValue: aws.String("value")}},
			})
			return err
		}

		if err := publish("111111111111", "us-east-1", "é <&>\n"); err != nil {
			t.Fatal(err)
		}
		got, err := trust.Notifications(<-events)
		if err != nil {
			t.Fatal(err)
		}
		n := got[0]
		if n.Message != "é <&>\n" || n.Attribute("Key") != "value" || n.SignatureVersion != "1" {
			t.Errorf("delivered %+v", n)
		}
		if err := trust.NewSNSVerifier(arn, server.URL).Verify(t.Context(), n); err != nil {
			t.Errorf("version %s: %v", version, err)
		}

		for _, c := range []struct{ account, region, message, code string }{
			{"111111111111", "us-east-1", strings.Repeat("x", 256<<10), "InvalidParameter"}, // the attribute tips it over
			{"111111111111", "eu-west-1", "x", "InvalidParameter"},
			{"999999999999", "us-east-1", "x", "AuthorizationError"},
		} {
			if err := publish(c.account, c.region, c.message); awsconf.Code(err) != c.code || len(events) > 0 {
				t.Errorf("%s in %s, %d bytes: got %v, want %s", c.account, c.region, len(c.message), err, c.code)
			}
		}
	}
}
