package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
)

const diskKeyRemedy = "in the key's policy, allow the role " + scalingRole +
	" kms:Encrypt, kms:Decrypt, kms:ReEncrypt*, kms:GenerateDataKey*, kms:DescribeKey and kms:CreateGrant"

// checkDiskKey refuses a default EBS key that Auto Scaling certainly cannot use for a server's disk.
func (in *Installer) checkDiskKey(ctx context.Context) error {
	setting, err := ec2.NewFromConfig(in.cfg).GetEbsDefaultKmsKeyId(ctx, nil)
	if err != nil {
		return nil // The group will say, if it matters.
	}
	key := aws.ToString(setting.KmsKeyId)
	if key == "" || strings.HasSuffix(key, "alias/aws/ebs") {
		return nil
	}
	client := kms.NewFromConfig(in.cfg)
	usable := false
	described, err := client.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &key})
	if err == nil {
		if state := described.KeyMetadata.KeyState; state != types.KeyStateEnabled {
			return fmt.Errorf("the account's default key for EBS, %s, is %s, so no server could start: enable it, or choose another default", key, state)
		}
		usable, err = scalingMayUse(ctx, client, described.KeyMetadata)
	}
	switch {
	case err != nil:
		in.sayf("Warning: the account's default key for EBS, %s, could not be checked. If no server starts: %s.", key, diskKeyRemedy)
	case !usable:
		return fmt.Errorf("the account's default key for EBS, %s, is closed to Auto Scaling, so no server could start: %s. If there is no such role yet, first run `%s`",
			key, diskKeyRemedy, createScalingRole)
	}
	return nil
}

// scalingMayUse reports whether a statement or a grant could apply to Auto Scaling's role. One for
// the whole account does not, because that role's own policy has nothing for KMS.
func scalingMayUse(ctx context.Context, client *kms.Client, key *types.KeyMetadata) (bool, error) {
	if key.KeyManager == types.KeyManagerTypeAws {
		return true, nil
	}
	couldBeScaling := func(principal string) bool { return principal == "*" || strings.HasSuffix(principal, "/"+scalingRole) }
	out, err := client.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: key.Arn, PolicyName: aws.String("default")})
	if err != nil {
		return false, err
	}
	var policy document
	if err := json.Unmarshal([]byte(aws.ToString(out.Policy)), &policy); err != nil {
		return false, err
	}
	for _, s := range policy.Statement {
		if s.Effect == "Allow" && slices.ContainsFunc(s.Principal["AWS"], couldBeScaling) {
			return true, nil
		}
	}
	for pages := kms.NewListGrantsPaginator(client, &kms.ListGrantsInput{KeyId: key.Arn}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(page.Grants, func(g types.GrantListEntry) bool { return couldBeScaling(aws.ToString(g.GranteePrincipal)) }) {
			return true, nil
		}
	}
	return false, nil
}
