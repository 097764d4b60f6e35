// Package kms is the local AWS's Key Management Service: one P-256 signing key, kept in a file.
package kms

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local/gateway"
)

const (
	algorithm  = "ECDSA_SHA_256"
	maxMessage = 4096
)

// Key is an asymmetric signing key.
type Key struct {
	arn     string
	policy  iampolicy.Policy
	private *ecdsa.PrivateKey
	public  []byte // DER
}

// Open reads the key from file, or makes it there. The zero policy stands for KMS's default, which
// leaves the decision to the key's account.
func Open(file, keyARN string, policy iampolicy.Policy) (*Key, error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = generate(file)
	}
	if err != nil {
		return nil, fmt.Errorf("open the local signing key: %w", err)
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, fmt.Errorf("%s is not a signing key in PEM form; remove it to get a new one", file)
	}
	private, err := x509.ParseECPrivateKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%s is not a signing key; remove it to get a new one: %w", file, err)
	}
	public, err := x509.MarshalPKIXPublicKey(&private.PublicKey)
	return &Key{arn: keyARN, policy: policy, private: private, public: public}, err
}

func generate(file string) ([]byte, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(private)
	if err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
	return text, os.WriteFile(file, text, 0o600)
}

// PublicKeyPEM returns what verifies the key's signatures.
func (k *Key) PublicKeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: k.public})
}

// Register serves Sign, GetPublicKey and DescribeKey.
func (k *Key) Register(g *gateway.Gateway) {
	g.Register("kms", gateway.JSON, map[string]gateway.Handler{
		"Sign":         k.operation(k.sign),
		"GetPublicKey": k.operation(k.getPublicKey),
		"DescribeKey":  k.operation(k.describeKey),
	})
}

type input struct {
	KeyID                         string
	Message                       []byte
	MessageType, SigningAlgorithm string
}

func (k *Key) operation(serve func(input) (any, error)) gateway.Handler {
	return func(c *gateway.Call) (any, error) {
		var in input
		if err := c.Decode(&in); err != nil {
			return nil, err
		}
		if err := k.find(c, in.KeyID); err != nil {
			return nil, err
		}
		err := c.Authorize(iampolicy.Access{
			Action: "kms:" + c.Operation, Resource: k.arn, Policy: k.policy, PolicyRequired: !k.policy.IsZero(),
			Keys: iampolicy.Keys{"kms:CallerAccount": {c.Principal.Account}, "kms:SigningAlgorithm": {in.SigningAlgorithm}, "kms:MessageType": {in.MessageType}},
		})
		if err != nil {
			return nil, err
		}
		return serve(in)
	}
}

// find checks that an id or ARN names this key. A key answers only at its own region's endpoint.
func (k *Key) find(c *gateway.Call, id string) error {
	if !arn.IsARN(id) {
		id = c.ARN("key/" + id)
	}
	if asked, err := arn.Parse(id); err == nil && asked.Region != c.Region {
		return gateway.Errorf(http.StatusBadRequest, "NotFoundException", "Invalid arn %s", asked.Region)
	}
	if id != k.arn {
		return gateway.Errorf(http.StatusBadRequest, "NotFoundException", "Key '%s' does not exist", id)
	}
	return nil
}

func (k *Key) sign(in input) (any, error) {
	digest := in.Message
	switch {
	case in.SigningAlgorithm != algorithm:
		return nil, gateway.Errorf(http.StatusBadRequest, "InvalidKeyUsageException", "Algorithm %s is incompatible with key spec ECC_NIST_P256.", in.SigningAlgorithm)
	case len(in.Message) == 0 || len(in.Message) > maxMessage:
		return nil, gateway.Errorf(http.StatusBadRequest, "ValidationException", "Value at 'message' failed to satisfy constraint: Member must have length between 1 and %d", maxMessage)
	case in.MessageType != "DIGEST":
		sum := sha256.Sum256(in.Message)
		digest = sum[:]
	case len(digest) != sha256.Size:
		return nil, gateway.Errorf(http.StatusBadRequest, "ValidationException", "Digest is invalid length for algorithm %s.", algorithm)
	}
	signature, err := ecdsa.SignASN1(rand.Reader, k.private, digest)
	return struct {
		KeyID            string `json:"KeyId"`
		Signature        []byte
		SigningAlgorithm string
	}{k.arn, signature, algorithm}, err
}

type description struct {
	KeyID             string `json:"KeyId"`
	KeySpec, KeyUsage string
	SigningAlgorithms []string
}

func describe(id string) description {
	return description{KeyID: id, KeySpec: "ECC_NIST_P256", KeyUsage: "SIGN_VERIFY", SigningAlgorithms: []string{algorithm}}
}

func (k *Key) getPublicKey(input) (any, error) {
	return struct {
		description
		PublicKey []byte
	}{describe(k.arn), k.public}, nil
}

func (k *Key) describeKey(input) (any, error) {
	type metadata struct {
		description
		Arn, KeyState string
		Account       string `json:"AWSAccountId"`
		Enabled       bool
	}
	return struct{ KeyMetadata metadata }{metadata{describe(path.Base(k.arn)), k.arn, "Enabled", iampolicy.AccountOf(k.arn), true}}, nil
}
