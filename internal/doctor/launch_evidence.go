package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/ops"
	"github.com/sctf/sctf/internal/source/cloudformation"
)

// overtime is how long CloudFormation gets, beyond ServiceTimeout, to end an operation.
const overtime = 2 * time.Minute

// evidence is what became of one operation.
type evidence struct {
	operation string
	// These name things in causes and remedies.
	launcher, role, topic, handler, handlerLog, logsCommand string

	// completed is CloudFormation's verdict, and reason its words for a failure.
	completed bool
	reason    string
	// run is nil where the hub has no record of the request.
	run *ops.Run

	// Gathered where there is no run. dropped holds the causes for this stack's messages, and
	// droppedUnnamed for those that named no stack.
	dropped, droppedUnnamed []string
	// Gathered where the request vanished.
	launcherErr, handlerErr error
	topicCheck              Check
	// Gathered where the run did not succeed.
	hostsCheck Check
	// Gathered where it did.
	stateErr, outputErr, signatureErr error
}

func (l *Launch) newEvidence(op operation) evidence {
	outputs := l.Exam.Outputs
	return evidence{
		operation: op.name, launcher: l.launcher, role: l.role, topic: outputs["TerraformLambdaSnsTopic"],
		handler: outputs["HandlerFunction"], handlerLog: outputs["HandlerLogGroup"], logsCommand: "sctf logs " + l.Stack + " " + l.HubFlags,
	}
}

// perform carries out one operation and gathers its evidence.
func (l *Launch) perform(ctx context.Context, op operation, artifact string) (evidence, error) {
	e, started := l.newEvidence(op), time.Now()
	template, err := l.template(op, artifact)
	if err != nil {
		return e, err
	}
	if err := l.stack.start(ctx, op, template); err != nil {
		return e, err
	}
	stack, err := l.await(ctx, op, started)
	if err != nil {
		return e, err
	}
	e.completed = stack.StackStatus == op.complete
	if hasFailed(stack.StackStatus) {
		if e.reason, err = l.stack.failure(ctx, op, stack); err != nil {
			return e, err
		}
	}
	runs, err := l.runs(ctx)
	if err != nil {
		return e, err
	}
	if i := slices.IndexFunc(runs, func(r ops.Run) bool { return r.Action == op.name }); i >= 0 {
		e.run = &runs[i]
	}
	switch {
	case e.run == nil:
		e.dropped, e.droppedUnnamed = l.drops(ctx, started)
		if e.vanished() {
			e.launcherErr, e.handlerErr = l.tryLauncher(ctx), l.tryHandler(ctx)
			e.topicCheck = l.Exam.topic(ctx)
		}
	case e.run.Status != "SUCCESS":
		e.hostsCheck = l.Exam.hosts(ctx)
	default:
		e.stateErr = l.checkState(ctx, op, e.run.ResourceID)
		if got := stackOutput(stack, messageName); op != deleteStack && e.completed {
			e.outputErr = wantMessage("the stack", got, op)
			e.signatureErr = l.checkSignature(ctx, op)
		}
	}
	return e, nil
}

// await returns the stack once the operation has ended, or cannot end well any more.
func (l *Launch) await(ctx context.Context, op operation, started time.Time) (stack types.Stack, err error) {
	err = poll(ctx, func() (bool, error) {
		if stack, err = l.stack.describe(ctx); err != nil {
			return false, err
		}
		if stack.StackStatus == op.complete || hasFailed(stack.StackStatus) || time.Since(started) > l.Timeout+overtime {
			return true, nil
		}
		if stack.StackStatus == types.StackStatusDeleteComplete {
			return false, fmt.Errorf("stack %s was deleted during the launch", l.Stack)
		}
		return l.answerLost(ctx, started), nil
	})
	return stack, err
}

// answerLost reports whether the hub knows that no answer will come, which spares the wait for one.
func (l *Launch) answerLost(ctx context.Context, since time.Time) bool {
	dropped, _ := l.drops(ctx, since)
	runs, _ := l.runs(ctx) // Where they cannot be read, ServiceTimeout ends the wait.
	return len(dropped) > 0 || slices.ContainsFunc(runs, ops.Run.Undelivered)
}

// drops returns why the hub has dropped messages: this stack's, and those that named none.
func (l *Launch) drops(ctx context.Context, since time.Time) (own, unnamed []string) {
	// The hub's clock may be behind. Without the drops the diagnosis is only less exact.
	drops, _ := l.store.Drops(ctx, since.Add(-time.Minute))
	for _, d := range drops {
		if strings.Contains(d.Stack, ":stack/"+l.Stack+"/") {
			own = append(own, d.Cause)
		} else if d.Stack == "" && d.Time.After(since) {
			unnamed = append(unnamed, d.Cause)
		}
	}
	return own, unnamed
}

// tryLauncher sends the launcher an event that is no request. A hub that gets it drops it and
// raises an alarm, so this is only for a launch whose request has vanished.
func (l *Launch) tryLauncher(ctx context.Context) error {
	_, err := invoke(ctx, l.Exam.RoleConfig, l.launcher, "{}")
	return err
}

// tryHandler asks the handler about no stack. That the caller may not ask says nothing about it.
func (l *Launch) tryHandler(ctx context.Context) error {
	denied, err := invoke(ctx, l.Exam.Config, l.Exam.Outputs["HandlerFunction"], `{"source":"sctf.operator","detail-type":"`+cloudformation.StatusDetailType+`"}`)
	if denied {
		return nil
	}
	return err
}

func invoke(ctx context.Context, cfg aws.Config, function, event string) (denied bool, err error) {
	out, err := lambda.NewFromConfig(cfg).Invoke(ctx, &lambda.InvokeInput{FunctionName: &function, Payload: []byte(event)})
	switch {
	case err != nil:
		return awsconf.Code(err) == "AccessDeniedException", errors.New(awsconf.Cause(err))
	case out.FunctionError != nil:
		return false, fmt.Errorf("it ended with %.300s", out.Payload)
	}
	return false, nil
}

func (l *Launch) checkState(ctx context.Context, op operation, resourceID string) error {
	state, err := l.store.StateWithOutputs(ctx, resourceID)
	switch {
	case err != nil:
		return err
	case state.Problem != "":
		return errors.New(state.Problem)
	case op == deleteStack && state.Resources > 0:
		return fmt.Errorf("%s still tracks a resource", state.Location)
	case op == deleteStack:
		return nil
	case !state.Exists:
		return fmt.Errorf("the run succeeded, but there is no %s", state.Location)
	}
	return wantMessage(state.Location, jsonText(state.Content.Outputs[messageName].Value), op)
}

func (l *Launch) checkSignature(ctx context.Context, op operation) error {
	documents, err := l.hub.Outputs(ctx, l.target(), true)
	if err != nil {
		return err
	}
	document := documents[0]
	if !document.Verified {
		return fmt.Errorf("%s has no signature", document.Location)
	}
	return wantMessage(document.Location, jsonText(document.Outputs[messageName]), op)
}

func wantMessage(holder, got string, op operation) error {
	if got != op.message {
		return fmt.Errorf("output %s of %s is %.100q, not %q", messageName, holder, got, op.message)
	}
	return nil
}

// jsonText returns a JSON string's text, and any other value as it is written.
func jsonText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
