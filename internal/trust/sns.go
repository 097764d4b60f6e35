package trust

import (
	"context"
	"crypto"
	"crypto/rsa"
	_ "crypto/sha1" // Signature version 1, which is SNS's default.
	_ "crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
)

var (
	certificateName = regexp.MustCompile(`^SimpleNotificationService-[0-9A-Za-z-]{1,100}\.pem$`)
	// A delivery to Lambda is labelled version 1 even where the topic signs with SHA-256, so the
	// label cannot choose between these.
	signatureHashes = []crypto.Hash{crypto.SHA1, crypto.SHA256}
)

// SNSVerifier checks that notifications came through one topic. It is safe for concurrent use.
type SNSVerifier struct {
	topic, endpoint string
	// keys maps a certificate's URL to its *rsa.PublicKey. Only certificates that SNS served get in.
	keys sync.Map
}

// NewSNSVerifier returns a verifier for a topic. It takes certificates from SNS's host in the
// topic's region or, if endpoint is not empty, from there instead.
func NewSNSVerifier(topicARN, endpoint string) *SNSVerifier {
	return &SNSVerifier{topic: topicARN, endpoint: endpoint}
}

// Verify checks the topic and the signature. That proves passage through the topic, not who published.
func (v *SNSVerifier) Verify(ctx context.Context, n Notification) error {
	if n.TopicArn != v.topic {
		return fmt.Errorf("the message came through topic %.300q, not this hub's %s", n.TopicArn, v.topic)
	}
	if n.Type != "Notification" {
		return fmt.Errorf("the SNS message has type %.40q, not Notification", n.Type)
	}
	signature, err := base64.StdEncoding.DecodeString(n.Signature)
	if err != nil || len(signature) == 0 {
		return errors.New("the SNS signature is missing or not base64")
	}
	key, err := v.key(ctx, n.SigningCertURL)
	if err != nil {
		return err
	}
	for _, hash := range signatureHashes {
		digest := hash.New()
		digest.Write(n.signedText())
		if rsa.VerifyPKCS1v15(key, hash, digest.Sum(nil), signature) == nil {
			return nil
		}
	}
	return fmt.Errorf("the SNS signature, labelled version %.10q, does not match the message with SHA-1 or SHA-256", n.SignatureVersion)
}

func (v *SNSVerifier) key(ctx context.Context, address string) (*rsa.PublicKey, error) {
	if cached, ok := v.keys.Load(address); ok {
		return cached.(*rsa.PublicKey), nil
	}
	origin, err := v.origin(ctx)
	if err != nil {
		return nil, err
	}
	// Comparing text, not a parsed URL, leaves no room for user names, ports, queries or escapes.
	if name, ok := strings.CutPrefix(address, origin+"/"); !ok || !certificateName.MatchString(name) {
		return nil, fmt.Errorf("the SNS signing certificate is not one of %s", origin)
	}
	status, body, err := get(ctx, address, nil)
	if err != nil {
		return nil, fmt.Errorf("fetch the SNS signing certificate: %w", err)
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("fetch the SNS signing certificate: %s answered %d", address, status)
	}
	block, _ := pem.Decode(body)
	if block == nil {
		return nil, fmt.Errorf("the SNS signing certificate %s is not PEM", address)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the SNS signing certificate %s: %w", address, err)
	}
	key, ok := certificate.PublicKey.(*rsa.PublicKey)
	if !ok {
		return nil, fmt.Errorf("the SNS signing certificate %s has no RSA key", address)
	}
	v.keys.Store(address, key)
	return key, nil
}

// origin returns the one scheme and host that certificates may come from. A pattern over
// *.amazonaws.com would not do: anyone can own a bucket there.
func (v *SNSVerifier) origin(ctx context.Context) (string, error) {
	if v.endpoint != "" {
		return strings.TrimSuffix(v.endpoint, "/"), nil
	}
	region, err := topicRegion(v.topic)
	if err != nil {
		return "", err
	}
	endpoint, err := sns.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sns.EndpointParameters{Region: &region})
	if err != nil {
		return "", fmt.Errorf("find SNS in %s: %w", region, err)
	}
	return "https://" + endpoint.URI.Host, nil
}

func topicRegion(topicARN string) (string, error) {
	parsed, err := arn.Parse(topicARN)
	if err != nil || parsed.Service != "sns" || parsed.Region == "" {
		return "", fmt.Errorf("%q is not the ARN of an SNS topic", topicARN)
	}
	return parsed.Region, nil
}
