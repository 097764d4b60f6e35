package sns

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha1" // signature version 1
	_ "crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

const certificatePath = "/SimpleNotificationService-"

type signer struct {
	key         *rsa.PrivateKey
	path        string
	certificate []byte
}

// One key serves every topic of the process, because making one is slow.
var theSigner = sync.OnceValues(func() (*signer, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, fmt.Errorf("make the SNS signing key: %w", err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "sns.sctf.invalid"},
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().AddDate(1, 0, 0),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("make the SNS signing certificate: %w", err)
	}
	return &signer{key, certificatePath + strings.ReplaceAll(uuid.NewString(), "-", "") + ".pem", der}, nil
})

func (t *Topic) sign(n *Notification) error {
	s, err := theSigner()
	if err != nil {
		return err
	}
	// SNS tells Lambda that the version is 1, whichever hash it used.
	n.SignatureVersion, n.SigningCertURL = "1", t.Endpoint+s.path
	hash := crypto.SHA1
	if t.SignatureVersion == "2" {
		hash = crypto.SHA256
	}
	digest := hash.New()
	fmt.Fprintf(digest, "Message\n%s\nMessageId\n%s\n", n.Message, n.MessageID)
	if n.Subject != nil {
		fmt.Fprintf(digest, "Subject\n%s\n", *n.Subject)
	}
	fmt.Fprintf(digest, "Timestamp\n%s\nTopicArn\n%s\nType\n%s\n", n.Timestamp, n.TopicArn, n.Type)
	signature, err := rsa.SignPKCS1v15(nil, s.key, hash, digest.Sum(nil))
	n.Signature = base64.StdEncoding.EncodeToString(signature)
	return err
}

func serveCertificate(w http.ResponseWriter, r *http.Request) {
	s, err := theSigner()
	if err != nil || r.URL.Path != s.path {
		http.NotFound(w, r)
		return
	}
	_ = pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: s.certificate})
}
