// Package sns is one SNS topic that delivers signed notifications to Lambda functions.
package sns

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local/gateway"
)

// Limits of one message. Its attributes count towards its size.
const (
	maxMessageBytes = 256 << 10
	maxAttributes   = 10
	maxNameBytes    = 256
)

var attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// Config describes a topic.
type Config struct {
	ARN    string
	Policy iampolicy.Policy
	// SignatureVersion is "1" (SHA-1, the default) or "2" (SHA-256).
	SignatureVersion string
	// Endpoint is the gateway's URL, where the signing certificate is served.
	Endpoint string
	// Subscribers each get every notification as a Lambda event.
	Subscribers []func(event []byte)
}

// Message is what a publisher sends.
type Message struct {
	Subject, Body string
	Attributes    map[string]string
}

// Notification is the "Sns" object of a Lambda event.
type Notification struct {
	Type              string
	MessageID         string `json:"MessageId"`
	TopicArn          string
	Subject           *string
	Message           string
	Timestamp         string
	SignatureVersion  string
	Signature         string
	SigningCertURL    string `json:"SigningCertUrl"`
	UnsubscribeURL    string `json:"UnsubscribeUrl"`
	MessageAttributes map[string]Attribute
}

// Attribute is a message attribute. The signature does not cover it.
type Attribute struct{ Type, Value string }

// Topic is a topic.
type Topic struct {
	Config

	mu        sync.Mutex
	intercept func(n Notification, deliver func(Notification))
}

// Register adds a topic, with sns:Publish and its certificate, to the gateway.
func Register(g *gateway.Gateway, config Config) *Topic {
	t := &Topic{Config: config}
	g.Register("sns", gateway.Query, map[string]gateway.Handler{"Publish": t.servePublish})
	g.Mount(certificatePath, http.HandlerFunc(serveCertificate))
	return t
}

// Intercept puts fn between the topic and its subscribers; nil takes it away. Each call of deliver
// delivers once. fn runs in a goroutine of its own and may block.
func (t *Topic) Intercept(fn func(n Notification, deliver func(Notification))) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.intercept = fn
}

// Access is what a publisher must be allowed.
func (t *Topic) Access() iampolicy.Access {
	return iampolicy.Access{Action: "sns:Publish", Resource: t.ARN, Policy: t.Policy}
}

// Publish sends a message whose publisher has been authorised, and returns its id.
func (t *Topic) Publish(m Message) (string, error) {
	n := Notification{
		Type:              "Notification",
		MessageID:         uuid.NewString(),
		TopicArn:          t.ARN,
		Message:           m.Body,
		Timestamp:         time.Now().UTC().Format("2006-01-02T15:04:05.000Z"),
		MessageAttributes: map[string]Attribute{},
	}
	if m.Subject != "" {
		n.Subject = &m.Subject
	}
	size := len(m.Body)
	for name, value := range m.Attributes {
		if err := checkAttribute(name, value); err != nil {
			return "", err
		}
		n.MessageAttributes[name] = Attribute{"String", value}
		size += len(name) + len("String") + len(value)
	}
	switch {
	case m.Body == "":
		return "", invalid("Empty message")
	case !utf8.ValidString(m.Body):
		return "", invalid("Message is not UTF-8")
	case size > maxMessageBytes:
		return "", invalid("Message too long")
	case len(m.Attributes) > maxAttributes:
		return "", invalid("Too many message attributes")
	case len(m.Subject) > 100:
		return "", invalid("Subject")
	}
	if err := t.sign(&n); err != nil {
		return "", err
	}
	t.mu.Lock()
	intercept := t.intercept
	t.mu.Unlock()
	if intercept != nil {
		go intercept(n, t.deliver)
	} else {
		t.deliver(n)
	}
	return n.MessageID, nil
}

func checkAttribute(name, value string) error {
	const code = "ParameterValueInvalid"
	switch {
	case len(name) > maxNameBytes:
		return gateway.Errorf(http.StatusBadRequest, code, "Length of message attribute name must be less than %d bytes.", maxNameBytes)
	case !attributeName.MatchString(name):
		return gateway.Errorf(http.StatusBadRequest, code, "The message attribute name '%s' must be letters, digits, hyphens and underscores, with single dots between them.", name)
	case value == "":
		return gateway.Errorf(http.StatusBadRequest, code, "The message attribute '%s' must contain non-empty message attribute value for message attribute type 'String'.", name)
	}
	return nil
}

func (t *Topic) deliver(n Notification) {
	type record struct {
		EventSource, EventVersion, EventSubscriptionArn string
		Sns                                             Notification
	}
	for i, subscriber := range t.Subscribers {
		subscription := t.ARN + ":" + uuid.NewSHA1(uuid.Nil, []byte{byte(i)}).String()
		n.UnsubscribeURL = t.Endpoint + "/?Action=Unsubscribe&SubscriptionArn=" + subscription
		event, _ := json.Marshal(struct{ Records []record }{[]record{{"aws:sns", "1.0", subscription, n}}}) // strings always encode
		subscriber(event)
	}
}

func (t *Topic) servePublish(c *gateway.Call) (any, error) {
	if err := t.admit(c); err != nil {
		return nil, err
	}
	if c.Form.Has("Subject") && c.Form.Get("Subject") == "" {
		return nil, invalid("Subject")
	}
	m := Message{Subject: c.Form.Get("Subject"), Body: c.Form.Get("Message"), Attributes: map[string]string{}}
	for i := 1; ; i++ {
		entry := fmt.Sprintf("MessageAttributes.entry.%d.", i)
		if !c.Form.Has(entry + "Name") {
			break
		}
		if kind := c.Form.Get(entry + "Value.DataType"); kind != "String" {
			return nil, gateway.NotEmulated(fmt.Sprintf("message attributes of type %q", kind))
		}
		m.Attributes[c.Form.Get(entry+"Name")] = c.Form.Get(entry + "Value.StringValue")
	}
	id, err := t.Publish(m)
	return struct {
		ID string `xml:"MessageId"`
	}{id}, err
}

// admit checks that the call names this topic, and that the caller may publish to it.
func (t *Topic) admit(c *gateway.Call) error {
	asked, access := c.Form.Get("TopicArn"), t.Access()
	if elements := strings.Count(asked, ":") + 1; elements < 6 {
		return invalid(fmt.Sprintf("TopicArn Reason: An ARN must have at least 6 elements, not %d", elements))
	}
	// A topic answers only at its own region's endpoint.
	if !iampolicy.Like("arn:*:sns:"+c.Region+":*", asked) {
		return invalid("TopicArn")
	}
	if asked != t.ARN {
		access = iampolicy.Access{Action: access.Action, Resource: asked}
	}
	err := c.Authorize(access)
	if _, denied := errors.AsType[*iampolicy.DeniedError](err); denied || errors.Is(err, gateway.Denied) {
		return gateway.Errorf(http.StatusForbidden, "AuthorizationError", "%v", err)
	}
	if err == nil && asked != t.ARN {
		return gateway.Errorf(http.StatusNotFound, "NotFound", "Topic does not exist")
	}
	return err
}

func invalid(what string) error {
	return gateway.Errorf(http.StatusBadRequest, "InvalidParameter", "Invalid parameter: %s", what)
}
