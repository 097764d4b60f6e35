package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/ops"
	"github.com/sctf/sctf/internal/s3store"
)

// DefaultLaunchTimeout leaves a new server time to install its engine, and the hub, which looks
// once a minute, time to say why a run did not start.
const DefaultLaunchTimeout = 5 * time.Minute

// LaunchOptions say where to launch.
type LaunchOptions struct {
	// Exam is the hub. Its RoleConfig holds the spoke's credentials and region, and its LaunchRole
	// defaults to the spoke's sample role.
	Exam Exam
	// Stack is empty for a new launch, or names an earlier one to clean up after.
	Stack string
	// Timeout is the ServiceTimeout.
	Timeout time.Duration
	// HubFlags and SpokeFlags name the hub and the spoke in the commands that a remedy suggests.
	HubFlags, SpokeFlags string
	// Progress hears of each step as it starts.
	Progress func(text string)
}

// Launch sends one small stack through a spoke and its hub.
type Launch struct {
	LaunchOptions
	// earlier is true where only an earlier launch is cleaned up after.
	earlier        bool
	launcher, role string
	stack          launchStack
	store          *s3store.Store
	hub            *ops.Hub
}

// NewLaunch finds the spoke's account, and refuses a stack that is not a launch's. It changes nothing.
func NewLaunch(ctx context.Context, o LaunchOptions) (*Launch, error) {
	earlier := o.Stack != ""
	o.Stack = cmp.Or(o.Stack, launchPrefix+strings.ToLower(rand.Text()[:8]))
	if err := CheckLaunchName(o.Stack); err != nil {
		return nil, err
	}
	spoke, outputs := o.Exam.RoleConfig, o.Exam.Outputs
	caller, err := sts.NewFromConfig(spoke).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("find the spoke's account: %s", awsconf.Cause(err))
	}
	topic, err := arn.Parse(outputs["TerraformLambdaSnsTopic"])
	if err != nil {
		return nil, fmt.Errorf("read the hub's output TerraformLambdaSnsTopic: %w", err)
	}
	account, suffix := aws.ToString(caller.Account), strings.TrimPrefix(topic.Resource, "terraform-commands-topic")
	role := cmp.Or(o.Exam.LaunchRole, fmt.Sprintf("arn:%s:iam::%s:role/TerraformResourceCreationRole%s", topic.Partition, account, suffix))
	parsed, err := arn.Parse(role)
	if err != nil || parsed.Service != "iam" || !strings.HasPrefix(parsed.Resource, "role/") {
		return nil, fmt.Errorf("--launch-role %q is not a role's ARN: give it as arn:aws:iam::ACCOUNT:role/NAME", role)
	}
	if check := judgeRoleName(parsed); check.Status == Fail && !earlier {
		return nil, fmt.Errorf("%s. %s", check.Detail, check.Remedy)
	}
	if parsed.AccountID != account {
		return nil, fmt.Errorf("launch role %s is not in account %s, where the stack would be: add --role-profile with a profile of the role's account", role, account)
	}
	buckets := s3store.Buckets{State: outputs["StateBucket"], Runs: outputs["RunBucket"], Output: outputs["OutputBucket"], Config: outputs["ConfigBucket"]}
	l := &Launch{
		LaunchOptions: o,
		earlier:       earlier,
		launcher:      fmt.Sprintf("arn:%s:lambda:%s:%s:function:TerraformLaunchHandler%s", topic.Partition, spoke.Region, account, suffix),
		role:          role,
		stack:         launchStack{cloudformation.NewFromConfig(spoke), o.Stack},
		store:         s3store.New(o.Exam.Config, buckets),
		hub: ops.New(o.Exam.Config, ops.Settings{
			Buckets: buckets, SigningKey: outputs["SigningKey"], Handler: outputs["HandlerFunction"],
			Warn: func(string) {}, // The checks say all that its warnings would.
		}),
	}
	if err := l.checkRuns(ctx, account); err != nil {
		return nil, err
	}
	if earlier {
		if err := l.checkStack(ctx); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *Launch) target() ops.Target { return ops.Target{Stack: l.Stack} }

func (l *Launch) runs(ctx context.Context) ([]ops.Run, error) { return l.hub.Runs(ctx, l.target(), 0) }

// Run creates, updates and deletes the stack, and returns a check for each hop up to the first that
// failed. If it is interrupted, or cannot go on for a cause that says nothing about the hub, it
// returns the hops that passed and a failed check that says so. Call CleanUp afterwards.
func (l *Launch) Run(ctx context.Context) []Check {
	// A write that Ctrl-C cut off could still land after CleanUp has looked.
	artifact, err := l.store.PutArtifact(context.WithoutCancel(ctx), l.artifactKey(), launchModule(l.Exam.Outputs["TerraformVersion"]))
	if err != nil {
		return unfinishedChecks(nil, stopped("upload the product", err))
	}
	proofs := map[hop]string{}
	for _, op := range operations {
		if ctx.Err() != nil {
			return unfinishedChecks(proofs, interrupted("before "+op.name))
		}
		l.Progress(fmt.Sprintf("%s stack %s", op.doing, l.Stack))
		e, err := l.perform(ctx, op, artifact)
		if ctx.Err() != nil {
			return unfinishedChecks(merged(proofs, l.proofsSoFar(ctx, op)), interrupted("during "+op.name))
		}
		if err != nil {
			return unfinishedChecks(merged(proofs, l.proofsSoFar(ctx, op)), stopped(op.name, err))
		}
		proofs = merged(proofs, e.proofs())
		if f := e.diagnose(); f != nil {
			return hopChecks(proofs, f)
		}
	}
	return hopChecks(proofs, nil)
}

// merged keeps the earlier proof of each hop.
func merged(earlier, later map[hop]string) map[hop]string {
	all := map[hop]string{}
	maps.Copy(all, later)
	maps.Copy(all, earlier)
	return all
}

// poll calls done, often at first and then every two seconds, until it reports true or fails.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 100 * time.Millisecond; ; pause = min(pause*5/4, 2*time.Second) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
