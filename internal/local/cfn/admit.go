package cfn

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sctf/sctf/internal/cfntemplate"
)

var (
	customType = regexp.MustCompile(`^(Custom::[A-Za-z0-9_@-]{1,52}|AWS::CloudFormation::CustomResource)$`)
	// These need an account's networks, exports or servers, and a stack of custom resources has none.
	unsupported = []string{"Fn::Base64", "Fn::Cidr", "Fn::GetAZs", "Fn::ImportValue"}
)

// target is a template with its parameters: what an operation makes a stack look like.
type target struct {
	*cfntemplate.Template
	body       []byte
	parameters map[string]string
}

// admit refuses, before anything runs, whatever can be known to fail.
func (s *Service) admit(stack *record, in Input) (target, error) {
	t, err := cfntemplate.Parse(in.Template)
	if err != nil {
		return target{}, err
	}
	for _, warning := range t.Warnings {
		s.config.OnNotice("In the template, " + warning + ".")
	}
	if err := errors.Join(checkSupported(t), checkTags(in.Tags)); err != nil {
		return target{}, err
	}
	parameters := map[string]string{}
	for name, p := range t.Parameters {
		if previous, ok := stack.Parameters[name]; ok && p.Default == nil {
			parameters[name] = previous
		}
	}
	maps.Copy(parameters, in.Parameters)
	scope, err := t.Bind(s.env(stack, parameters))
	if err != nil {
		return target{}, err
	}
	var problems []error
	note := func(name string, err error) {
		if err != nil && !errors.Is(err, cfntemplate.ErrNotYet) {
			problems = append(problems, fmt.Errorf("resource %s: %w", name, err))
		}
	}
	for _, name := range scope.Order() {
		_, err := scope.Properties(name)
		note(name, err)
		if token, err := scope.Property(name, "ServiceToken"); err == nil {
			note(name, s.checkServiceToken(token))
		}
		if timeout, err := scope.Property(name, "ServiceTimeout"); err == nil {
			_, err = serviceTimeout(timeout)
			note(name, err)
		}
		if old, ok := stack.Resources[name]; ok && old.Type != t.Resources[name].Type {
			note(name, fmt.Errorf("an update cannot change its type from %s to %s: give it another name", old.Type, t.Resources[name].Type))
		}
	}
	if _, err := scope.Outputs(); err != nil && !errors.Is(err, cfntemplate.ErrNotYet) {
		problems = append(problems, err)
	}
	return target{t, in.Template, scope.Parameters()}, errors.Join(problems...)
}

// reverted describes each parameter whose value changes only because it was left out.
func (want target) reverted(stack *record, given map[string]string) (notices []string) {
	for _, name := range keys(want.parameters) {
		previous, had := stack.Parameters[name]
		if _, isGiven := given[name]; isGiven || !had || previous == want.parameters[name] {
			continue
		}
		change := fmt.Sprintf("from %q to its default, %q", previous, want.parameters[name])
		if want.Parameters[name].NoEcho || slices.Contains(stack.NoEcho, name) {
			change = "to its default"
		}
		notices = append(notices, fmt.Sprintf("Parameter %s was left out, so it changes %s. To keep a value, give it with --param each time.", name, change))
	}
	return notices
}

func (s *Service) env(stack *record, parameters map[string]string) cfntemplate.Env {
	return cfntemplate.Env{StackName: stack.Name, StackID: stack.ID, Account: stack.Account, Region: s.config.Region, Parameters: parameters}
}

func checkSupported(t *cfntemplate.Template) error {
	var problems []error
	for _, name := range keys(t.Resources) {
		r := t.Resources[name]
		if !customType.MatchString(r.Type) {
			problems = append(problems, fmt.Errorf("resource %s: type %s is not supported: the local CloudFormation runs only custom resources", name, r.Type))
		} else if r.DeletionPolicy == "Snapshot" || r.UpdateReplacePolicy == "Snapshot" {
			problems = append(problems, fmt.Errorf("resource %s: a custom resource cannot have the policy Snapshot", name))
		}
	}
	t.Walk(func(path, function string, value any) {
		if slices.Contains(unsupported, function) {
			problems = append(problems, fmt.Errorf("%s: function %s is not supported", path, function))
		}
		if text, _ := value.(string); function == "" && strings.Contains(text, "{{resolve:") {
			problems = append(problems, fmt.Errorf("%s: dynamic references ({{resolve:...}}) are not supported; for a secret, use TerraformSecretVariables", path))
		}
	})
	return errors.Join(problems...)
}

func checkTags(tags map[string]string) error {
	if len(tags) > 50 {
		return fmt.Errorf("a stack can have 50 tags, not %d", len(tags))
	}
	for _, key := range keys(tags) {
		if key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(tags[key]) > 256 {
			return fmt.Errorf("tag %q: a key has 1 to 128 characters, and a value at most 256", key)
		}
		if strings.HasPrefix(strings.ToLower(key), "aws:") {
			return fmt.Errorf("tag %q: keys that start with aws: are reserved for AWS", key)
		}
	}
	return nil
}
