package sts_test

// The values in this file are those that LocalStack recorded from AWS on 2024-06-05 and 2025-07-21.

import (
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sctf/sctf/internal/awsconf"
	gt "github.com/sctf/sctf/internal/local/gateway/gatewaytest"
)

func TestRecordedAssumedRole(t *testing.T) {
	_, _, server := start(t, "")
	out, err := sdk.NewFromConfig(server).AssumeRole(t.Context(), &sdk.AssumeRoleInput{RoleArn: new(launchRole), RoleSessionName: new("run"), ExternalId: new("hub")})
	gt.Want(t, "", err)
	user := out.AssumedRoleUser
	if *user.Arn != "arn:aws:sts::"+gt.Spoke+":assumed-role/Launch/run" || !strings.HasSuffix(*user.AssumedRoleId, ":run") || out.Credentials.Expiration.IsZero() {
		t.Errorf("assumed %s as %s until %s", *user.Arn, *user.AssumedRoleId, out.Credentials.Expiration)
	}
}

func TestRecordedValidationErrors(t *testing.T) {
	_, _, server := start(t, "")
	refused := func(want string, change func(*sdk.AssumeRoleInput)) {
		_, err := assume(t, server, change)
		if err == nil || awsconf.Cause(err) != "ValidationError: "+want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, arn := range []string{"nothing-valid-in-here", "arn::b:::something/test-role", "arn:a:::something/test-role", "arn:a:a::aaaaaaaaaa:"} {
		refused(arn+" is invalid", func(in *sdk.AssumeRoleInput) { in.RoleArn = &arn })
	}
	refused(`1 validation error detected: Value 'Session1:2' at 'roleSessionName' failed to satisfy constraint: Member must satisfy regular expression pattern: [\w+=,.@-]*`,
		func(in *sdk.AssumeRoleInput) { in.RoleSessionName = new("Session1:2") })
}
