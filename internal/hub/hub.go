// Package hub admits requests, places their runs on hosts, and reconciles: it looks at each open
// run and does what package run decides. It keeps nothing between events and never waits for one.
package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/source/cloudformation"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/ssmcmd"
	"github.com/sctf/sctf/internal/trust"
)

// Config describes one hub.
type Config struct {
	Name             string
	TopicARN         string
	Buckets          s3store.Buckets
	TagKey, TagValue string
	Document         string
	RequireProof     bool
	LogLinkBase      string
	Timing           run.Timing
}

// ConfigFromEnv reads the function's environment, as the hub's template sets it.
func ConfigFromEnv(getenv func(string) string) (Config, error) {
	var problems []error
	need := func(name string) string {
		if getenv(name) == "" {
			problems = append(problems, fmt.Errorf("%s is not set", name))
		}
		return getenv(name)
	}
	c := Config{
		Name: need("SCTF_HUB_NAME"), TopicARN: need("SCTF_TOPIC_ARN"), Document: need("SCTF_DOCUMENT"),
		TagKey: need("TERRAFORM_SERVER_TAG_KEY"), TagValue: need("TERRAFORM_SERVER_TAG_VALUE"),
		Buckets: s3store.Buckets{
			State: need("SCTF_STATE_BUCKET"), Runs: need("TERRAFORM_SSM_COMMAND_BUCKET"),
			Output: need("COMMAND_OUTPUT_S3_BUCKET"), Config: need("WHITELISTED_TERRAFORM_ARTIFACT_BUCKET"),
		},
		LogLinkBase: getenv("SCTF_LOG_LINK_BASE"),
	}
	var err error
	if c.RequireProof, err = strconv.ParseBool(getenv("SCTF_REQUIRE_PROOF")); err != nil {
		problems = append(problems, errors.New("SCTF_REQUIRE_PROOF must be true or false"))
	}
	c.Timing, err = run.ParseTiming(getenv("SCTF_TIMING"))
	return c, errors.Join(append(problems, err)...)
}

// Hub handles the events of one hub.
type Hub struct {
	Config
	aws       aws.Config
	account   string
	store     *s3store.Store
	fleet     *ssmcmd.Fleet
	verifier  *trust.SNSVerifier
	responder *cloudformation.Responder
	log       *slog.Logger
	metrics   io.Writer
}

// New returns a hub. Metrics are written as lines in CloudWatch's embedded metric format.
func New(cfg aws.Config, c Config, log *slog.Logger, metrics io.Writer) (*Hub, error) {
	topic, err := arn.Parse(c.TopicARN)
	if err != nil {
		return nil, fmt.Errorf("the hub's topic %q: %w", c.TopicARN, err)
	}
	endpoint := aws.ToString(cfg.BaseEndpoint)
	return &Hub{
		Config: c, aws: cfg, account: topic.AccountID, log: log, metrics: metrics,
		store:     s3store.New(cfg, c.Buckets),
		fleet:     ssmcmd.New(cfg, c.TagKey, c.TagValue, c.Document),
		verifier:  trust.NewSNSVerifier(c.TopicARN, endpoint),
		responder: cloudformation.NewResponder(endpoint),
	}, nil
}

// Handle takes one Lambda event. An error asks Lambda to try again. Only an operator's question
// about a stack has a reply.
func (h *Hub) Handle(ctx context.Context, event json.RawMessage) (*spoke.Status, error) {
	var ev struct {
		DetailType string `json:"detail-type"`
		Detail     struct {
			Command  string `json:"command-id"`
			Instance string `json:"instance-id"`

			EC2InstanceID        string `json:"EC2InstanceId"`
			AutoScalingGroupName string
			LifecycleHookName    string

			spoke.StatusQuery
		}
	}
	if err := json.Unmarshal(event, &ev); err != nil {
		h.drop(ctx, s3store.UnknownEvent, "", err)
		return nil, nil
	}
	switch d := ev.Detail; ev.DetailType {
	case "Scheduled Event":
		return nil, h.Reconcile(ctx)
	case "EC2 Command Invocation Status-change Notification":
		return nil, h.commandEnded(ctx, d.Instance, d.Command)
	case "EC2 Instance-terminate Lifecycle Action":
		return nil, h.hostLeaving(ctx, d.EC2InstanceID, s3store.Departure{Group: d.AutoScalingGroupName, Hook: d.LifecycleHookName})
	case spoke.StatusDetailType:
		return new(d.Answer(ctx, h.aws, h.account)), nil
	}
	notifications, err := trust.Notifications(event)
	if err != nil {
		if ev.DetailType != "" {
			err = fmt.Errorf("the hub has no use for an event of type %.200q", ev.DetailType)
		}
		h.drop(ctx, s3store.UnknownEvent, "", err)
		return nil, nil
	}
	for _, n := range notifications {
		err = errors.Join(err, h.admit(ctx, n))
	}
	return nil, err
}
