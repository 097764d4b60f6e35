package cloudformation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/trust"
)

// Lambda tries a failed event again after one minute, and two more. An event older than lastTry
// may not come back, and one with less than a retry's wait left would come back too late.
const (
	lastTry   = 150 * time.Second
	retryWait = time.Minute
	// admitLimit leaves time to answer inside the function's timeout.
	admitLimit = 60 * time.Second
)

// errHandlerAsToken is why a request that SNS has not signed gets no answer.
var errHandlerAsToken = errors.New("the request was sent to the hub's handler itself: use the spoke's launcher, TerraformLaunchHandler, as ServiceToken")

// Hub is where a message goes once it is known what it is.
type Hub interface {
	Submit(ctx context.Context, req run.Request) error
	Refuse(ctx context.Context, req run.Request, cause error) error
	Drop(ctx context.Context, kind s3store.DropKind, owner string, cause error)
}

// Receiver takes the messages of a hub's topic.
type Receiver struct {
	source       *Source
	hub          Hub
	aws          aws.Config
	topic        arn.ARN
	requireProof bool
	verifier     *trust.SNSVerifier
	log          *slog.Logger
}

// NewReceiver returns the receiver of a topic. With requireProof, a sender must prove its account.
func NewReceiver(cfg aws.Config, hub Hub, topicARN string, requireProof bool, log *slog.Logger) (*Receiver, error) {
	topic, err := arn.Parse(topicARN)
	if err != nil {
		return nil, fmt.Errorf("the hub's topic %q: %w", topicARN, err)
	}
	return &Receiver{
		source: New(cfg), hub: hub, aws: cfg, topic: topic, requireProof: requireProof, log: log,
		verifier: trust.NewSNSVerifier(topicARN, aws.ToString(cfg.BaseEndpoint)),
	}, nil
}

// Receive takes a delivery from SNS, or an operator's question about a stack, which has a reply.
// It drops a request that came without the topic. For any other event it returns
// run.ErrUnknownEvent.
func (r *Receiver) Receive(ctx context.Context, event json.RawMessage) (json.RawMessage, error) {
	var question struct {
		DetailType string `json:"detail-type"`
		Detail     StatusQuery
	}
	if json.Unmarshal(event, &question) == nil && question.DetailType == StatusDetailType {
		return json.Marshal(question.Detail.Answer(ctx, r.aws, r.topic.AccountID))
	}
	notifications, err := trust.Notifications(event)
	if err != nil {
		if req, unparsed := Parse(event, time.Now()); unparsed == nil {
			r.hub.Drop(ctx, s3store.DroppedMessage, req.Target.Owner, errHandlerAsToken)
			return nil, nil
		}
		return nil, fmt.Errorf("%w: %w", run.ErrUnknownEvent, err)
	}
	for _, n := range notifications {
		err = errors.Join(err, r.receive(ctx, n))
	}
	return nil, err
}

// receive submits, refuses or drops one notification. An error asks Lambda to try again.
func (r *Receiver) receive(ctx context.Context, n trust.Notification) error {
	now := time.Now()
	sent, err := time.Parse(time.RFC3339, n.Timestamp)
	if err != nil || sent.After(now) {
		sent = now
	}
	unsigned := r.verifier.Verify(ctx, n)
	req, err := Parse([]byte(n.Message), sent)
	if unsigned != nil && !errors.Is(unsigned, trust.ErrTransient) {
		err = unsigned
	}
	// In these two cases there is nobody whom it would be safe to answer.
	if err != nil {
		r.hub.Drop(ctx, s3store.DroppedMessage, req.Target.Owner, err)
		return nil
	}
	if err := r.source.Check(req); err != nil {
		r.hub.Drop(ctx, s3store.UnknownResponseURL, req.Target.Owner, err)
		return nil
	}

	limited, cancel := context.WithTimeout(ctx, admitLimit)
	defer cancel()
	cause := unsigned
	if cause == nil {
		req, cause = r.verify(limited, n, req)
	}
	if cause == nil {
		cause = r.hub.Submit(limited, req)
		if !errors.Is(cause, run.ErrUnrecorded) {
			return cause
		}
	}
	passing := errors.Is(cause, trust.ErrTransient) || errors.Is(cause, run.ErrUnrecorded) || spoke.Transient(cause) || limited.Err() != nil
	switch {
	case passing && now.Sub(sent) < lastTry && now.Add(retryWait).Before(req.Deadline):
		r.log.Warn("request will be tried again", "run", req.RunID(), "cause", cause)
		return cause
	case !RealRegion(req.Target.Region, r.aws.Region):
		r.hub.Drop(ctx, s3store.UnknownResponseURL, req.Target.Owner, fmt.Errorf("region %s is not known, so this refusal was not sent: %w", req.Target.Region, cause))
		return nil
	}
	return r.hub.Refuse(ctx, req, cause)
}
