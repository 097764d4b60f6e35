package kms_test

// The values in this file are those that LocalStack recorded from AWS between 2024-04 and 2025-11.

import (
	"path/filepath"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/iampolicy"
	gt "github.com/sctf/sctf/internal/local/gateway/gatewaytest"
	"github.com/sctf/sctf/internal/local/kms"
)

func TestRecordedRefusals(t *testing.T) {
	const (
		id, other = "134f2428-cec1-4b25-a1ae-9048164dba47", "134f2428-cec1-4b25-a1ae-000000000000"
		home      = "arn:aws:kms:us-east-1:" + gt.Hub + ":key/"
		abroad    = "arn:aws:kms:eu-west-1:" + gt.Hub + ":key/"
	)
	g := gt.Start(t)
	key, err := kms.Open(filepath.Join(t.TempDir(), "key"), home+id, iampolicy.Policy{})
	gt.Want(t, "", err)
	key.Register(g.Gateway)
	for _, c := range []struct{ region, key, want string }{
		{"us-east-1", id, "ValidationException: Digest is invalid length for algorithm ECDSA_SHA_256."},
		{"us-east-1", other, "NotFoundException: Key '" + home + other + "' does not exist"},
		{"eu-west-1", id, "NotFoundException: Key '" + abroad + id + "' does not exist"},
		{"eu-west-1", home + id, "NotFoundException: Invalid arn us-east-1"},
	} {
		_, err := sdk.NewFromConfig(g.Config(g.URL, c.region, iampolicy.Admin(gt.Hub))).Sign(t.Context(), &sdk.SignInput{
			KeyId: &c.key, Message: []byte("short"), MessageType: types.MessageTypeDigest, SigningAlgorithm: types.SigningAlgorithmSpecEcdsaSha256,
		})
		if err == nil || awsconf.Cause(err) != c.want {
			t.Errorf("%s in %s: got %v, want %s", c.key, c.region, err, c.want)
		}
	}
}
