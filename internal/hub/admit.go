package hub

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/source/cloudformation"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/trust"
)

// Lambda tries a failed event again after one minute, and two more. An event older than lastTry
// may not come back, and one with less than a retry's wait left would come back too late.
const (
	lastTry   = 150 * time.Second
	retryWait = time.Minute
	// admitLimit leaves time to answer inside the function's timeout.
	admitLimit  = 60 * time.Second
	refuseLimit = 20 * time.Second
)

// errUnrecorded marks a genuine request whose record could not be written.
var errUnrecorded = errors.New("the hub could not record the request")

// admit turns a notification into a run, or turns it away.
func (h *Hub) admit(ctx context.Context, n trust.Notification) error {
	now := time.Now()
	sent, err := time.Parse(time.RFC3339, n.Timestamp)
	if err != nil || sent.After(now) {
		sent = now
	}
	unsigned := h.verifier.Verify(ctx, n)
	req, err := cloudformation.Parse([]byte(n.Message), sent)
	if unsigned != nil && !errors.Is(unsigned, trust.ErrTransient) {
		err = unsigned
	}
	// In these two cases there is nobody whom it would be safe to answer.
	if err != nil {
		h.drop(ctx, s3store.DroppedMessage, req.Stack.ID, err)
		return nil
	}
	if err := h.responder.Check(req); err != nil {
		h.drop(ctx, s3store.UnknownResponseURL, req.Stack.ID, err)
		return nil
	}

	limited, cancel := context.WithTimeout(ctx, admitLimit)
	defer cancel()
	if err = unsigned; err == nil {
		err = h.verify(limited, n, &req)
	}
	if err == nil {
		if _, err = h.Submit(limited, req); !errors.Is(err, errUnrecorded) {
			return err
		}
	}
	passing := errors.Is(err, trust.ErrTransient) || errors.Is(err, errUnrecorded) || spoke.Transient(err) || limited.Err() != nil
	if passing && now.Sub(sent) < lastTry && now.Add(retryWait).Before(req.Deadline) {
		h.log.Warn("request will be tried again", "run", req.RunID(), "cause", err)
		return err
	}
	return h.refuse(ctx, req, err)
}

// verify checks who is asking, and adds what the launch role sees of the stack to the request.
func (h *Hub) verify(ctx context.Context, n trust.Notification, req *run.Request) error {
	stack := req.Stack
	role, err := arn.Parse(req.Spec.LaunchRole)
	switch claimed := n.Attribute("AccountId"); {
	case req.Spec.LaunchRole == "":
		return errors.New(req.Invalid)
	case err != nil || role.Service != "iam" || !strings.HasPrefix(role.Resource, "role/"):
		return fmt.Errorf("LaunchRoleArn wants the ARN of an IAM role, got %.200q", req.Spec.LaunchRole)
	case role.AccountID != stack.Account || role.Partition != stack.Partition:
		return fmt.Errorf("LaunchRoleArn %s is not in the stack's own account %s", req.Spec.LaunchRole, stack.Account)
	case claimed != "" && claimed != stack.Account:
		return fmt.Errorf("the request came from account %.20s, but the stack is in account %s", claimed, stack.Account)
	}

	if proof := n.Attribute("SenderProof"); proof != "" {
		sender, err := trust.ProvenAccount(ctx, h.aws, h.TopicARN, n.Message, proof)
		if err != nil {
			return err
		}
		if sender != stack.Account {
			return fmt.Errorf("the sender is proven to be account %s, but the stack is in account %s", sender, stack.Account)
		}
	} else if h.RequireProof {
		return errors.New("the request carries no proof of its sender: use the spoke's TerraformLaunchHandler as ServiceToken, or set AllowUnprovenSenders on the hub")
	}

	seen, err := spoke.Assume(h.aws, req.Spec.LaunchRole, h.account, "sctf-"+req.RunID(), stack.Region).Stack(ctx, stack.ID)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(seen.Status, "_IN_PROGRESS") || seen.Status == "REVIEW_IN_PROGRESS" {
		return fmt.Errorf("stack %s has no operation in progress: it is %s", stack.Name, seen.Status)
	}
	req.StackTags = seen.Tags
	req.Rollback = req.Kind == run.KindUpdate && seen.Status == "UPDATE_ROLLBACK_IN_PROGRESS"
	return nil
}

// Submit records a request whose sender has been checked, takes its run as far as it can go now,
// and returns the run's id. A request that is known already is only moved along.
func (h *Hub) Submit(ctx context.Context, req run.Request) (string, error) {
	if _, err := h.store.Artifact(req.Spec.ArtifactURL); err != nil && req.Invalid == "" {
		req.Invalid = err.Error()
	}
	if req.Rollback {
		// A rollback runs saved bytes, whatever its properties would mean today.
		req.Invalid = ""
	}
	item := &openRun{Record: run.New(req, s3store.NewLogToken(), time.Now())}
	id := item.ID
	var err error
	if item.tag, err = h.store.CreateRun(ctx, item.Record); errors.Is(err, s3store.ErrConflict) {
		item, err = h.load(ctx, id)
	}
	if err != nil {
		return id, fmt.Errorf("%w: %w", errUnrecorded, err)
	}
	h.log.Info("request admitted", "run", id, "type", req.Kind, "stack", req.Stack.ID, "resource", req.LogicalID)
	p := h.newPass()
	_, err = p.advance(ctx, item)
	return id, errors.Join(err, p.dispatch(ctx))
}

// refuse answers a request that will not run. It changes no record, so it cannot touch a genuine run.
func (h *Hub) refuse(ctx context.Context, req run.Request, cause error) error {
	log := h.log.With("run", req.RunID(), "type", req.Kind, "stack", req.Stack.ID, "resource", req.LogicalID)
	if !cloudformation.RealRegion(req.Stack.Region, h.aws.Region) {
		h.drop(ctx, s3store.UnknownResponseURL, req.Stack.ID, fmt.Errorf("region %s is not known, so this refusal was not sent: %w", req.Stack.Region, cause))
		return nil
	}
	looking, stop := context.WithTimeout(ctx, refuseLimit)
	defer stop()
	_, _, unread := h.store.Run(looking, req.RunID())
	res, state, busy, err := h.occupancy(looking, req.ResourceID())
	if unread == nil || res != nil && res.Latest.Run == req.RunID() {
		// SNS repeats deliveries, and the run that is on record has its own answer.
		log.Info("refused copy of an admitted request ignored", "cause", cause)
		return nil
	}
	result := run.Refuse(req, cause.Error(), res, state, busy)
	if err != nil {
		log.Warn("resource could not be looked at", "cause", err)
		result = run.Unsure(req, "verify", cause.Error())
	}
	log.Warn("request refused", "cause", cause, "answer", result.Status)

	// No record exists for reconcile to deliver from, so this is the one place that retries.
	sending, cancel := context.WithTimeout(ctx, refuseLimit)
	defer cancel()
	err = h.responder.Deliver(sending, req, result, h.Timing.Retry)
	if cloudformation.Outcome(req, err, time.Now()) == run.Undeliverable {
		h.drop(ctx, s3store.DroppedMessage, req.Stack.ID, fmt.Errorf("%w; the request was refused: %w", err, cause))
		return nil
	}
	return err
}

// occupancy looks at what a resource has: a record, a state, and a run that is not answered yet.
func (h *Hub) occupancy(ctx context.Context, resourceID string) (res *run.Resource, facts run.StateFacts, busy bool, err error) {
	if res, _, err = h.store.Resource(ctx, resourceID); err != nil {
		return nil, facts, false, err
	}
	state, err := h.store.State(ctx, resourceID)
	if err != nil || res == nil || res.Latest.Outcome != "" {
		return res, state.StateFacts, false, err
	}
	latest, _, err := h.store.Run(ctx, res.Latest.Run)
	return res, state.StateFacts, err != nil || latest.Result == nil, err
}
