package cfntemplate_test

// Unless a test says otherwise, the values in this file are those that LocalStack recorded from AWS
// between 2023-06 and 2025-10.

import "testing"

func wantValues(t *testing.T, values map[string]string) {
	t.Helper()
	for expr, want := range values {
		if got, err := evaluate(preamble + expr); err != nil || got != want {
			t.Errorf("%s = %s, %v; want %s", expr, got, err, want)
		}
	}
}

// No recording has this. AWS's Copilot team reports it in aws/copilot-cli, pull request 3214.
func TestSplitOfAnEmptyStringIsOneEmptyString(t *testing.T) {
	wantValues(t, map[string]string{`!Split [",", ""]`: `[""]`, `!Select [0, !Split ["-", ""]]`: `""`})
}

func TestRecordedValues(t *testing.T) {
	wantValues(t, map[string]string{
		`!Join [",", [Sample, !Ref "AWS::NoValue"]]`:       `"Sample"`,
		`!Join [",", [!Ref "AWS::NoValue"]]`:               `""`,
		`!Join [",", [!If [Dev, a, !Ref "AWS::NoValue"]]]`: `""`,
		`!Join ["", [v1, test]]`:                           `"v1test"`,
		`!Join ["", []]`:                                   `""`,
		`!Sub ["my number is ${N}", {N: 3}]`:               `"my number is 3"`,
	})
}

func TestRecordedRefusals(t *testing.T) {
	for expr, want := range map[string]string{
		`!Split [","]`:                   "takes a list of 2",
		`!Select [first, [a]]`:           "cannot select index first",
		`!Select [0, a]`:                 "want a list",
		`!FindInMap [Sizes, prod, Nope]`: `has no key "Nope"`,
	} {
		_, err := evaluate(preamble + expr)
		wantError(t, expr, err, want)
	}
	for section, want := range map[string]string{
		`Mappings: {M: {A: a}}`:                          "Mappings.M: A must be a map",
		`Mappings: {M: {A: {B: {C: c}}}}`:                "Mappings.M: A.B must be a string or a list",
		`Mappings: {M: {A: {B: !Ref "AWS::StackName"}}}`: "Mappings.M: A.B must be a string or a list",
		`Conditions: {C: !Equals [a]}`:                   "takes a list of 2",
		// The refusal above is recorded with the words "requires a list of 2 string parameters".
		`Conditions: {C: !Equals [[a], [a]]}`: "cannot compare a list with a list",
		`Outputs: {O: {Description: d}}`:      "Value is required",
	} {
		_, err := bind(section+"\nResources: {A: {Type: X}}", nil)
		wantError(t, section, err, want)
	}
}
