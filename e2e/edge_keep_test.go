package e2e_test

import (
	"net/http"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
)

// takeBack sends the Delete with which CloudFormation rolls back a Create that had this answer.
func (r trial) takeBack(create harness.Answer) harness.Answer {
	r.T.Helper()
	remove := r.Request("Delete", r.props("one"), nil)
	remove.PhysicalResourceID = create.PhysicalResourceID
	return r.Ask(remove)
}

func TestRollbackToAnUnknownDryRunDestroysNothing(t *testing.T) {
	r := newTrial(t)
	dry := func(text string) harness.Props { return harness.With(r.props(text), "DryRunId", "1") }
	r.Await(r.send("Create")).Succeeded()
	r.Ask(r.Request("Update", dry("two"), r.props("one"))).Succeeded()
	r.Ask(r.Request("Update", r.props("fail"), dry("two"))).Failed("told to fail")

	// CloudFormation resolves references afresh, so a rollback's values need not be the earlier ones.
	r.SetStatus(cfn.UpdateRollbackInProgress)
	r.Ask(r.Request("Update", dry("three"), r.props("fail"))).Succeeded()
	if !r.folder.Has("file") {
		t.Errorf("the rollback destroyed the product: %q", r.folder.Read("history"))
	}
}

func TestCreateThatTheLauncherFailedSparesAnEarlierLife(t *testing.T) {
	r := newTrial(t)
	r.Await(r.send("Create")).Succeeded()

	// The resource was retained, and its logical id is used again.
	outage := r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "sns:Publish"}, Err: gateway.Errorf(http.StatusForbidden, "AuthorizationError", "not now")})
	failed := r.Await(r.send("Create")).Failed("could not publish")
	outage.Clear()
	r.takeBack(failed).Succeeded()
	r.folder.WantHistory("+file=one")
}

func TestCreateThatWasPublishedAfterAllIsTakenBack(t *testing.T) {
	r := newTrial(t)
	r.folder.Hold()
	outage := r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "sns:Publish"}, After: true, Err: gateway.Errorf(http.StatusBadRequest, "InvalidParameter", "lost")})
	failed := r.Await(r.send("Create")).Failed("could not publish")
	outage.Clear()
	r.folder.AwaitHeld()
	r.takeBack(failed).Succeeded()
	r.folder.WantHistory("+file=one -file=one")
}

func TestDuplicateDuringAnOutageLeavesTheAnswerToTheRun(t *testing.T) {
	r := newTrial(t)
	create := r.midApply()
	r.awaitHandler()
	outage := r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Principal: byHub, Resource: "arn:aws:s3:::" + r.Outputs["RunBucket"] + "/*"}, Err: gateway.Denied})
	r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "cloudformation:DescribeStacks"}, Times: 1, Err: gateway.Denied})
	r.Post(create)
	r.awaitFault(outage, 1)
	r.awaitHandler()
	outage.Clear()
	r.wantUnanswered(create)
	r.folder.Release()
	r.Await(create).Succeeded()
	r.wantDeletable()
}

func TestDestroyThatLeavesResourcesFailsTheDelete(t *testing.T) {
	r := newTrial(t)
	r.Await(r.send("Create")).Succeeded()
	r.Settled()
	uri := r.StateURI(harness.Product)
	before := r.Object(uri)
	reading := r.Gateway.Inject(gateway.Fault{
		Match: gateway.Match{Principal: byAgent, Action: "s3:GetObject", Resource: "*/terraform.tfstate"},
		When:  func(*gateway.Call) bool { return !r.folder.Has("file") }, Hold: true,
	})
	deletion := r.send("Delete")
	r.awaitFault(reading, 1)
	r.PutObject(uri, before)
	reading.Clear()

	r.Await(deletion).Failed(uri, "still holds 2 resources", "terraform_data.file")
	if r.Settled(); r.Resource(harness.Product).LastAppliedRevision == "" {
		t.Error("the revision was dropped, so no later Delete has the configuration")
	}
}
