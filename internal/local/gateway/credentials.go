package gateway

import (
	"crypto/hmac"
	"crypto/rand"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/sctf/sctf/internal/iampolicy"
)

type session struct {
	principal   iampolicy.Principal
	credentials aws.Credentials
}

// Issue returns new credentials for a principal. With a lifetime of zero they never expire.
func (g *Gateway) Issue(p iampolicy.Principal, lifetime time.Duration) aws.Credentials {
	return g.Admit(p, aws.Credentials{
		AccessKeyID:     "ASIA" + rand.Text()[:16],
		SecretAccessKey: (rand.Text() + rand.Text())[:40],
		// STS promises no token below 4,096 bytes, and tokens need escaping in a URL.
		SessionToken: strings.Repeat(rand.Text()+"+/+/+/", 128)[2:] + "==",
	}, lifetime)
}

// Admit is Issue for keys that an emulator has made.
func (g *Gateway) Admit(p iampolicy.Principal, keys aws.Credentials, lifetime time.Duration) aws.Credentials {
	if keys.CanExpire = lifetime != 0; keys.CanExpire {
		keys.Expires = time.Now().Add(lifetime).UTC()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sessions[keys.AccessKeyID] = session{principal: p, credentials: keys}
	return keys
}

// Config returns an SDK configuration that calls the gateway, served at endpoint, as a principal.
func (g *Gateway) Config(endpoint, region string, p iampolicy.Principal) aws.Config {
	return aws.Config{
		Region:       region,
		BaseEndpoint: aws.String(endpoint),
		Credentials:  credentials.StaticCredentialsProvider{Value: g.Issue(p, 0)},
	}
}

func (c *Call) authenticate(sig signature) error {
	c.gateway.mu.Lock()
	s, known := c.gateway.sessions[sig.accessKey]
	c.gateway.mu.Unlock()
	if !known || !hmac.Equal([]byte(sig.token), []byte(s.credentials.SessionToken)) {
		return unknownKey
	}
	if err := sig.verify(c, s.credentials.SecretAccessKey); err != nil {
		return err
	}
	c.Principal = s.principal
	if s.credentials.Expired() {
		return expiredToken
	}
	return nil
}
