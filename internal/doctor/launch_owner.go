package doctor

import (
	"context"
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

const launchPrefix = "sctf-doctor-"

var launchName = regexp.MustCompile(`^` + launchPrefix + `[a-z2-7]{8}$`)

// CheckLaunchName refuses a name that no launch's stack can have.
func CheckLaunchName(stack string) error {
	if !launchName.MatchString(stack) {
		return errNotALaunch(stack, "such a name is "+launchPrefix+" and 8 characters from a-z and 2-7")
	}
	return nil
}

func errNotALaunch(stack, why string) error {
	return fmt.Errorf("%q is not a stack that `sctf doctor --launch` made: %s", stack, why)
}

// checkRuns refuses a name whose runs are not a launch's in this account and region. The name
// alone proves little: sctf-doctor-database has the right form.
func (l *Launch) checkRuns(ctx context.Context, account string) error {
	runs, err := l.runs(ctx)
	if err != nil {
		return fmt.Errorf("a launch has to read the hub's runs: %w", err)
	}
	for _, r := range runs {
		if r.LogicalID != logicalID {
			return errNotALaunch(l.Stack, "the hub has run "+r.LogicalID+" for it")
		}
		if r.Account != account || r.Region != l.Exam.RoleConfig.Region {
			return fmt.Errorf("stack %s was launched in account %s, region %s: give --role-profile and --spoke-region for those", l.Stack, r.Account, r.Region)
		}
	}
	return nil
}

// checkStack refuses a stack that exists and has another template than a launch's.
func (l *Launch) checkStack(ctx context.Context) error {
	stack, err := l.stack.describe(ctx)
	if err != nil || stack.StackStatus == types.StackStatusDeleteComplete {
		return err
	}
	if description := aws.ToString(stack.Description); description != launchDescription {
		return errNotALaunch(l.Stack, fmt.Sprintf("its description is %.100q", description))
	}
	return nil
}
