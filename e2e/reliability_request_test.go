package e2e_test

import (
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/run"
)

var answerPut = gateway.Match{Action: http.MethodPut, Resource: "/" + cfn.ResponseBucket(local.Region) + "/*"}

func TestFaultSameEventTwiceAtOnce(t *testing.T) {
	r := newTrial(t)
	// Both handlers are held just before they write the record, so that they really race.
	gate := r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Principal: byHub, Action: "s3:PutObject", Resource: "*/runs/*"}, Times: 2, Hold: true})
	create := r.send("Create")
	r.Post(create)
	r.awaitFault(gate, 2)
	gate.Clear()
	r.Await(create).Succeeded()
	r.wantAtRest()
	r.wantCommands(1)

	// A copy that comes when the stack is at rest again must not be answered FAILED.
	r.SetStatus(cfn.CreateComplete)
	r.Post(create)
	harness.Check(t, r.Settle(t.Context()))
	r.SetStatus(cfn.DeleteInProgress)
	r.wantDeletable()
}

func TestFaultDeleteDuringCreateWithAnInventedID(t *testing.T) {
	r := newTrial(t)
	create := r.midApply()
	remove := r.Request("Delete", r.props("one"), nil)
	remove.PhysicalResourceID = r.Name + "-Product-INVENTED"
	if answer := r.Ask(remove).Succeeded(); answer.PhysicalResourceID != remove.PhysicalResourceID {
		t.Errorf("the Delete was answered with id %s", answer.PhysicalResourceID)
	}
	r.Await(create).Failed("newer request")
	r.folder.WantHistory("+file=one -file=one")
	r.wantAtRest()
}

func TestFaultCreateDelayedPastItsDelete(t *testing.T) {
	for name, lead := range map[string]time.Duration{"signed earlier": time.Minute, "signed in the same second": 0} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t)
			now := time.Now()
			create := r.RequestAt(now.Add(-lead), harness.Product, "Create", r.props("one"), nil)
			remove := r.RequestAt(now, harness.Product, "Delete", r.props("one"), nil)
			remove.PhysicalResourceID = r.Name + "-Product-INVENTED"
			r.Ask(remove).Succeeded()
			r.Ask(create).Failed("newer request")
			r.wantAtRest()
			r.wantCommands(0)
		})
	}
}

func TestFaultNewerRequestInterruptsTheRunningAndDropsTheWaiting(t *testing.T) {
	r := newTrial(t)
	create := r.midApply()
	update := func(text string) cfn.Request {
		request := r.Request("Update", r.props(text), r.props("one"))
		r.Post(request)
		r.awaitQueued(request)
		return request
	}
	// While the agent is stopped it cannot make way, so the first Update is still waiting.
	r.Host(0).Signal(syscall.SIGSTOP)
	dropped, newest := update("two"), update("three")
	r.Await(dropped).Failed("newer request")
	r.wantLease(create)

	r.Host(0).Signal(syscall.SIGCONT)
	r.Await(create).Failed("newer request")
	r.folder.Release()
	r.Await(newest).Succeeded().WantData("Outputs.text", "three")
	r.folder.WantHistory("+file=one -file=one +file=three")
	r.wantAtRest()
}

func TestFaultHandlerDiesBetweenRecordAndSend(t *testing.T) {
	for name, call := range map[string]gateway.Match{
		"before it enters the resource": {Principal: byHub, Action: "s3:PutObject", Resource: "*/sctf/resources/*"},
		"before it queues the run":      {Principal: byHub, Action: "s3:PutObject", Resource: "*/index/queue/*"},
		"before it sends the command":   {Action: "ssm:SendCommand"},
	} {
		t.Run(name, func(t *testing.T) {
			// Lambda's own retry never comes, so reconcile alone has to find the run.
			r := newTrial(t, func(o *local.Options) { o.RetryDelays = [2]time.Duration{time.Hour, time.Hour} })
			gate := r.Gateway.Inject(gateway.Fault{Match: call, Times: 1, Hold: true, Drop: true})
			create := r.send("Create")
			r.awaitFault(gate, 1)
			r.Handler.Kill()
			gate.Clear()
			r.backdate(create, longWait)
			r.reconcileUntilAnswered(create).Succeeded()
			r.folder.WantHistory("+file=one")
			r.wantCommands(1)
			r.wantAtRest()
		})
	}
}

func TestFaultConditionalWritesLandButReportFailure(t *testing.T) {
	r := newTrial(t)
	// Each retry then meets its own write as a conflict.
	seen := map[string]bool{}
	lost := r.Gateway.Inject(gateway.Fault{
		Match: gateway.Match{Action: "s3:PutObject", Resource: "*.json"}, After: true, Err: gateway.Internal,
		When: func(c *gateway.Call) bool {
			key := c.Principal.RoleARN + c.Request.URL.Path
			first := !seen[key]
			seen[key] = true
			return first
		},
	})
	r.Await(r.send("Create")).Succeeded()
	r.awaitFault(lost, 4)
	lost.Clear()
	r.wantCommands(1)
	r.wantDeletable()
}

func TestFaultLaunchRoleDoesNotTrustTheHub(t *testing.T) {
	r := newTrial(t)
	const role = "arn:aws:iam::" + local.SpokeAccount + ":role/TerraformResourceCreationStranger"
	r.Gateway.IAM.PutRole(iampolicy.Role{ARN: role, Policies: []iampolicy.Policy{iampolicy.AllowAll()}, Trust: iampolicy.MustParse(
		`{"Statement":{"Effect":"Allow","Principal":{"AWS":"999999999999"},"Action":"sts:AssumeRole"}}`)})
	result := r.Deploy(harness.With(r.props("one"), "LaunchRoleArn", role)).Want(cfn.RollbackComplete)
	result.Answer(0).Failed(role, "trust policy", "TerraformHubAccount-"+local.HubAccount)
	r.wantCommands(0)
	r.wantAtRest()
}

func TestFaultLauncherCannotPublish(t *testing.T) {
	r := newTrial(t)
	r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "sns:Publish"}, Err: gateway.Errorf(http.StatusForbidden, "AuthorizationError", "not this account")})
	create := r.send("Create")
	answer := r.Await(create).Failed("could not publish", r.Topic.ARN, "SpokeAccountAccess")
	if answer.PhysicalResourceID != r.ResourceID(harness.Product)+"-unsent-"+harness.RunID(create) || len(r.Runs()) != 0 {
		t.Errorf("answered as %s, with %d runs", answer.PhysicalResourceID, len(r.Runs()))
	}
}

func TestFaultResponseURLAnswers500(t *testing.T) {
	r := newTrial(t)
	refusal := r.Gateway.Inject(gateway.Fault{Match: answerPut, Err: gateway.Internal})
	create := r.send("Create")
	r.awaitFault(refusal, 3)
	if rec := r.record(create); rec.Status != run.Finished || rec.Result.Outcome != run.Success || rec.Delivery != "" {
		t.Fatalf("after three 500s the run is %s and its delivery %q", rec.Status, rec.Delivery)
	}
	refusal.Clear()
	r.Await(create).Succeeded()
	r.wantDeletable()
}

func TestFaultResponseURLRedirects(t *testing.T) {
	r := newTrial(t)
	r.Gateway.Inject(gateway.Fault{Match: answerPut, Err: gateway.Errorf(http.StatusTemporaryRedirect, "TemporaryRedirect", "elsewhere")})
	remove := r.send("Delete")
	if rec := r.awaitRecord(remove, "closed", func(rec *run.Record) bool { return rec.Status == run.Closed }); rec.Delivery != run.Undeliverable {
		t.Errorf("a 307 counts as %q", rec.Delivery)
	}
}

// askInTime asks for a Create whose apply is held, with a deadline that runs out during the hold.
// A machine too slow to get that far in the time left is given longer, on a new stack.
func (r trial) askInTime(create func(r trial, left time.Duration) cfn.Request) (trial, harness.Answer) {
	r.T.Helper()
	for left := 6 * time.Second; ; left *= 2 {
		r = trialIn(r.World)
		r.folder.Hold()
		answer := r.Ask(create(r, left))
		if r.folder.Has("held") {
			return r, answer
		}
		if answer.Failed("ServiceTimeout"); left > harness.Patience {
			r.T.Fatalf("Terraform never reached the hold: %s", answer.Reason)
		}
	}
}

func TestFaultApplyOutlastsServiceTimeout(t *testing.T) {
	// An hour's request is interrupted five minutes before its end.
	r, answer := newTrial(t).askInTime(func(r trial, left time.Duration) cfn.Request {
		return r.RequestAt(time.Now().Add(left-55*time.Minute), harness.Product, "Create", r.props("one"), nil)
	})
	answer.Failed("3600 seconds that ServiceTimeout allows")
	if strings.Contains(answer.Reason, "Not in the state") {
		t.Errorf("the interrupt lost state: %s", answer.Reason)
	}
	r.wantDeletable()
}

func TestFaultStateWriteHangsPastTheDeadline(t *testing.T) {
	r := newTrial(t, harness.Timing("grace=4s"))
	hang := r.Gateway.Inject(gateway.Fault{Match: statePut, Hold: true})
	r, answer := r.askInTime(func(r trial, left time.Duration) cfn.Request {
		return r.Request("Create", harness.With(r.props("one"), "ServiceTimeout", strconv.Itoa(int(left.Seconds()*4/3))), nil)
	})
	answer.Failed("ServiceTimeout", "terraform_data.file (id ")
	r.wantAtRest()
	if untracked := r.Resource(harness.Product).Untracked; hang.Hits() == 0 || len(untracked) == 0 || untracked[0].Address != "terraform_data.file" {
		t.Errorf("after %d hung writes the resource record names %v", hang.Hits(), untracked)
	}
}

// No reconcile runs here, so the handler itself has to see that the write was its own.
func TestFaultPlacementLandsButReportsFailure(t *testing.T) {
	r := newTrial(t, withHosts(1, 1))
	lose := func(resource string, when func(*gateway.Call) bool) *gateway.Injection {
		match := gateway.Match{Principal: byHub, Action: "s3:PutObject", Resource: resource}
		return r.Gateway.Inject(gateway.Fault{Match: match, When: when, Times: 1, After: true, Drop: true})
	}
	reservation := lose("*/index/slots/*", nil)
	placement := lose("*/runs/*", func(*gateway.Call) bool { return reservation.Hits() > 0 })
	create := r.send("Create")
	r.awaitFault(placement, 1)
	r.Await(create).Succeeded()
	if r.wantCommands(1); r.record(create).Attempt != 1 {
		t.Errorf("the run was placed %d times", r.record(create).Attempt)
	}
	r.wantDeletable()
}
