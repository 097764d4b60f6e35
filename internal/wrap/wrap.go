// Package wrap writes the CloudFormation template that runs a Terraform module: a parameter for
// each variable, one Custom::TerraformStack, and a stack output for each output.
package wrap

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sctf/sctf/internal/cfntemplate"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/tfconfig"
)

// What a wrapper uses unless told otherwise.
const (
	DefaultLogicalID  = "TerraformStack"
	DefaultLauncher   = "TerraformLaunchHandler"
	DefaultLaunchRole = "TerraformResourceCreationRole"
)

const (
	maxDescriptionBytes = 1024
	maxInlineBytes      = 51200
	// outputRoom is roughly what a 4,096-byte answer has left after its ids, links and signature.
	outputRoom = 2800
	// typicalValue is the length of a short ARN.
	typicalValue = 50
)

// Options are the parts of a wrapper that the module does not decide. Only ArtifactURL is required.
type Options struct {
	ArtifactURL, Description, LogicalID string
	// ServiceToken and LaunchRole are each an ARN, or a name in the stack's own account.
	ServiceToken, LaunchRole string
	Engine, Version          string
	// Outputs names the outputs to export. None means all that are not sensitive.
	Outputs []string
}

// Wrapper is a finished template.
type Wrapper struct {
	YAML []byte
	// Notes tell the author what was renamed or left out.
	Notes []string

	root *yaml.Node
}

// Tree returns the template as JSON values, with functions in their long form.
func (w *Wrapper) Tree() any { return tree(w.root) }

func (w *Wrapper) notef(format string, args ...any) {
	w.Notes = append(w.Notes, fmt.Sprintf(format, args...))
}

// New writes the wrapper for a module. The same module and options always give the same bytes.
func New(module *tfconfig.Module, o Options) (*Wrapper, error) {
	o.LogicalID = cmp.Or(o.LogicalID, DefaultLogicalID)
	w := &Wrapper{}
	parameters, err := w.parameters(module.Variables, o.LogicalID)
	if err != nil {
		return nil, err
	}
	outputs, err := w.chooseOutputs(module.Outputs, o.Outputs)
	if err != nil {
		return nil, err
	}
	resource, err := resourceNode(parameters, outputs, o)
	if err != nil {
		return nil, err
	}
	if err := spoke.CheckRoleName(cmp.Or(o.LaunchRole, DefaultLaunchRole)); err != nil {
		return nil, err
	}
	declarations, conditions := mapping(), mapping()
	for _, p := range parameters {
		put(declarations, p.name, p.declaration())
		put(conditions, p.conditionName(), p.condition())
	}
	w.root = mapping()
	put(w.root, "AWSTemplateFormatVersion", text("2010-09-09"))
	put(w.root, "Description", prose(o.Description, maxDescriptionBytes))
	put(w.root, "Metadata", form(parameters))
	put(w.root, "Parameters", declarations)
	put(w.root, "Conditions", conditions)
	put(w.root, "Resources", put(mapping(), o.LogicalID, resource))
	put(w.root, "Outputs", w.outputsNode(outputs, o.LogicalID))
	if w.YAML, err = encode(w.root); err != nil {
		return nil, err
	}
	if _, err := cfntemplate.Parse(w.YAML); err != nil {
		return nil, fmt.Errorf("CloudFormation would refuse the wrapper: %w", err)
	}
	if len(w.YAML) > maxInlineBytes {
		w.notef("the template has %d bytes, and CloudFormation takes one over %d only from S3", len(w.YAML), maxInlineBytes)
	}
	return w, nil
}

func resourceNode(parameters []parameter, outputs []tfconfig.Output, o Options) (*yaml.Node, error) {
	token, err := arnNode("service token", cmp.Or(o.ServiceToken, DefaultLauncher), "lambda:${AWS::Region}:${AWS::AccountId}:function:")
	if err != nil {
		return nil, err
	}
	role, err := arnNode("launch role", cmp.Or(o.LaunchRole, DefaultLaunchRole), "iam::${AWS::AccountId}:role/")
	if err != nil {
		return nil, err
	}
	properties := mapping()
	put(properties, "ServiceToken", token)
	put(properties, "LaunchRoleArn", role)
	put(properties, "TerraformArtifactUrl", text(o.ArtifactURL))
	if o.Engine != "" && o.Engine != "terraform" {
		put(properties, "Engine", text(o.Engine))
	}
	if o.Version != "" {
		put(properties, "TerraformVersion", text(o.Version))
	}
	variables, names := mapping(), sequence()
	for _, p := range parameters {
		put(variables, p.variable, p.value())
	}
	for _, output := range outputs {
		names.Content = append(names.Content, text(output.Name))
	}
	put(properties, "TerraformVariables", variables)
	put(properties, "TerraformOutputs", names)
	return put(put(mapping(), "Type", text("Custom::TerraformStack")), "Properties", properties), nil
}

var awsName = regexp.MustCompile(`^[\w+=,.@/-]+$`)

func arnNode(what, value, prefix string) (*yaml.Node, error) {
	switch {
	case strings.HasPrefix(value, "arn:") && strings.Contains(value, "${"):
		return function("Sub", text(value)), nil
	case strings.HasPrefix(value, "arn:"):
		return text(value), nil
	case awsName.MatchString(value):
		return function("Sub", text("arn:${AWS::Partition}:"+prefix+strings.TrimPrefix(value, "/"))), nil
	}
	return nil, fmt.Errorf("the %s %q is neither a name nor an ARN", what, value)
}

// form keeps the module's own order in the console, which would otherwise sort by name.
func form(parameters []parameter) *yaml.Node {
	groups := sequence()
	for _, label := range []string{"Required", "Optional"} {
		names := sequence()
		for _, p := range parameters {
			if p.optional == (label == "Optional") {
				names.Content = append(names.Content, text(p.name))
			}
		}
		if len(names.Content) > 0 {
			group := put(mapping(), "Label", put(mapping(), "default", text(label)))
			groups.Content = append(groups.Content, put(group, "Parameters", flow(names)))
		}
	}
	return put(mapping(), "AWS::CloudFormation::Interface", put(mapping(), "ParameterGroups", groups))
}

func (w *Wrapper) chooseOutputs(declared []tfconfig.Output, wanted []string) ([]tfconfig.Output, error) {
	for _, name := range wanted {
		if i := slices.IndexFunc(declared, func(o tfconfig.Output) bool { return o.Name == name }); i < 0 {
			return nil, fmt.Errorf("the module has no output %q", name)
		} else if declared[i].Sensitive {
			return nil, fmt.Errorf("output %q is sensitive, and a stack's outputs are open to all who can describe it", name)
		}
	}
	var chosen []tfconfig.Output
	size := 0
	for _, output := range declared {
		switch {
		case len(wanted) > 0 && !slices.Contains(wanted, output.Name):
		case output.Sensitive:
			w.notef("output %q is sensitive, so it is not a stack output", output.Name)
		default:
			chosen, size = append(chosen, output), size+len(`"Outputs.":"",`)+len(output.Name)
		}
	}
	if size > outputRoom {
		return nil, fmt.Errorf("the names of %d outputs alone take %d bytes, and a custom resource's whole answer is limited to 4,096: choose some with --output", len(chosen), size)
	}
	if size+typicalValue*len(chosen) > outputRoom {
		w.notef("the values of %d outputs share about %d of the answer's 4,096 bytes, and a launch fails if they need more: choose some with --output", len(chosen), outputRoom-size)
	}
	return chosen, nil
}

func (w *Wrapper) outputsNode(outputs []tfconfig.Output, logicalID string) *yaml.Node {
	var declared []string
	for _, output := range outputs {
		declared = append(declared, output.Name)
	}
	names := w.logicalNames("output", declared, "")
	node := mapping()
	for _, output := range outputs {
		entry := put(mapping(), "Description", prose(output.Description, maxDescriptionBytes))
		put(node, names[output.Name], put(entry, "Value", function("GetAtt", flow(sequence(text(logicalID), text("Outputs."+output.Name))))))
	}
	return node
}
