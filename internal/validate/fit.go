package validate

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sctf/sctf/internal/cfntemplate"
	"github.com/sctf/sctf/internal/tfconfig"
)

// attributes are those that the resource has beside Outputs.<name>.
var attributes = []string{
	"DryRunId", "Outputs", "OutputsLocation", "OutputsSignature", "PlanSummary", "ResourceArns",
	"TerraformScriptOutputLocation", "TerraformStateFileLocation",
}

// checkVariables converts the wrapper's values as a launch would. reported are warnings already shown.
func (r *Report) checkVariables(u *usage, reported []string) {
	if slices.Contains(u.unknown, "TerraformVariables") || slices.Contains(u.unknown, "TerraformSecretVariables") {
		r.add("variables", Skip, "which are given is not known before launch: set the parameters with --param")
		return
	}
	in := tfconfig.Inputs{Given: map[string]json.RawMessage{}, Unavailable: slices.AppendSeq(u.pending, maps.Keys(u.SecretVariables))}
	maps.Copy(in.Given, u.Variables)
	for _, name := range in.Unavailable {
		in.Given[name] = json.RawMessage("null") // so that a misspelt name is noticed
	}
	values, err := r.Module.Resolve(in)
	for _, warning := range values.Warnings {
		if !slices.Contains(reported, warning) {
			r.add("variables", Warn, "%s", warning)
		}
	}
	if err != nil {
		r.add("variables", Fail, "%v", err)
	}
	r.passUnlessFailed("variables", "every required variable is given, and the known values have the right types")
}

func (r *Report) checkOutputs(u *usage) {
	declared := map[string]tfconfig.Output{}
	for _, output := range r.Module.Outputs {
		declared[output.Name] = output
	}
	names := slices.Sorted(maps.Keys(declared))
	for _, name := range u.Outputs {
		if _, ok := declared[name]; !ok {
			r.add("outputs", Fail, "TerraformOutputs names %q, but the module's outputs are %q", name, names)
		}
	}
	u.template.Walk(func(path, function string, arg any) {
		resource, expr, _ := cfntemplate.Attribute(arg)
		if function != "Fn::GetAtt" || resource != u.resource {
			return
		}
		value, _ := u.scope.Eval(expr)
		attribute, known := value.(string)
		name, isOutput := strings.CutPrefix(attribute, "Outputs.")
		output, exists := declared[name]
		switch {
		case !known || slices.Contains(attributes, attribute):
		case !isOutput:
			r.add("outputs", Fail, "%s reads attribute %s, but the resource has only Outputs.<name>, %s", path, attribute, strings.Join(attributes, ", "))
		case !exists:
			r.add("outputs", Fail, "%s reads output %q, but the module's outputs are %q", path, name, names)
		case slices.Contains(u.Outputs, name) || slices.Contains(u.unknown, "TerraformOutputs"):
		case output.Sensitive:
			r.add("outputs", Fail, "%s reads output %q, which is sensitive and comes back only if TerraformOutputs names it", path, name)
		default:
			r.add("outputs", Warn, "%s reads output %q, which is left out if the answer passes 4,096 bytes: name it in TerraformOutputs", path, name)
		}
	})
	r.passUnlessFailed("outputs", "the module has every output that the template reads")
}
