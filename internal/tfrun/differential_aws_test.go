//go:build aws

package tfrun

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sctf/sctf/internal/testenv"
	"github.com/sctf/sctf/internal/tfrun/engine"
	"github.com/sctf/sctf/internal/tfrun/providers"
	"github.com/sctf/sctf/internal/tfrun/schemaproxy"
	"github.com/sctf/sctf/internal/tfstate"
)

// exampleArguments has the required variables of each example.
var exampleArguments = map[string]string{
	"cluster-roles":     "cluster = \"blue\"\n issuer = \"oidc.example.com/blue\"",
	"hello":             `name = "world"`,
	"replicated-bucket": `name = "reports"`,
	"service-edge":      `domain = "shop.example.com"`,
}

// earlierState has a resource and a data source whose types no file names.
const earlierState = `{"version": 4, "terraform_version": "1.3.0", "serial": 1, "lineage": "earlier", "resources": [
  {"mode": "managed", "type": "aws_ssm_parameter", "name": "dropped", "provider": "provider[\"HOST/hashicorp/aws\"]",
   "instances": [{"schema_version": 0, "attributes": {"id": "dropped", "name": "dropped"}}]},
  {"mode": "data", "type": "aws_region", "name": "dropped", "provider": "provider[\"HOST/hashicorp/aws\"]",
   "instances": [{"schema_version": 0, "attributes": {"id": "us-east-1"}}]}]}`

// trial is one root module with everything that its engine has, because each run of the AWS
// provider is costly.
type trial struct {
	enginePath, account string
	source              files
	// inPlan, inState and inLog show that each part took effect.
	inPlan, inState, inLog []string
}

func newTrial(t *testing.T, s Settings, account, partner string) trial {
	fetched := git(t, files{"main.tf": `resource "aws_sns_topic" "this" { name = "fetched" }`})
	c := trial{
		enginePath: s.Engine.Path, account: account,
		source: files{"main.tf": fmt.Sprintf(`
			provider "aws" {
			  alias  = "partner"
			  region = "eu-west-1"
			  assume_role { role_arn = "arn:aws:iam::%s:role/Partner" }
			}
			resource "aws_cloudwatch_log_group" "own" { name = "own" }
			resource "aws_cloudwatch_log_group" "partner" {
			  provider = aws.partner
			  name     = "partner"
			}
			module "fetched" { source = "git::file://%s" }`, partner, fetched)},
		inPlan:  []string{"aws_ssm_parameter.dropped"},
		inState: []string{"us-east-1:" + account + ":log-group:own", "eu-west-1:" + partner + ":log-group:partner", account + ":fetched"},
		inLog:   []string{"aws_ssm_parameter.dropped: Destruction complete"},
	}
	examples := os.DirFS(filepath.Join(testenv.Root(), "examples"))
	paths, err := fs.Glob(examples, "*/*.tf")
	must(t, err)
	for _, path := range paths {
		name := filepath.Dir(path)
		if name == "hello" && !s.engineSince("1.4.0", "1.6.0") {
			continue
		}
		text, err := fs.ReadFile(examples, path)
		must(t, err)
		c.source[path] = string(text)
		c.source[name+".tf"] = fmt.Sprintf("module %q {\n source = \"./%[1]s\"\n %s\n}\noutput %[1]q { value = module.%[1]s }", name, exampleArguments[name])
		c.inState = append(c.inState, "module."+name)
	}
	if s.engineSince("1.5.0", "1.6.0") {
		c.source["import.tf"] = `
			import {
			  to = aws_cloudwatch_log_group.imported
			  id = "imported"
			}
			resource "aws_cloudwatch_log_group" "imported" { name = "imported" }`
		c.inPlan, c.inState = append(c.inPlan, `"importing"`), append(c.inState, "log-group:imported")
	}
	if s.engineSince("1.8.0", "1.7.0") {
		c.source["function.tf"] = `
			terraform {
			  required_providers { aws = { source = "hashicorp/aws" } }
			}
			output "function" { value = "parsed ${provider::aws::arn_parse(aws_cloudwatch_log_group.partner.arn).account_id}" }`
		c.inState = append(c.inState, "parsed "+partner)
	}
	if s.engineSince("1.10.0", "1.11.0") {
		c.source["ephemeral.tf"] = `
			ephemeral "aws_secretsmanager_random_password" "p" {
			  password_length = 20
			  lifecycle {
			    postcondition {
			      condition     = length(self.random_password) == 20
			      error_message = "The password was not made."
			    }
			  }
			}`
		c.inLog = append(c.inLog, "aws_secretsmanager_random_password.p: Open")
	}
	return c
}

// seed makes what the trial finds in its account, and returns credentials for that account.
func (c trial) seed(t *testing.T, moto string) aws.Credentials {
	for _, call := range []struct{ service, target, body string }{
		{"ssm", "AmazonSSM.PutParameter", `{"Name": "dropped", "Type": "String", "Value": "old"}`},
		{"logs", "Logs_20140328.CreateLogGroup", `{"logGroupName": "imported"}`},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, moto, strings.NewReader(call.body))
		must(t, err)
		request.Header = http.Header{
			"Authorization": {"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/" + call.service + "/aws4_request, SignedHeaders=host, Signature=0"},
			"Content-Type":  {"application/x-amz-json-1.1"}, "X-Amz-Target": {call.target}, "X-Moto-Account-Id": {c.account},
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		if must(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", call.target, response.Status)
		}
	}
	keys := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials("TEST", time.Hour), nil })
	assumed, err := sts.New(sts.Options{BaseEndpoint: &moto, Region: "us-east-1", Credentials: keys}).AssumeRole(t.Context(),
		&sts.AssumeRoleInput{RoleArn: new("arn:aws:iam::" + c.account + ":role/Launch"), RoleSessionName: new("test")})
	must(t, err)
	launch := credentials(*assumed.Credentials.AccessKeyId, time.Hour)
	launch.SecretAccessKey, launch.SessionToken = *assumed.Credentials.SecretAccessKey, *assumed.Credentials.SessionToken
	return launch
}

// run returns the plan and the state.
func (c trial) run(t *testing.T, mode schemaproxy.Mode, moto, store string) (plan, state string) {
	r := newResourceOn(t, c.enginePath)
	r.useRealProviders()
	r.settings.SchemaProxy, r.settings.Providers.Dir, r.settings.Region = mode, store, "us-east-1"
	r.settings.Env = map[string]string{"AWS_ENDPOINT_URL": moto, "HTTP_PROXY": moto, "HTTPS_PROXY": moto}
	r.settings.Tags = map[string]string{"team": "web"}
	host := map[string]string{engine.Terraform: "registry.terraform.io", engine.OpenTofu: providers.OpenTofuRegistry}[r.settings.Engine.Kind]
	earlier := strings.ReplaceAll(earlierState, "HOST", host)
	_, err := r.objects.PutObject("state", stateKey, map[string]string{}, strings.NewReader(earlier), int64(len(earlier)), nil)
	must(t, err)
	held, err := tfstate.Read(strings.NewReader(earlier))
	must(t, err)

	w := r.configure(c.source)
	must(t, w.SetCredentials(Launch, c.seed(t, moto)))
	result, err := w.Init(t.Context(), InitOptions{StateTypes: held.Types})
	if err != nil || len(result.Warnings) > 0 {
		t.Fatalf("init: %v, %q", err, result.Warnings)
	}
	plan, state = r.carryOut(w), r.object(stateKey)
	wantProxied(t, w, map[schemaproxy.Mode][]string{schemaproxy.All: {"aws", "time"}}[mode]...)
	contains(t, plan, c.inPlan...)
	contains(t, state, c.inState...)
	contains(t, r.logged(), c.inLog...)
	lacks(t, r.logged(), plannedAgain)
	lacks(t, state, `"dropped"`)
	return plan, state
}

func TestProxyChangesNoPlanAndNoState(t *testing.T) {
	// Each side has an AWS of its own, and each engine has the same two accounts in both.
	modes := [2]schemaproxy.Mode{schemaproxy.Off, schemaproxy.All}
	motos, store := [2]string{testenv.Moto(t), testenv.Moto(t)}, t.TempDir()
	var engines atomic.Int32
	onEveryEngine(t, func(t *testing.T, r *resource) {
		n := engines.Add(1)
		c := newTrial(t, r.settings, fmt.Sprint("11111111111", n), fmt.Sprint("22222222222", n))
		var plans, states [2]string
		// Much of an apply is waiting, so the two run at once.
		var sides sync.WaitGroup
		for i, mode := range modes {
			sides.Go(func() {
				t.Run(string(mode), func(t *testing.T) { plans[i], states[i] = c.run(t, mode, motos[i], store) })
			})
		}
		if sides.Wait(); !t.Failed() {
			wantSame(t, "plan", plans, nil)
			wantSame(t, "state", states, madeUp(states, plans[0]))
		}
	})
}
