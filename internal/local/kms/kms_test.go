package kms_test

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/sctf/sctf/internal/iampolicy"
	gt "github.com/sctf/sctf/internal/local/gateway/gatewaytest"
	"github.com/sctf/sctf/internal/local/kms"
)

func TestSignaturesVerifyAfterARestart(t *testing.T) {
	const arn = "arn:aws:kms:us-east-1:" + gt.Hub + ":key/signing"
	file := filepath.Join(t.TempDir(), "key")
	serve := func(account string) *sdk.Client {
		g := gt.Start(t)
		key, err := kms.Open(file, arn, iampolicy.Policy{})
		gt.Want(t, "", err)
		key.Register(g.Gateway)
		return sdk.NewFromConfig(g.As(iampolicy.Admin(account)))
	}
	digest := sha256.Sum256([]byte("document"))
	in := &sdk.SignInput{KeyId: new(arn), Message: digest[:], MessageType: types.MessageTypeDigest, SigningAlgorithm: types.SigningAlgorithmSpecEcdsaSha256}
	signed, err := serve(gt.Hub).Sign(t.Context(), in)
	gt.Want(t, "", err)
	_, err = serve(gt.Spoke).Sign(t.Context(), in)
	gt.Want(t, "AccessDeniedException", err)

	text, err := os.ReadFile(file)
	if block, _ := pem.Decode(text); block == nil || block.Type != "EC PRIVATE KEY" {
		t.Errorf("the key's file is not PEM: %v", err)
	}

	client := serve(gt.Hub)
	out, err := client.GetPublicKey(t.Context(), &sdk.GetPublicKeyInput{KeyId: new("signing")})
	gt.Want(t, "", err)
	public, err := x509.ParsePKIXPublicKey(out.PublicKey)
	if err != nil || !ecdsa.VerifyASN1(public.(*ecdsa.PublicKey), digest[:], signed.Signature) {
		t.Errorf("the signature does not verify: %v", err)
	}
	described, err := client.DescribeKey(t.Context(), &sdk.DescribeKeyInput{KeyId: new(arn)})
	if err != nil || described.KeyMetadata.KeySpec != types.KeySpecEccNistP256 || !described.KeyMetadata.Enabled {
		t.Errorf("described as %+v, %v", described, err)
	}
	in.Message, in.MessageType = make([]byte, 4097), types.MessageTypeRaw
	_, err = client.Sign(t.Context(), in)
	gt.Want(t, "ValidationException", err)
}
