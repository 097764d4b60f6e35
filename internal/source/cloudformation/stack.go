package cloudformation

import (
	"fmt"
	"regexp"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/spoke"
)

// TargetKind is the kind of the targets that stacks own.
const TargetKind = "stack"

// Stack is a stack id taken apart.
type Stack struct {
	ID, Partition, Region, Account, Name, UUID string
}

var stackPattern = regexp.MustCompile(`^arn:(aws[a-z-]*):cloudformation:([a-z0-9-]+):(\d{12}):stack/([A-Za-z][A-Za-z0-9_-]{0,254})/([A-Za-z0-9-]{1,64})$`)

// ParseStack reads a stack id. Its parts are safe to use in a bucket key.
func ParseStack(id string) (Stack, error) {
	m := stackPattern.FindStringSubmatch(id)
	if m == nil {
		return Stack{}, fmt.Errorf("%.200q is not a stack id", id)
	}
	return Stack{ID: id, Partition: m[1], Region: m[2], Account: m[3], Name: m[4], UUID: m[5]}, nil
}

// Target returns one of the stack's resources. Its id is the one that the 2018 architecture chose.
func (s Stack) Target(logicalID string) run.Target {
	return run.Target{
		ID: s.Name + "-" + logicalID + "-" + s.UUID, Kind: TargetKind, Owner: s.ID, Name: s.Name, Part: logicalID,
		Partition: s.Partition, Account: s.Account, Region: s.Region,
	}
}

// WayOut says how a stack gets past a rollback that sctf refuses to carry out.
func (*Source) WayOut(req run.Request) string {
	stack, logicalID := req.Target.Name, req.Target.Part
	if req.Destroys() {
		return fmt.Sprintf("To let the stack go and keep the objects, run `sctf forget %s` and delete it again. `sctf cleanup` can destroy them later", stack)
	}
	return fmt.Sprintf("To keep them, run `aws cloudformation continue-update-rollback --stack-name %s --resources-to-skip %s`, "+
		"then update the stack with a configuration that fits them", stack, logicalID)
}

// Labels returns the resource group of a stack's resource, and the tags for what it makes.
func Labels(req run.Request) (group string, tags map[string]string) {
	stackID, logicalID := req.Target.Owner, req.Target.Part
	return spoke.GroupName(stackID, logicalID), spoke.Tags(stackID, logicalID, req.Tags)
}
