package e2e_test

import (
	"regexp"
	"testing"

	"github.com/sctf/sctf/deploy"
	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
)

// Such a topic signs with SHA-256, and SNS still tells the handler that the version is 1.
func TestHubWithATopicOfSignatureVersion2ServesARequest(t *testing.T) {
	t.Parallel()
	w := harness.Start(t, func(o *local.Options) {
		o.HubTemplate = regexp.MustCompile(`SignatureVersion: "\d"`).ReplaceAll(deploy.Hub, []byte(`SignatureVersion: "2"`))
	})
	if w.Topic.SignatureVersion != "2" {
		t.Fatalf("the edited topic has signature version %q", w.Topic.SignatureVersion)
	}
	s := newFileStack(w)
	s.Deploy(s.text("one")).Want(cfn.CreateComplete)
}
