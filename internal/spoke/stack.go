package spoke

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/sctf/sctf/internal/awsconf"
)

// Stack is what the launch role sees of a CloudFormation stack.
type Stack struct {
	Status string
	Tags   map[string]string
	// Parent is the id of the stack that this one is nested in, if any.
	Parent string
}

// Stack looks a stack up by id. CloudFormation shows a deleted one as DELETE_COMPLETE for 90 days;
// after that, or if it never existed, the error is ErrStackGone.
func (r *Role) Stack(ctx context.Context, stackID string) (Stack, error) {
	out, err := cloudformation.NewFromConfig(r.cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &stackID})
	switch {
	case err == nil:
	case awsconf.NoSuchStack(err):
		out = &cloudformation.DescribeStacksOutput{}
	default:
		return Stack{}, r.failed("cannot look up stack "+stackID, "cloudformation:DescribeStacks", err)
	}
	for _, found := range out.Stacks {
		if aws.ToString(found.StackId) != stackID {
			continue
		}
		stack := Stack{Status: string(found.StackStatus), Parent: aws.ToString(found.ParentId), Tags: map[string]string{}}
		for _, tag := range found.Tags {
			stack.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
		return stack, nil
	}
	return Stack{}, &callError{text: fmt.Sprintf("launch role %s sees no stack %s", r.arn, stackID), kind: ErrStackGone}
}
