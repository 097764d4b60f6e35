// Package ssmcmd finds the tagged hosts, sends them the run command, and reads what became of
// commands and hosts.
package ssmcmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"golang.org/x/sync/errgroup"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/run"
)

// Fleet is a hub's hosts.
type Fleet struct {
	ec2              *ec2.Client
	ssm              *ssm.Client
	scaling          *autoscaling.Client
	tagKey, tagValue string
	document         string
}

// New returns the fleet of instances that carry the tag and take the named SSM document.
func New(cfg aws.Config, tagKey, tagValue, document string) *Fleet {
	return &Fleet{
		ec2: ec2.NewFromConfig(cfg), ssm: ssm.NewFromConfig(cfg), scaling: autoscaling.NewFromConfig(cfg),
		tagKey: tagKey, tagValue: tagValue, document: document,
	}
}

// Tag is the hosts' tag as key=value.
func (f *Fleet) Tag() string { return f.tagKey + "=" + f.tagValue }

// Hosts maps each running, tagged instance to HostOnline or HostUnreachable.
func (f *Fleet) Hosts(ctx context.Context) (map[string]run.HostState, error) {
	var instances []ec2types.Instance
	var online []string
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		instances, err = f.instances(ctx,
			ec2types.Filter{Name: new("tag:" + f.tagKey), Values: []string{f.tagValue}},
			ec2types.Filter{Name: new("instance-state-name"), Values: []string{"running"}})
		return err
	})
	g.Go(func() (err error) {
		online, err = f.online(ctx)
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	hosts := make(map[string]run.HostState, len(instances))
	for _, instance := range instances {
		id := aws.ToString(instance.InstanceId)
		hosts[id] = run.HostUnreachable
		if slices.Contains(online, id) {
			hosts[id] = run.HostOnline
		}
	}
	return hosts, nil
}

func (f *Fleet) instances(ctx context.Context, filters ...ec2types.Filter) ([]ec2types.Instance, error) {
	var found []ec2types.Instance
	for pages := ec2.NewDescribeInstancesPaginator(f.ec2, &ec2.DescribeInstancesInput{Filters: filters}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the hosts in EC2: %w", err)
		}
		for _, reservation := range page.Reservations {
			found = append(found, reservation.Instances...)
		}
	}
	return found, nil
}

func (f *Fleet) online(ctx context.Context) ([]string, error) {
	var ids []string
	// A tag filter cannot be combined with one on PingStatus.
	in := &ssm.DescribeInstanceInformationInput{
		Filters:    []ssmtypes.InstanceInformationStringFilter{{Key: new("tag:" + f.tagKey), Values: []string{f.tagValue}}},
		MaxResults: new(int32(50)),
	}
	for pages := ssm.NewDescribeInstanceInformationPaginator(f.ssm, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the hosts in Systems Manager: %w", err)
		}
		for _, info := range page.InstanceInformationList {
			if info.PingStatus == ssmtypes.PingStatusOnline {
				ids = append(ids, aws.ToString(info.InstanceId))
			}
		}
	}
	return ids, nil
}

// Gone reports whether nothing can be running on an instance. Absence from Hosts does not show
// that: the instance may be shutting down, or have lost its tag.
func (f *Fleet) Gone(ctx context.Context, instanceID string) (bool, error) {
	instances, err := f.instances(ctx, ec2types.Filter{Name: new("instance-id"), Values: []string{instanceID}})
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(instances, func(i ec2types.Instance) bool {
		return i.State == nil || i.State.Name != ec2types.InstanceStateNameTerminated && i.State.Name != ec2types.InstanceStateNameStopped
	}), nil
}

// Terminate ends an instance through EC2, which does not wait for a lifecycle hook.
func (f *Fleet) Terminate(ctx context.Context, instanceID string) error {
	if _, err := f.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{instanceID}}); err != nil {
		return fmt.Errorf("terminate %s: %w", instanceID, err)
	}
	return nil
}

// CompleteLifecycleAction completes the lifecycle action that holds a leaving host.
func (f *Fleet) CompleteLifecycleAction(ctx context.Context, instanceID, group, hook string) error {
	_, err := f.scaling.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		InstanceId: &instanceID, AutoScalingGroupName: &group, LifecycleHookName: &hook, LifecycleActionResult: new("CONTINUE"),
	})
	return lifecycleError(instanceID, err)
}

// ExtendLifecycleAction extends the lifecycle action of a leaving host that still has runs.
func (f *Fleet) ExtendLifecycleAction(ctx context.Context, instanceID, group, hook string) error {
	_, err := f.scaling.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
		InstanceId: &instanceID, AutoScalingGroupName: &group, LifecycleHookName: &hook,
	})
	return lifecycleError(instanceID, err)
}

func lifecycleError(instanceID string, err error) error {
	// Auto Scaling answers ValidationError once the action is over.
	if err == nil || awsconf.Code(err) == "ValidationError" {
		return nil
	}
	return fmt.Errorf("lifecycle action of %s: %w", instanceID, err)
}
