package e2e_test

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local/fleet"
	"github.com/sctf/sctf/internal/local/gateway"
)

var (
	statePut  = gateway.Match{Principal: "*/TerraformStateRole/*", Action: "s3:PutObject", Resource: "*/terraform.tfstate"}
	rescuePut = gateway.Match{Action: "s3:PutObject", Resource: "*/errored.tfstate"}
)

func TestFaultS3DownForTheFinalStateWrite(t *testing.T) {
	r := newTrial(t)
	state := r.Gateway.Inject(gateway.Fault{Match: statePut, Err: gateway.Unavailable})
	rescue := r.Gateway.Inject(gateway.Fault{Match: rescuePut, Err: gateway.Unavailable})
	create := r.send("Create")
	r.awaitFault(rescue, 1)

	// The only copy is on the host's disk, and has to outlive the agent as well.
	r.Host(0).Signal(syscall.SIGKILL)
	harness.Eventually(t, "the command that recovers the run", func() bool { return len(r.Fleet.Commands()) == 2 })
	r.awaitFault(rescue, rescue.Hits()+1)
	r.wantWorkspace(create, true)
	r.wantLease(create)
	rescue.Clear()
	if answer := r.Await(create).Failed("rescued"); strings.Contains(answer.Reason, "Not in the state") || r.State(harness.Product) != nil {
		t.Fatalf("the state is %+v after: %s", r.State(harness.Product), answer.Reason)
	}

	state.Clear()
	r.Await(r.send("Delete")).Succeeded()
	r.folder.WantHistory("+file=one -file=one")
	r.wantAtRest()
	for uri := range r.Objects() {
		if strings.HasSuffix(uri, "errored.tfstate") {
			t.Errorf("%s is still there after it was restored", uri)
		}
	}
}

func TestFaultRefusedStateIsRestoredBeforeTheNextApply(t *testing.T) {
	r := newTrial(t)
	r.Await(r.send("Create")).Succeeded()
	refusal := r.Gateway.Inject(gateway.Fault{Match: statePut, Err: gateway.Denied})
	r.Ask(r.Request("Update", r.props("two"), r.props("one"))).Failed("rescued")
	refusal.Clear()
	// From the stale state, Terraform would replace "one" a second time.
	r.Ask(r.Request("Update", r.props("three"), r.props("two"))).Succeeded()
	r.folder.WantHistory("+file=one -file=one +file=two -file=two +file=three")
	r.wantAtRest()
}

func TestFaultS3OutageInterruptsTerraformAndTerminatesNothing(t *testing.T) {
	r := newTrial(t)
	// The agent's own clock cannot be backdated, so it alone gets a short one.
	r.Host(0).Setenv("SCTF_TIMING", "heartbeat=300ms,silence=12s,retry=100ms")
	create := r.midApply()
	r.Host(0).Setenv("SCTF_TIMING", "")
	outage := r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Principal: byAgent, Action: "s3:*"}, Err: gateway.Unavailable})
	harness.Eventually(t, "the interrupted Terraform to save", func() bool { return r.State(harness.Product) != nil })

	// S3 comes back for the hub first, which is the worst order: it sees only the silence.
	r.backdate(create, longWait)
	r.reconcileUntilAnswered(create).Failed("silent")
	r.Reconcile()
	r.wantLease(create)
	outage.Clear()
	r.wantDeletable()
	if calls := r.Gateway.Calls(gateway.Match{Action: "ec2:TerminateInstances"}); len(calls) > 0 || r.Host(0).State() != fleet.Running {
		t.Errorf("the host is %s after %+v", r.Host(0).State(), calls)
	}
}

func TestFaultLogBucketDenied(t *testing.T) {
	r := newTrial(t)
	r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Principal: byAgent, Resource: "arn:aws:s3:::" + r.Outputs["OutputBucket"] + "/*"}, Err: gateway.Denied})
	create := r.send("Create")
	r.Await(create).Succeeded().WantData("Outputs.text", "one", "OutputsSignature", "")
	r.wantDeletable()
	harness.WantText(t, strings.Join(r.record(create).Progress.Warnings, "\n"), "log was not uploaded", "not signed", "AccessDenied")
}

func TestFaultRunOutlivesItsCredentials(t *testing.T) {
	r := newTrial(t)
	const lifetime = 10 * time.Second
	r.STS.SetLifetime(lifetime)
	r.Upload("main.tf", harness.FileProduct+`
resource "terraform_data" "late" {
  depends_on = [terraform_data.gate]
  provisioner "local-exec" {
    command     = "umask 0; sed -n '/^.default/{n;s/^credential_process = //p;}' \"$AWS_CONFIG_FILE\" | sh >\"$DIR/launch-role\""
    environment = { DIR = var.dir }
  }
}`)
	create := r.midApply()
	// Whatever Terraform has fetched so far has expired when it goes on.
	time.Sleep(lifetime)
	r.STS.SetLifetime(0)
	expired := time.Now()
	r.folder.Release()
	r.Await(create).Succeeded()
	var late struct{ Expiration time.Time }
	harness.Check(t, json.Unmarshal([]byte(r.folder.Read("launch-role")), &late))
	if !late.Expiration.After(expired) {
		t.Errorf("after %s, the product was given launch role credentials that ended at %s", expired, late.Expiration)
	}
	for _, role := range []string{harness.LaunchRole, "*StateRole*"} {
		calls := r.Gateway.Calls(gateway.Match{Principal: byAgent, Action: "sts:AssumeRole", Resource: role})
		if len(slices.DeleteFunc(calls, func(c gateway.Record) bool { return c.Code != "" })) < 2 {
			t.Errorf("%s was not assumed again", role)
		}
	}
	r.wantDeletable()
}
