package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/tfrun"
)

// lendCredentials gives Terraform its two identities, and keeps them fresh while the job lives.
func (j *job) lendCredentials(ctx context.Context) error {
	if !j.state.Exists {
		if err := j.store.EnsureState(ctx, j.resourceID); err != nil {
			return err
		}
	}
	backend := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(j.aws), j.StateRole, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = "sctf-"+j.runID, time.Hour
		o.Policy = new(j.store.StatePolicy(j.req.Stack.Partition, j.resourceID, j.BucketKey))
	})
	return errors.Join(j.lend(ctx, tfrun.Launch, j.role.Credentials), j.lend(ctx, tfrun.State, backend.Retrieve))
}

func (j *job) lend(ctx context.Context, profile tfrun.Profile, assume func(context.Context) (aws.Credentials, error)) error {
	renew := func(ctx context.Context) (next time.Duration, err error) {
		creds, err := assume(ctx)
		if err != nil {
			return 10 * j.Timing.Retry, err
		}
		j.log.Hide(creds.AccessKeyID, creds.SecretAccessKey, creds.SessionToken)
		return max(j.Timing.Retry, min(j.Timing.Refresh, time.Until(creds.Expires)/3)), j.workspace.SetCredentials(profile, creds)
	}
	next, err := renew(ctx)
	if err != nil {
		return err
	}
	j.lenders.Go(func() {
		for pause(j.lending, next, nil) {
			if next, err = renew(j.lending); err != nil && j.lending.Err() == nil {
				j.warn("credentials were not refreshed, and will be asked for again: %v", err)
			}
		}
	})
	return nil
}

// ssh returns the hub's identity for private git modules, or nil. Most products need none, so a
// secret that cannot be read is a warning: init then fails for those that do.
func (j *job) ssh(ctx context.Context) *tfrun.SSH {
	if j.SSHIdentitySecret == "" {
		return nil
	}
	client := secretsmanager.NewFromConfig(j.aws)
	read := func(id string) ([]byte, error) {
		out, err := client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id})
		if err != nil {
			return nil, fmt.Errorf("secret %q: %s", id, awsconf.Cause(err))
		}
		if out.SecretString != nil {
			return []byte(*out.SecretString), nil
		}
		return out.SecretBinary, nil
	}
	identity, noIdentity := read(j.SSHIdentitySecret)
	knownHosts, noKnownHosts := read(j.SSHKnownHostsSecret)
	if err := errors.Join(noIdentity, noKnownHosts); err != nil {
		j.warn("modules cannot be fetched over SSH: %v", err)
		return nil
	}
	j.log.Hide(string(identity))
	return &tfrun.SSH{Identity: identity, KnownHosts: knownHosts}
}
