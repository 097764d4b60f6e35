package install

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// freePlanTypes are, for each architecture, the allowed types nearest to the default.
var freePlanTypes = map[string]string{"x86_64": "c7i-flex.large", "arm64": "t4g.small"}

func freePlanRemedy(architecture string) string {
	return fmt.Sprintf("add --param InstanceType=%s, or move the account to the paid plan", freePlanTypes[architecture])
}

// chooseInstanceType returns the settled InstanceType, unless the account's plan forbids it. Then
// a default gives way to an allowed type, and the user's own choice is refused.
func (in *Installer) chooseInstanceType(ctx context.Context, r Request, current *stack, settled string) (string, error) {
	if settled == current.parameters["InstanceType"] || !in.onFreePlan(ctx) {
		return settled, nil
	}
	if _, given := r.Parameters["InstanceType"]; !given {
		allowed := freePlanTypes[r.Code.Architecture]
		in.sayf("This account is on the Free plan, which does not allow %s, so InstanceType is %s.", settled, allowed)
		return allowed, nil
	}
	out, err := ec2.NewFromConfig(in.cfg).DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(settled)}})
	if err == nil && len(out.InstanceTypes) > 0 && !aws.ToBool(out.InstanceTypes[0].FreeTierEligible) {
		return "", fmt.Errorf("this account is on the Free plan, which does not allow InstanceType %s: %s", settled, freePlanRemedy(r.Code.Architecture))
	}
	return settled, nil
}

// onFreePlan reports whether the account is known to be on the Free plan. An account from before
// the plans, or credentials without freetier:GetAccountPlanState, get an error instead of a plan.
func (in *Installer) onFreePlan(ctx context.Context) bool {
	if in.partition != "aws" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := in.planRequest(ctx)
	if err != nil {
		return false
	}
	resp, err := in.cfg.HTTPClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	var plan struct {
		Type string `json:"accountPlanType"`
	}
	return json.NewDecoder(resp.Body).Decode(&plan) == nil && plan.Type == "FREE"
}

// planRequest is a signed GetAccountPlanState, the one call that sctf makes to the Free Tier API.
func (in *Installer) planRequest(ctx context.Context) (*http.Request, error) {
	const body = "{}"
	endpoint := cmp.Or(aws.ToString(in.cfg.BaseEndpoint), "https://freetier.us-east-1.api.aws/")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-amz-json-1.0")
	req.Header.Set("X-Amz-Target", "AWSFreeTierService.GetAccountPlanState")
	credentials, err := in.cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	return req, v4.NewSigner().SignHTTP(ctx, credentials, req, digest, "freetier", "us-east-1", time.Now())
}
