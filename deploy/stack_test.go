package deploy_test

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/sctf/sctf/deploy"
	"github.com/sctf/sctf/internal/cfntemplate"
)

type params = map[string]string

const (
	account = "111111111111"
	keyID   = "1234abcd-12ab-34cd-56ef-1234567890ab"
)

var (
	someDigest = strings.Repeat("a", 64)
	hub        = kind{deploy.Hub, params{"CodeLocation": "s3://code/v1/" + someDigest}}
	spoke      = kind{deploy.Spoke, params{"FulfillmentHubAccountId": account, "CodeBucketPrefix": "code", "CodeKey": "v1/handler.zip"}}
)

// kind is a template with its required parameters.
type kind struct {
	body     []byte
	required params
}

// stack is an evaluated template. A reference to a resource reads as <Resource> or <Resource.Attribute>.
type stack struct {
	*cfntemplate.Template
	t     *testing.T
	scope *cfntemplate.Scope
}

func (k kind) tryIn(t *testing.T, region string, given params) (*stack, error) {
	t.Helper()
	parsed, err := cfntemplate.Parse(k.body)
	if err != nil {
		t.Fatal(err)
	}
	values := maps.Clone(k.required)
	maps.Copy(values, given)
	scope, err := parsed.Bind(cfntemplate.Env{
		StackName: "the-stack", StackID: "<StackId>", Account: account, Region: region, Parameters: values,
		Ref:    func(resource string) (string, error) { return "<" + resource + ">", nil },
		GetAtt: func(resource, attribute string) (any, error) { return "<" + resource + "." + attribute + ">", nil },
		SSM:    func(name string) (string, error) { return "ami-of:" + name, nil },
	})
	return &stack{parsed, t, scope}, err
}

func (k kind) with(t *testing.T, given params) *stack {
	t.Helper()
	s, err := k.tryIn(t, "eu-west-1", given)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// everything evaluates the properties of each resource that exists, and the outputs as "Outputs".
func (s *stack) everything() map[string]any {
	s.t.Helper()
	all := map[string]any{}
	for _, id := range s.scope.Order() {
		properties, err := s.scope.Properties(id)
		if err != nil {
			s.t.Fatal(err)
		}
		all[id] = map[string]any{}
		maps.Copy(all[id].(map[string]any), properties)
	}
	outputs, err := s.scope.Outputs()
	if err != nil {
		s.t.Fatal(err)
	}
	all["Outputs"] = map[string]any{}
	for name, value := range outputs {
		all["Outputs"].(map[string]any)[name] = value
	}
	return all
}

// value follows a dotted path from a logical id; it is nil where the path ends early. A list is
// entered by position, or by a member's Sid.
func (s *stack) value(path string) any {
	s.t.Helper()
	var at any = s.everything()
	for step := range strings.SplitSeq(path, ".") {
		var next any
		switch here := at.(type) {
		case map[string]any:
			next = here[step]
		case []any:
			for i, member := range here {
				if fields, _ := member.(map[string]any); strconv.Itoa(i) == step || fields["Sid"] == step {
					next = member
				}
			}
		}
		at = next
	}
	return at
}

// text is a string as it is, "absent" for nothing, and any other value as JSON.
func (s *stack) text(path string) string {
	s.t.Helper()
	switch value := s.value(path).(type) {
	case nil:
		return "absent"
	case string:
		return value
	default:
		return asJSON(value)
	}
}

func asJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}

// expect checks paths against exact texts; one that starts with ~ has only to be contained.
func (s *stack) expect(want params) {
	s.t.Helper()
	for path, text := range want {
		got := s.text(path)
		if part, ok := strings.CutPrefix(text, "~"); got != text && (!ok || !strings.Contains(got, part)) {
			s.t.Errorf("%s is %s, want %s", path, got, text)
		}
	}
}
