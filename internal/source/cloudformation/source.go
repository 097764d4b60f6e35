// Package cloudformation is the source for Custom::TerraformStack. It reads CloudFormation's
// requests, checks who is asking, chooses physical ids, and fits and sends the answers. No other
// package knows that protocol.
package cloudformation

import (
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sctf/sctf/internal/run"
)

// Name is this source in a request.
const Name run.Source = "cloudformation"

// DeadlineName is the property that limits a request's time.
const DeadlineName = "ServiceTimeout"

// Source answers CloudFormation, and no other address.
type Source struct {
	endpoint string
	client   *http.Client
}

// New returns the source. With an endpoint configured, CloudFormation's bucket is expected under it.
func New(cfg aws.Config) *Source {
	return &Source{endpoint: strings.TrimSuffix(aws.ToString(cfg.BaseEndpoint), "/"), client: &http.Client{
		Timeout:       10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}
