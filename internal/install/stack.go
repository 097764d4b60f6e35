package install

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/sctf/sctf/internal/awsconf"
)

const migrationGuide = "docs/migrate-from-2018.md"

// stack is what CloudFormation holds under a name. A stack that was never deployed has no id.
type stack struct {
	name, id, parent    string
	parameters, outputs map[string]string
	// resources maps logical ids to physical ones.
	resources map[string]string
}

func (s *stack) exists() bool { return s.id != "" }

func (s *stack) has(logicalID string) bool {
	_, ok := s.resources[logicalID]
	return ok
}

// from2018 relies on checkKind having passed.
func (s *stack) from2018() bool {
	_, ours := s.parameters["Architecture"]
	return s.exists() && !ours
}

func (in *Installer) findStack(ctx context.Context, name string) (*stack, error) {
	out, err := in.stacks.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	switch {
	case err == nil && len(out.Stacks) == 0, awsconf.NoSuchStack(err):
		return &stack{name: name}, nil
	case err != nil:
		return nil, fmt.Errorf("look up stack %s: %s", name, awsconf.Cause(err))
	}
	found := out.Stacks[0]
	name = aws.ToString(found.StackName)
	switch status := found.StackStatus; {
	case status == types.StackStatusReviewInProgress: // Only a change set that nobody ran.
		return &stack{name: name}, nil
	case strings.HasSuffix(string(status), "_IN_PROGRESS"):
		return nil, fmt.Errorf("stack %s is %s: wait until it has finished", name, status)
	case status == types.StackStatusRollbackComplete, status == types.StackStatusRollbackFailed, status == types.StackStatusDeleteFailed:
		return nil, fmt.Errorf("stack %s is %s and cannot be updated: run `aws cloudformation delete-stack --stack-name %[1]s` first", name, status)
	}
	s := &stack{
		name: name, id: aws.ToString(found.StackId), parent: aws.ToString(found.ParentId),
		parameters: map[string]string{}, outputs: map[string]string{}, resources: map[string]string{},
	}
	for _, p := range found.Parameters {
		s.parameters[aws.ToString(p.ParameterKey)] = aws.ToString(p.ParameterValue)
	}
	for _, o := range found.Outputs {
		s.outputs[aws.ToString(o.OutputKey)] = aws.ToString(o.OutputValue)
	}
	var stuck []string
	for pages := cloudformation.NewListStackResourcesPaginator(in.stacks, &cloudformation.ListStackResourcesInput{StackName: &s.id}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the resources of stack %s: %s", name, awsconf.Cause(err))
		}
		for _, r := range page.StackResourceSummaries {
			s.resources[aws.ToString(r.LogicalResourceId)] = aws.ToString(r.PhysicalResourceId)
			if r.ResourceStatus == types.ResourceStatusUpdateFailed && !strings.Contains(aws.ToString(r.ResourceStatusReason), "cancelled") {
				stuck = append(stuck, aws.ToString(r.LogicalResourceId))
			}
		}
	}
	if found.StackStatus == types.StackStatusUpdateRollbackFailed {
		return nil, errRollbackFailed(name, stuck)
	}
	return s, nil
}

// errRollbackFailed says how to go on. A 2018 function can never be rolled back, only skipped.
func errRollbackFailed(name string, stuck []string) error {
	remedy := "run `aws cloudformation continue-update-rollback --stack-name " + name + "`"
	if len(stuck) > 0 {
		remedy += ", with `--resources-to-skip " + strings.Join(stuck, " ") + "` if they cannot be rolled back"
	}
	return fmt.Errorf("stack %s is UPDATE_ROLLBACK_FAILED: %s. Then install again", name, remedy)
}

// checkKind refuses a stack that the template would gut rather than update.
func (s *stack) checkKind(spoke bool) error {
	isHub := s.has("TerraformLambdaSnsTopic") && s.has("TerraformLambda")
	switch {
	case !s.exists():
		return nil
	case s.parent != "":
		return fmt.Errorf("stack %s is nested in %s, whose next update would undo this one: see %s", s.name, s.parent, migrationGuide)
	case s.has("TerraformFulfillmentServer"):
		return fmt.Errorf("stack %s holds the 2018 hub as a nested stack, which cannot be updated in place: see %s", s.name, migrationGuide)
	case spoke && isHub:
		return fmt.Errorf("stack %s is a hub: leave out --spoke, or give the spoke another --stack", s.name)
	case spoke && !s.has("TerraformLaunchLambda") && s.has("TerraformLaunchLambdaRole"):
		return fmt.Errorf("stack %s holds a 2018 spoke's roles, which stay as they are: give --stack the stack of its TerraformLaunchHandler", s.name)
	case spoke && !s.has("TerraformLaunchLambda"):
		return fmt.Errorf("stack %s exists and is not a spoke: choose another --stack", s.name)
	case !spoke && s.has("TerraformLaunchLambda"):
		return fmt.Errorf("stack %s is a spoke: add --spoke, or give the hub another --stack", s.name)
	case !spoke && !isHub:
		return fmt.Errorf("stack %s exists and is not a hub: choose another --stack", s.name)
	}
	return nil
}
