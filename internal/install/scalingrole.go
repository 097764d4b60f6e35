package install

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/sctf/sctf/internal/awsconf"
)

const (
	scalingRole       = "AWSServiceRoleForAutoScaling"
	scalingService    = "autoscaling.amazonaws.com"
	createScalingRole = "aws iam create-service-linked-role --aws-service-name " + scalingService
)

// ensureScalingRole makes the role that Auto Scaling starts servers with. An account's first group
// would make it too, but can then use it before IAM has spread it.
func (in *Installer) ensureScalingRole(ctx context.Context) {
	client := iam.NewFromConfig(in.cfg)
	if _, err := client.GetRole(ctx, &iam.GetRoleInput{RoleName: aws.String(scalingRole)}); awsconf.Code(err) != "NoSuchEntity" {
		return
	}
	in.sayf("Creating Auto Scaling's role %s", scalingRole)
	if _, err := client.CreateServiceLinkedRole(ctx, &iam.CreateServiceLinkedRoleInput{AWSServiceName: aws.String(scalingService)}); err != nil {
		in.sayf("Warning: %s was not created (%s). No server starts until an administrator runs `%s`.", scalingRole, awsconf.Cause(err), createScalingRole)
	}
}
