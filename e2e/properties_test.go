package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
)

func TestBadCreateFailsClearlyAndRollsBack(t *testing.T) {
	t.Parallel()
	set := func(name string, value any) func(fileStack) harness.Props {
		return func(s fileStack) harness.Props { return harness.With(s.text("one"), name, value) }
	}
	upload := func(name string, files map[string]string) func(fileStack) harness.Props {
		return func(s fileStack) harness.Props {
			s.Upload(name, harness.Zip(s.T, files))
			return s.text("one")
		}
	}
	for name, c := range map[string]struct {
		props  func(fileStack) harness.Props
		reason []string
	}{
		"unknown property":  {set("TerraformVariable", "x"), []string{`"TerraformVariable"`, `"TerraformVariables"`}},
		"no artifact":       {set("TerraformArtifactUrl", nil), []string{"TerraformArtifactUrl is required"}},
		"no role":           {set("LaunchRoleArn", nil), []string{"LaunchRoleArn"}},
		"foreign role":      {set("LaunchRoleArn", "arn:aws:iam::333333333333:role/TerraformResourceCreationRole"), []string{"333333333333", local.SpokeAccount}},
		"misnamed role":     {set("LaunchRoleArn", "arn:aws:iam::222222222222:role/Admin"), []string{"role/Admin", "TerraformResourceCreation"}},
		"other bucket":      {set("TerraformArtifactUrl", "s3://elsewhere/main.tf"), []string{"elsewhere", local.ConfigBucket}},
		"missing artifact":  {set("TerraformArtifactUrl", "s3://"+local.ConfigBucket+"/absent.zip"), []string{"absent.zip", "does not exist"}},
		"unknown engine":    {set("Engine", "pulumi"), []string{"Engine", "pulumi"}},
		"floating version":  {set("TerraformVersion", "~> 1.5"), []string{"~> 1.5", "exact"}},
		"too old a version": {set("TerraformVersion", "0.15.5"), []string{"0.15.5", "1.0"}},
		"unknown output":    {set("TerraformOutputs", []any{"txet"}), []string{"txet"}},
		"denied artifact": {func(s fileStack) harness.Props {
			fault := s.Gateway.Inject(gateway.Fault{Match: gateway.Match{Resource: "*" + local.ConfigBucket + "/" + s.Name + "/*"}, Err: gateway.Denied})
			s.T.Cleanup(fault.Clear)
			return s.text("one")
		}, []string{"main.tf is denied"}},
		"KMS-denied artifact": {func(s fileStack) harness.Props {
			_, err := s.S3.PutEncrypted(local.ConfigBucket, s.Name+"/main.tf", []byte(harness.FileProduct), "arn:aws:kms:us-east-1:111111111111:key/another")
			harness.Check(s.T, err)
			return s.text("one")
		}, []string{"KMS key", "kms:Decrypt"}},
		"two roots":        {upload("p.zip", map[string]string{"red/main.tf": harness.FileProduct, "blue/main.tf": harness.FileProduct}), []string{"red", "blue"}},
		"pinned version":   {upload("p.zip", map[string]string{"main.tf": harness.FileProduct, ".terraform-version": "1.0.99\n"}), []string{"1.0.99"}},
		"required version": {upload("p.zip", map[string]string{"main.tf": harness.FileProduct + `terraform { required_version = "< 1.1" }`}), []string{"< 1.1", "Terraform 1."}},
		"wrong variables": {func(s fileStack) harness.Props {
			s.Upload("main.tf", harness.FileProduct+`variable "port" { type = number }`)
			return harness.Vars("port", "eighty")
		}, []string{`"port"`, `"eighty"`, `"dir"`}},
	} {
		t.Run(name, func(t *testing.T) {
			s := sharedFileStack(t)
			result := s.Deploy(c.props(s)).Want(cfn.RollbackComplete)
			wantEqual(t, "physical id", result.Answer(0).Failed(c.reason...).PhysicalResourceID, s.ResourceID(harness.Product))
			result.Answer(1).Succeeded()
			for _, record := range s.Settled() {
				if record.ApplyStarted || record.Request.Destroys() && record.Attempt > 0 {
					t.Errorf("the %s ran Terraform", record.Request.Kind)
				}
			}
			s.files.WantHistory("")
		})
	}
}

func TestUnknownPropertyFailsAnUpdate(t *testing.T) {
	s := sharedFileStack(t)
	s.Deploy(harness.With(s.text("one"), "ServiceTimeout", "900")).Want(cfn.CreateComplete)
	request := s.Runs()[0].Request
	wantEqual(t, "seconds allowed", request.Deadline.Sub(request.Time).Seconds(), 900)
	s.Deploy(harness.With(s.text("two"), "DryRunID", "x")).Want(cfn.UpdateRollbackComplete).Answer(0).Failed(`"DryRunID"`, `"DryRunId"`)
	s.files.WantHistory("+file=one")
}

func TestArtifactURLsNameOneVersion(t *testing.T) {
	s := sharedFileStack(t)
	uri := "s3://" + local.ConfigBucket + "/" + s.Name + "/a b+c.zip"
	put := func(text string) string {
		return s.PutObject(uri, []byte(harness.Zip(t, map[string]string{"wrapper/main.tf": `output "which" { value = "` + text + `" }`})))
	}
	first := put("first")
	put("second")
	for _, c := range [][2]string{
		{"https://" + local.ConfigBucket + ".s3.us-east-1.amazonaws.com/" + s.Name + "/a+b%2Bc.zip?versionId=" + first, "first"},
		{"https://s3.amazonaws.com/" + local.ConfigBucket + "/" + s.Name + "/a%20b%2Bc.zip", "second"},
		{uri + "?versionId=" + first, "first"},
	} {
		s.Deploy(harness.Props{"TerraformArtifactUrl": c[0]}).Answer(0).Succeeded().WantData("Outputs.which", c[1])
	}
}

func TestAttributesAndTheirSignature(t *testing.T) {
	s := sharedFileStack(t)
	s.Upload("main.tf", `
output "text" { value = "plain" }
output "list" { value = [1, "two"] }
output "password" {
  value     = "hunter2-hunter2"
  sensitive = true
}`)
	answer := s.Deploy(nil).Want(cfn.CreateComplete).Answer(0).WantData(
		"Outputs", `{"list":[1,"two"],"text":"plain"}`, "Outputs.text", "plain", "Outputs.list", `[1,"two"]`, "ResourceArns", "", "DryRunId", "",
		"TerraformStateFileLocation", s.StateURI(harness.Product), "PlanSummary", "0 to add, 0 to change, 0 to destroy")
	s.Settled()
	log, document := string(s.Object(answer.Data["TerraformScriptOutputLocation"])), string(s.Object(answer.Data["OutputsLocation"]))
	harness.WantText(t, log, "Apply complete")
	harness.WantText(t, document, s.ID(), `"plain"`)
	if answer.NoEcho || strings.Contains(string(answer.Body)+log+document, "hunter2") {
		t.Errorf("the sensitive output shows, or NoEcho is set:\n%s\n%s\n%s", answer.Body, document, log)
	}

	c := harness.NewCLI(t)
	c.Write("key.pem", string(s.Key.PublicKeyPEM()))
	for status, text := range []string{document, strings.Replace(document, "plain", "plaim", 1)} {
		c.Run(status, "verify", c.Write("outputs.json", text), "--signature", answer.Data["OutputsSignature"], "--public-key", "key.pem")
	}

	named := s.Deploy(harness.Props{"TerraformOutputs": []any{"password"}}).Want(cfn.UpdateComplete).Answer(0)
	named.WantData("Outputs.password", "hunter2-hunter2", "Outputs", answer.Data["Outputs"])
	wantEqual(t, "NoEcho", named.NoEcho, true)
}

func TestLargeOutputsAreNeverCut(t *testing.T) {
	s := sharedFileStack(t)
	large, medium, wanted := strings.Repeat("L", 5000), strings.Repeat("m", 1700), strings.Repeat("w", 1800)
	s.Upload("main.tf", `
output "large" { value = "`+large+`" }
output "medium" { value = "`+medium+`" }
output "wanted" { value = "`+wanted+`" }
output "small" { value = "s" }`)
	attributes := func(answer harness.Answer) (names string) {
		for _, name := range []string{"small", "medium", "wanted", "large"} {
			if _, ok := answer.Data["Outputs."+name]; ok {
				names += name + " "
			}
		}
		return names
	}

	answer := s.Deploy(nil).Want(cfn.CreateComplete).Answer(0)
	answer.WantData("Outputs", answer.Data["OutputsLocation"], "Outputs.medium", medium)
	wantEqual(t, "outputs that fit", attributes(answer), "small medium ")
	var document struct{ Outputs map[string]string }
	harness.Check(t, json.Unmarshal(s.Object(answer.Data["OutputsLocation"]), &document))
	wantEqual(t, "the document's large output", document.Outputs["large"], large)

	answer = s.Deploy(harness.Props{"TerraformOutputs": []any{"wanted"}}).Want(cfn.UpdateComplete).Answer(0).WantData("Outputs.wanted", wanted)
	wantEqual(t, "outputs that fit", attributes(answer), "small wanted ")
	s.Deploy(harness.Props{"TerraformOutputs": []any{"large"}}).Want(cfn.UpdateRollbackComplete).Answer(0).Failed("large (5000 bytes)", "4096")
}

func TestLongMultibyteErrorFitsTheResponse(t *testing.T) {
	s := sharedFileStack(t)
	message := "Start " + strings.Repeat("語é😀<", 1000) + " end."
	s.Upload("main.tf", `
resource "terraform_data" "checked" {
  lifecycle {
    precondition {
      condition     = terraform.workspace == "never"
      error_message = "`+message+`"
    }
  }
}`)
	answer := s.Deploy(nil).Want(cfn.RollbackComplete).Answer(0).Failed("main.tf:5", "Start 語é😀<語")
	if len(answer.Body) > 4096 || strings.ContainsRune(answer.Reason, '\uFFFD') {
		t.Errorf("the response has %d bytes or a broken character: %s", len(answer.Body), answer.Reason)
	}
	s.Settled()
	harness.WantText(t, string(s.Object(answer.Reason[strings.LastIndex(answer.Reason, "s3://"):])), message)
}
