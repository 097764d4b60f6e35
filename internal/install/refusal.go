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

// refusal says why CloudFormation failed the change set. For a name that is taken, the reason names
// only the check: the resource is in the change set's events, which Discard is about to delete.
func (p *Plan) refusal(ctx context.Context, reason string) error {
	var findings []string
	pages := cloudformation.NewDescribeEventsPaginator(p.in.stacks, &cloudformation.DescribeEventsInput{
		ChangeSetName: &p.changeSet, Filters: &types.EventFilter{FailedEvents: aws.Bool(true)},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			if strings.Contains(reason, "DescribeEvents") {
				reason += "\nThat needs cloudformation:DescribeEvents: " + awsconf.Cause(err)
			}
			break
		}
		for _, e := range page.OperationEvents {
			if e.ValidationStatusReason != nil {
				findings = append(findings, aws.ToString(e.LogicalResourceId)+": "+*e.ValidationStatusReason)
			}
		}
	}
	if len(findings) > 0 {
		reason = "its validation failed:\n  " + strings.Join(findings, "\n  ")
	}
	return fmt.Errorf("CloudFormation refused the change to stack %s: %s%s", p.Stack, reason, advice(reason, p.spoke))
}

// advice returns a line to follow one of CloudFormation's complaints, or nothing.
func advice(complaint string, spoke bool) string {
	taken := strings.Contains(complaint, "already exists")
	switch {
	case taken && spoke:
		return "\nRole names hold for the whole account. Where another stack has made a spoke's roles, add --param IamRegion=REGION, or none. " +
			"To update a launcher, give its stack as --stack."
	case taken:
		return "\nRole names hold for the whole account, so in any region a second hub needs --param NameSuffix=-NAME. " +
			"A deleted hub leaves its config bucket: delete that, or choose another ConfigBucketName."
	case strings.Contains(complaint, "Unrecognized resource types") && strings.Contains(complaint, "AWS::Lambda::Url"):
		return "\nThis region has no function URLs: add --param EnableLogLinks=false."
	case strings.Contains(strings.ToLower(complaint), "nat gateway is not available in this availability zone"):
		return "\nThis zone has no NAT gateways: name another with --param AvailabilityZone=ZONE, or add --param UsePrivateSubnet=false."
	}
	return ""
}
