// Package gatewaytest serves an empty gateway to the tests of the services that are built on it.
package gatewaytest

import (
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local/gateway"
)

// The accounts that tests use.
const (
	Hub   = "111111111111"
	Spoke = "222222222222"
)

// Server is a gateway on a loopback port.
type Server struct {
	*gateway.Gateway
	URL string
}

// Start serves a gateway until the test ends.
func Start(t testing.TB) Server {
	g := gateway.New(&iampolicy.Directory{})
	server := httptest.NewServer(g)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return Server{Gateway: g, URL: server.URL}
}

// As configures clients that call as a principal and never retry.
func (s Server) As(p iampolicy.Principal) aws.Config {
	cfg := s.Config(s.URL, "us-east-1", p)
	cfg.RetryMaxAttempts = 1
	return cfg
}

// AsRole makes a role in the hub from policy statements, and configures clients that call as it.
func (s Server) AsRole(name, statements string) aws.Config {
	arn := "arn:aws:iam::" + Hub + ":role/" + name
	s.IAM.PutRole(iampolicy.Role{ARN: arn, Policies: []iampolicy.Policy{iampolicy.MustParse(`{"Statement":[` + statements + `]}`)}})
	return s.As(iampolicy.Session(arn, "test"))
}

// Want stops the test unless err has that AWS error code; the code "" stands for success.
func Want(t testing.TB, code string, err error) {
	t.Helper()
	if awsconf.Code(err) != code || (err == nil) != (code == "") {
		t.Fatalf("got error %v, want code %q", err, code)
	}
}
