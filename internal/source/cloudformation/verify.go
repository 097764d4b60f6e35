package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/trust"
)

// verify checks who is asking. It returns the request with what the launch role sees of its stack.
func (r *Receiver) verify(ctx context.Context, n trust.Notification, req run.Request) (run.Request, error) {
	stack := req.Target
	if err := checkAccounts(req, n.Attribute("AccountId")); err != nil {
		return req, err
	}
	if err := r.checkProof(ctx, n, stack.Account); err != nil {
		return req, err
	}
	role := spoke.Assume(r.aws, req.Spec.LaunchRole, r.topic.AccountID, "sctf-"+req.RunID(), stack.Region)
	seen, err := role.Stack(ctx, stack.Owner)
	if err != nil {
		return req, err
	}
	if !strings.HasSuffix(seen.Status, "_IN_PROGRESS") || seen.Status == "REVIEW_IN_PROGRESS" {
		return req, fmt.Errorf("stack %s has no operation in progress: it is %s", stack.Name, seen.Status)
	}
	req.Tags = seen.Tags
	req.Rollback = req.Kind == run.KindUpdate && seen.Status == "UPDATE_ROLLBACK_IN_PROGRESS"
	if req.Kind == run.KindDelete {
		req.UndoesCreate, err = undoesCreate(ctx, seen, role.Stack)
	}
	return req, err
}

// undoesCreate reports whether a stack deletes a resource to take its Create back. A nested stack that
// was complete is simply deleted, and only a stack above it shows the rollback.
func undoesCreate(ctx context.Context, stack spoke.Stack, lookUp func(context.Context, string) (spoke.Stack, error)) (bool, error) {
	for stack.Status == "DELETE_IN_PROGRESS" && stack.Parent != "" {
		var err error
		if stack, err = lookUp(ctx, stack.Parent); spoke.Transient(err) {
			return false, err
		} else if err != nil {
			return false, nil // A launch role that may see only its own stack can still delete.
		}
	}
	// The second status is that in which a rolled-back update deletes the resources that it had added.
	return stack.Status == "ROLLBACK_IN_PROGRESS" || stack.Status == "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", nil
}

// checkAccounts requires the stack, the launch role and the sender's own claim to name one account.
func checkAccounts(req run.Request, claimed string) error {
	stack := req.Target
	role, err := arn.Parse(req.Spec.LaunchRole)
	switch {
	case req.Spec.LaunchRole == "":
		return errors.New(req.Invalid)
	case err != nil || role.Service != "iam" || !strings.HasPrefix(role.Resource, "role/"):
		return fmt.Errorf("LaunchRoleArn wants the ARN of an IAM role, got %.200q", req.Spec.LaunchRole)
	case role.AccountID != stack.Account || role.Partition != stack.Partition:
		return fmt.Errorf("LaunchRoleArn %s is not in the stack's own account %s", req.Spec.LaunchRole, stack.Account)
	case claimed != "" && claimed != stack.Account:
		return fmt.Errorf("the request came from account %.20s, but the stack is in account %s", claimed, stack.Account)
	}
	return nil
}

func (r *Receiver) checkProof(ctx context.Context, n trust.Notification, account string) error {
	proof := n.Attribute("SenderProof")
	if proof == "" && r.requireProof {
		return errors.New("the request carries no proof of its sender: use the spoke's TerraformLaunchHandler as ServiceToken, or set AllowUnprovenSenders on the hub")
	} else if proof == "" {
		return nil
	}
	sender, err := trust.ProvenAccount(ctx, r.aws, r.topic.String(), n.Message, proof)
	if err == nil && sender != account {
		return fmt.Errorf("the sender is proven to be account %s, but the stack is in account %s", sender, account)
	}
	return err
}
