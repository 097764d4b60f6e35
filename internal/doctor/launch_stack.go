package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/sctf/sctf/internal/awsconf"
)

// launchStack is a launch's stack in CloudFormation.
type launchStack struct {
	client *cloudformation.Client
	name   string
}

func (s launchStack) fail(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s stack %s: %s", verb, s.name, awsconf.Cause(err))
}

// start begins an operation. Ctrl-C does not cut the call off, so its outcome is always known.
func (s launchStack) start(ctx context.Context, op operation, template string) (err error) {
	ctx = context.WithoutCancel(ctx)
	switch op {
	case createStack:
		_, err = s.client.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: &s.name, TemplateBody: &template})
	case updateStack:
		_, err = s.client.UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: &s.name, TemplateBody: &template})
	default:
		return s.delete(ctx, nil)
	}
	return s.fail(strings.ToLower(op.name), err)
}

func (s launchStack) delete(ctx context.Context, retain []string) error {
	_, err := s.client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &s.name, RetainResources: retain})
	return s.fail("delete", err)
}

// describe reports a stack that does not exist as DELETE_COMPLETE.
func (s launchStack) describe(ctx context.Context) (types.Stack, error) {
	out, err := s.client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &s.name})
	switch {
	case err == nil && len(out.Stacks) == 0, awsconf.NoSuchStack(err):
		return types.Stack{StackStatus: types.StackStatusDeleteComplete}, nil
	case err != nil:
		return types.Stack{}, s.fail("look up", err)
	}
	return out.Stacks[0], nil
}

// hasFailed is true as soon as a rollback starts.
func hasFailed(status types.StackStatus) bool {
	return strings.Contains(string(status), "ROLLBACK") || strings.HasSuffix(string(status), "_FAILED")
}

// failure returns CloudFormation's reason for an operation's failure: the resource's, or else the stack's.
func (s launchStack) failure(ctx context.Context, op operation, stack types.Stack) (string, error) {
	// The events come newest first, and this stack has too few for a second page.
	out, err := s.client.DescribeStackEvents(ctx, &cloudformation.DescribeStackEventsInput{StackName: stack.StackId})
	if err != nil {
		return "", s.fail("read the events of", err)
	}
	reason := aws.ToString(stack.StackStatusReason)
	for _, e := range out.StackEvents {
		if aws.ToString(e.LogicalResourceId) == logicalID && string(e.ResourceStatus) == strings.ToUpper(op.name)+"_FAILED" {
			reason = aws.ToString(e.ResourceStatusReason)
		}
	}
	return reason, nil
}

func stackOutput(stack types.Stack, name string) string {
	for _, output := range stack.Outputs {
		if aws.ToString(output.OutputKey) == name {
			return aws.ToString(output.OutputValue)
		}
	}
	return ""
}
