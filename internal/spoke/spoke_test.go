package spoke

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var describedStack = answer{body: `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><StackId>` + stackID + `</StackId>` +
	`<StackStatus>UPDATE_IN_PROGRESS</StackStatus><Tags><member><Key>team</Key><Value>web</Value></member></Tags></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`}

func TestRoleIsAssumedOnceAndUsedInTheStacksRegion(t *testing.T) {
	fake, role := newFake(t, always(describedStack))
	for range 2 {
		stack, err := role.Stack(t.Context(), stackID)
		if diff := cmp.Diff(Stack{Status: "UPDATE_IN_PROGRESS", Tags: map[string]string{"team": "web"}}, stack); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	}
	assumed := fake.named("AssumeRole")
	if len(assumed) != 1 {
		t.Fatalf("assumed %d times", len(assumed))
	}
	form := assumed[0].form
	if form.Get("RoleArn") != roleARN || form.Get("ExternalId") != "TerraformHubAccount-111111111111" || form.Get("DurationSeconds") != "3600" ||
		!regexp.MustCompile(`^sctf[\w+=,.@-]{60}$`).MatchString(form.Get("RoleSessionName")) {
		t.Errorf("AssumeRole got %v", form)
	}
	if c := fake.named("DescribeStacks")[0]; c.accessKey != "LAUNCH" || c.region != "eu-west-1" {
		t.Errorf("looked up as %s in %s", c.accessKey, c.region)
	}
	if _, err := role.Credentials(t.Context()); err != nil || len(fake.named("AssumeRole")) != 2 {
		t.Errorf("Credentials did not assume afresh: %v", err)
	}
}

func TestCredentialsNearTheirEndAreRenewed(t *testing.T) {
	fake, role := newFake(t, always(describedStack))
	fake.lifetime = time.Minute
	for range 2 {
		if _, err := role.Stack(t.Context(), stackID); err != nil {
			t.Fatal(err)
		}
	}
	if n := len(fake.named("AssumeRole")); n != 2 {
		t.Errorf("assumed %d times, want 2", n)
	}
}

func TestRefusedRoleSaysWhatToFixThroughEveryCall(t *testing.T) {
	fake, role := newFake(t, nil)
	fake.refuse = &answer{403, "AccessDenied", "not authorized"}
	_, direct := role.Credentials(t.Context())
	_, stack := role.Stack(t.Context(), stackID)
	_, secret := role.Secret(t.Context(), "arn:aws:ssm:eu-west-1:222222222222:parameter/p")
	for _, err := range []error{direct, stack, secret, role.EnsureGroup(t.Context(), "g")} {
		wantError(t, err, roleARN, "trust policy", "TerraformHubAccount-111111111111")
		if !errors.Is(err, ErrNotAssumed) || Transient(err) || strings.Contains(err.Error(), "operation error") {
			t.Errorf("wrong kind or wording: %v", err)
		}
	}
}

func TestStackFailures(t *testing.T) {
	for _, test := range []struct {
		answer          answer
		text            string
		gone, transient bool
	}{
		{answer{400, "ValidationError", "Stack with id x does not exist"}, "sees no stack", true, false},
		{answer{body: strings.Replace(describedStack.body, "0a1b", "ffff", 1)}, "sees no stack", true, false},
		{answer{400, "ValidationError", "bad name"}, "bad name", false, false},
		{answer{403, "AccessDenied", "no."}, "no. Allow cloudformation:DescribeStacks to launch role", false, false},
		{answer{400, "Throttling", "Rate exceeded"}, "Rate exceeded", false, true},
		{answer{503, "ServiceUnavailable", "later"}, "later", false, true},
	} {
		fake, role := newFake(t, always(test.answer))
		_, err := role.Stack(t.Context(), stackID)
		wantError(t, err, test.text)
		if errors.Is(err, ErrStackGone) != test.gone || Transient(err) != test.transient {
			t.Errorf("%v: gone %v, transient %v", err, errors.Is(err, ErrStackGone), Transient(err))
		}
		if n := len(fake.named("DescribeStacks")); test.transient && n != 3 {
			t.Errorf("%v: tried %d times, want 3", err, n)
		}
	}
}

func TestTransient(t *testing.T) {
	fake, role := newFake(t, nil)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := role.Credentials(cancelled); err == nil || Transient(err) || Transient(nil) {
		t.Errorf("cancelled: %v", err)
	}
	fake.server.Close()
	if _, err := role.Stack(t.Context(), stackID); !Transient(err) {
		t.Errorf("refused connection: %v", err)
	}
}

func TestGroupName(t *testing.T) {
	// The digest is from sha256sum.
	if got, want := GroupName(stackID, "App"), "web-App-a1ac5af8362c717bfe0711ef7a2ac67056f05b7d3d2e8f0e0e05cf5168f9ad5d"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	long := GroupName(strings.Replace(stackID, "web", strings.Repeat("s", 128), 1), strings.Repeat("L", 255))
	if !regexp.MustCompile(`^s{32}-L{30}-[0-9a-f]{64}$`).MatchString(long) {
		t.Errorf("long names gave %s", long)
	}
	if got := GroupName(strings.Replace(stackID, "web", "AWSome", 1), "App"); !strings.HasPrefix(got, "tf-AWSome-App-") {
		t.Errorf("a reserved name gave %s", got)
	}
}

func TestGroups(t *testing.T) {
	fake, role := newFake(t, always(answer{body: "{}"}))
	if err := role.EnsureGroup(t.Context(), "g"); err != nil {
		t.Fatal(err)
	}
	in := input[struct {
		Tags          map[string]string
		ResourceQuery struct{ Query string }
	}](t, fake.named("/groups")[0])
	if in.Tags != nil || in.ResourceQuery.Query != `{"ResourceTypeFilters":["AWS::AllSupported"],"TagFilters":[{"Key":"TfResourceGroupName","Values":["g"]}]}` {
		t.Errorf("CreateGroup got %+v", in)
	}

	_, role = newFake(t, always(answer{400, "BadRequestException", "Cannot create group: group already exists"}))
	if err := role.EnsureGroup(t.Context(), "g"); err != nil {
		t.Errorf("already there: %v", err)
	}
	_, role = newFake(t, always(answer{404, "NotFoundException", "Cannot find group"}))
	if err := role.DeleteGroup(t.Context(), "g"); err != nil {
		t.Errorf("already gone: %v", err)
	}
	_, role = newFake(t, always(answer{403, "ForbiddenException", "no"}))
	wantError(t, role.EnsureGroup(t.Context(), "g"), "Allow resource-groups:CreateGroup")
	wantError(t, role.DeleteGroup(t.Context(), "g"), "Allow resource-groups:DeleteGroup")
}

func TestSecret(t *testing.T) {
	const secret, parameter = "arn:aws-us-gov:secretsmanager:us-gov-east-1:2:secret:db-AbCdEf", "arn:aws:ssm:ap-south-1:2:parameter/app/db"
	for _, test := range []struct {
		arn         string
		answer      answer
		value, text string
		gone        bool
	}{
		{arn: secret, answer: answer{body: `{"SecretString": "a\nb"}`}, value: "a\nb"},
		{arn: secret, answer: answer{body: `{"SecretBinary": "aGk="}`}, value: "hi"},
		{arn: parameter, answer: answer{body: `{"Parameter": {"Value": "p"}}`}, value: "p"},
		{arn: secret, answer: answer{body: `{"SecretBinary": "/w=="}`}, text: "is binary"},
		{arn: secret, answer: answer{400, "ResourceNotFoundException", ""}, text: secret, gone: true},
		{arn: secret, answer: answer{400, "InvalidRequestException", "it was marked for deletion."}, text: "marked for deletion", gone: true},
		{arn: parameter, answer: answer{400, "ParameterNotFound", ""}, text: parameter, gone: true},
		{arn: secret, answer: answer{400, "AccessDeniedException", "no"}, text: "Allow secretsmanager:GetSecretValue"},
		{arn: parameter, answer: answer{400, "AccessDeniedException", "no"}, text: "Allow ssm:GetParameter"},
	} {
		fake, role := newFake(t, always(test.answer))
		value, err := role.Secret(t.Context(), test.arn)
		if value != test.value || (err != nil) != (test.text != "") || errors.Is(err, ErrSecretGone) != test.gone {
			t.Errorf("%+v: got %q, %v", test, value, err)
		} else if err != nil {
			wantError(t, err, test.text)
		}
		if c := fake.calls[1]; c.accessKey != "LAUNCH" || !strings.Contains(test.arn, ":"+c.region+":") ||
			test.arn == parameter && !input[struct{ WithDecryption bool }](t, c).WithDecryption {
			t.Errorf("%s was read as %s in %s with %s", test.arn, c.accessKey, c.region, c.body)
		}
	}
	fake, role := newFake(t, nil)
	for _, wrong := range []string{"hunter2", "arn:aws:s3:::hunter2", "arn:aws:ssm:eu-west-1:2:document/hunter2"} {
		if _, err := role.Secret(t.Context(), wrong); err == nil || strings.Contains(err.Error(), "hunter2") || len(fake.calls) > 0 {
			t.Errorf("%s: got %v after %d calls", wrong, err, len(fake.calls))
		}
	}
}
