package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
)

// shellProduct runs var.dir/script during its apply, with that folder in $DIR.
const shellProduct = `
variable "dir" { type = string }

resource "terraform_data" "shell" {
  provisioner "local-exec" {
    command     = "umask 0; . \"$DIR/script\""
    environment = { DIR = var.dir }
  }
}
`

// tellCredentials copies out the credentials that any product's code can read.
const tellCredentials = `
settings=$(dirname "$AWS_CONFIG_FILE")
cat "$settings/default.credentials.json" >"$DIR/launch"
cat "$settings/sctf-state.credentials.json" >"$DIR/backend"
`

type lentCredentials struct{ AccessKeyID, SecretAccessKey, SessionToken string }

func readLent(f harness.Folder, name string) (c lentCredentials) {
	harness.Check(f.T, json.Unmarshal([]byte(f.Read(name)), &c))
	return c
}

// tenant is a product that has been stopped in the middle of its apply.
type tenant struct {
	*harness.Stack
	folder harness.Folder
	wait   func() harness.Result
}

// twoTenants holds a product from each of two accounts on one host. Each runs a script before the
// hold, and $DIR/after, if there is one, when it is released.
func twoTenants(t *testing.T, before string) [2]tenant {
	accounts := []string{local.SpokeAccount, neighbourAccount}
	w := harness.Start(t, func(o *local.Options) {
		o.Accounts, o.HubParameters["AllowUnprovenSenders"] = accounts, "false"
	})
	var tenants [2]tenant
	for i, account := range accounts {
		s, f := w.NewStack(), harness.NewFolder(t)
		s.Account = account
		s.Upload("main.tf", shellProduct)
		f.Write("script", before+`
			while [ -e "$DIR/hold" ]; do : >"$DIR/held"; sleep 0.1; done
			[ ! -e "$DIR/after" ] || . "$DIR/after"`)
		f.Hold()
		// This role may do anything in its own account.
		props := harness.With(harness.Vars("dir", f.Path), "LaunchRoleArn", "arn:aws:iam::"+account+":role/TerraformResourceCreationAdmin")
		tenants[i] = tenant{s, f, s.Begin(s.Template(map[string]harness.Props{harness.Product: props}), nil)}
	}
	for _, p := range tenants {
		p.folder.AwaitHeld()
	}
	return tenants
}

func TestEachProductReachesOnlyItsOwnState(t *testing.T) {
	t.Parallel()
	tenants := twoTenants(t, tellCredentials+`env >"$DIR/env"`)
	for i, me := range tenants {
		other := tenants[1-i]
		state, lock := me.StateURI(harness.Product), me.StateURI(harness.Product)+".tflock"
		targets := me.Objects()
		for _, uri := range []string{state + ".backup", state + "/x/terraform.tfstate", other.StateURI(harness.Product), other.StateURI(harness.Product) + ".tflock"} {
			targets[uri] = nil
		}
		delete(targets, state)
		delete(targets, lock)

		for _, identity := range []string{"backend", "launch"} {
			cfg, lent := me.Config(me.Account), readLent(me.folder, identity)
			cfg.Credentials = credentials.NewStaticCredentialsProvider(lent.AccessKeyID, lent.SecretAccessKey, lent.SessionToken)
			client, ctx := awsconf.S3(cfg), t.Context()
			wantDenied := func(what string, err error) {
				if awsconf.Code(err) != "AccessDenied" {
					t.Errorf("with its %s credentials, %s tried to %s: %v", identity, me.Name, what, err)
				}
			}
			for uri := range targets {
				bucket, key, _ := strings.Cut(strings.TrimPrefix(uri, "s3://"), "/")
				// Spokes are meant to read the products on offer.
				if identity == "backend" || bucket != local.ConfigBucket {
					_, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
					wantDenied("read "+uri, err)
				}
				_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader("x")})
				wantDenied("write "+uri, err)
				_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: &key})
				wantDenied("delete "+uri, err)
			}
			bucket := me.Outputs["StateBucket"]
			for _, prefix := range []string{"", "env:/", "sctf/", me.ResourceID(harness.Product), other.ResourceID(harness.Product) + "/"} {
				_, err := client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix})
				wantDenied("list "+prefix, err)
			}
			_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: new(me.ResourceID(harness.Product) + "/terraform.tfstate")})
			wantDenied("delete its own state", err)
			for _, role := range []string{other.Account + ":role/TerraformResourceCreationAdmin", local.HubAccount + ":role/TerraformStateRole"} {
				_, err := sts.NewFromConfig(cfg).AssumeRole(ctx, &sts.AssumeRoleInput{
					RoleArn: new("arn:aws:iam::" + role), RoleSessionName: new("product"), ExternalId: new("TerraformHubAccount-" + local.HubAccount),
				})
				wantDenied("assume "+role, err)
			}
		}
		for _, agents := range []string{"AWS_SECRET_ACCESS_KEY=", "AWS_SESSION_TOKEN=", "AWS_CONTAINER_", "SCTF_", "SSM_COMMAND_ID="} {
			if strings.Contains("\n"+me.folder.Read("env"), "\n"+agents) {
				t.Errorf("the product inherited the agent's %s", agents)
			}
		}
	}
	for _, p := range tenants {
		p.folder.Release()
	}
	for _, p := range tenants {
		if p.wait().Want(cfn.CreateComplete); len(p.State(harness.Product).Resources) != 1 {
			t.Errorf("%s did not save its own state", p.Name)
		}
	}
}
