//go:build aws

package e2e_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/testenv"
)

const bucketThenHold = `
variable "dir" { type = string }

resource "aws_s3_bucket" "made" { bucket = "made-before-the-crash" }

resource "terraform_data" "gate" {
  depends_on = [aws_s3_bucket.made]

  provisioner "local-exec" {
    command     = "while [ -e hold ]; do : >held; sleep 0.1; done"
    working_dir = var.dir
  }
}
`

func TestFaultHostKilledMidApplyNamesTheBucketItMade(t *testing.T) {
	const role = "arn:aws:iam::" + local.SpokeAccount + ":role/TerraformResourceCreationBuckets"
	var moto string
	r := newTrial(t, func(o *local.Options) {
		moto = testenv.Moto(t)
		o.AWSEndpoint, o.ProviderMirror, o.KeepLostHosts = moto, testenv.ProviderMirror(t), false
	})
	r.Upload("main.tf", bucketThenHold)
	r.folder.Hold()
	wait := r.Begin(r.Template(map[string]harness.Props{harness.Product: harness.With(harness.Vars("dir", r.folder.Path), "LaunchRoleArn", role)}), nil)
	r.folder.AwaitHeld()
	create := r.CloudFormation.Requests(r.ID())[0]
	bucket := run.Entry{Address: "aws_s3_bucket.made", ID: "made-before-the-crash", Created: true}
	r.awaitRecord(create, "journalled", func(rec *run.Record) bool { return slices.Contains(rec.Journal, bucket) })

	r.Host(0).Terminate()
	r.reconcileUntilAnswered(create).Failed(r.Host(0).ID, "aws_s3_bucket.made (id made-before-the-crash)")
	wait().Want(cfn.RollbackComplete)
	r.wantAtRest()
	if untracked := r.Resource(harness.Product).Untracked; !slices.Contains(untracked, bucket) {
		t.Errorf("the resource record names only %v", untracked)
	}

	server := r.Gateway.Config(r.URL, local.Region, iampolicy.Session("arn:aws:iam::"+local.HubAccount+":role/TerraformServerRole", "test"))
	keys, err := spoke.Assume(server, role, local.HubAccount, "test", local.Region).Credentials(t.Context())
	harness.Check(t, err)
	cfg := r.Config(local.SpokeAccount)
	cfg.BaseEndpoint, cfg.Credentials = &moto, credentials.StaticCredentialsProvider{Value: keys}
	listed, err := awsconf.S3(cfg).ListBuckets(t.Context(), &s3.ListBucketsInput{})
	if err != nil || len(listed.Buckets) != 1 || *listed.Buckets[0].Name != bucket.ID {
		t.Errorf("the named bucket is not what the account holds: %+v, %v", listed, err)
	}
}
