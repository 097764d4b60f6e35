package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/spoke"
)

// fileStack is a stack of harness.FileProduct.
type fileStack struct {
	*harness.Stack
	files harness.Folder
}

func newFileStack(w *harness.World) fileStack {
	s := fileStack{w.NewStack(), harness.NewFolder(w.T)}
	s.Upload("main.tf", harness.FileProduct)
	return s
}

func sharedFileStack(t *testing.T) fileStack {
	t.Parallel()
	return newFileStack(harness.Shared(t))
}

func (s fileStack) text(text string) harness.Props {
	return harness.Vars("dir", s.files.Path, "text", text)
}

func (s fileStack) named(name string, text any) harness.Props {
	return harness.Props{"TerraformVariables": harness.Props{"dir": s.files.Path, "name": name, "text": text}}
}

// wantNoHost checks that the stack's latest run was answered by the handler alone.
func wantNoHost(s *harness.Stack) {
	s.T.Helper()
	runs := s.Settled()
	if last := runs[len(runs)-1]; last.Attempt != 0 {
		s.T.Errorf("the %s was sent to a host", last.Request.Kind)
	}
}

func TestSeveralResourcesFeedEachOther(t *testing.T) {
	s := sharedFileStack(t)
	fed := harness.Props{"Fn::Sub": "after-${First.Outputs.text}"}
	deploy := func(resources map[string]harness.Props) harness.Result {
		return s.DeployTemplate(s.Template(resources), nil)
	}

	deploy(map[string]harness.Props{"First": s.named("a", "1"), "Second": s.named("b", fed)}).Want(cfn.CreateComplete)
	s.files.WantHistory("+a=1 +b=after-1")
	s.files.Remove("history")
	deploy(map[string]harness.Props{"First": s.named("a", "2"), "Third": s.named("c", fed)}).Want(cfn.UpdateComplete)
	s.files.WantHistory("-a=1 +a=2 +c=after-2 -b=after-1")
	s.files.Remove("history")
	s.Destroy().Want(cfn.DeleteComplete)
	s.files.WantHistory("-c=after-2 -a=2")
}

func TestDeleteAfterTheArtifactWasRemoved(t *testing.T) {
	s := sharedFileStack(t)
	s.Deploy(s.text("one")).Want(cfn.CreateComplete)
	group := spoke.GroupName(s.ID(), harness.Product)
	groups := func() string { return strings.Join(s.World.Tags.Groups(local.SpokeAccount), " ") }
	harness.WantText(t, groups(), group)

	s.DeleteObject(s.Artifact)
	s.Destroy().Want(cfn.DeleteComplete)
	s.files.WantHistory("+file=one -file=one")
	wantEqual(t, "resources in the state", len(s.State(harness.Product).Resources), 0)
	wantEqual(t, "the group is left", strings.Contains(groups(), group), false)
}

func TestDeleteAfterAModulesSourceHasGone(t *testing.T) {
	s := sharedFileStack(t)
	module := harness.Zip(t, map[string]string{"main.tf": harness.FileProduct})
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, module) }))
	defer source.Close()
	s.Upload("main.tf", `
variable "dir" {}
module "file" {
  source = "`+source.URL+`/module.zip"
  dir    = var.dir
}`)
	s.Deploy(harness.Vars("dir", s.files.Path)).Want(cfn.CreateComplete)
	source.Close()
	s.Destroy().Want(cfn.DeleteComplete)
	s.files.WantHistory("+file=one -file=one")
}

func TestDeleteUsesTheRequestsLaunchRoleAndEchoesItsID(t *testing.T) {
	s := sharedFileStack(t)
	s.Ask(s.Request("Create", s.text("one"), nil)).Succeeded()

	role := "arn:aws:iam::" + local.SpokeAccount + ":role/a/path/TerraformResourceCreation" + s.Name
	request := s.Request("Delete", harness.Props{"LaunchRoleArn": role, "Unknown": "x", "DryRunId": "ignored", "TerraformArtifactUrl": "nonsense"}, nil)
	request.PhysicalResourceID = "made-up-by-cloudformation"
	wantEqual(t, "physical id", s.Ask(request).Succeeded().PhysicalResourceID, request.PhysicalResourceID)
	s.files.WantHistory("+file=one -file=one")
	if len(s.Gateway.Calls(gateway.Match{Principal: "*/TerraformServerRole/*", Action: "sts:AssumeRole", Resource: role})) == 0 {
		t.Errorf("the agent never assumed %s", role)
	}
}

func TestDestroyIsRetriedWithoutRefresh(t *testing.T) {
	s := sharedFileStack(t)
	source := s.files.Write("other.tfstate", `{"version":4,"terraform_version":"1.0.0","serial":1,"lineage":"x","outputs":{},"resources":[]}`)
	s.Upload("main.tf", harness.FileProduct+`
data "terraform_remote_state" "other" {
  backend = "local"
  config  = { path = "${var.dir}/other.tfstate" }
}`)
	s.Deploy(s.text("one")).Want(cfn.CreateComplete)
	harness.Check(t, os.Remove(source))
	s.Destroy().Want(cfn.DeleteComplete)
	s.files.WantHistory("+file=one -file=one")
}

func TestRollbackAfterTheArtifactWasOverwritten(t *testing.T) {
	s := sharedFileStack(t)
	s.Deploy(s.text("one")).Want(cfn.CreateComplete)
	s.Upload("main.tf", harness.FileProduct+`
resource "terraform_data" "new" {
  depends_on = [terraform_data.gate]
  provisioner "local-exec" { command = "exit 1" }
}`)
	result := s.Deploy(s.text("two")).Want(cfn.UpdateRollbackComplete)
	result.Answer(0).Failed("terraform_data.new")
	result.Answer(1).Succeeded().WantData("Outputs.text", "one")
	s.files.WantHistory("+file=one -file=one +file=two -file=two +file=one")
	wantEqual(t, "resources in the state", len(s.State(harness.Product).Resources), 2)
}

func TestSuccessfulUpdateIsRolledBackForASibling(t *testing.T) {
	s := sharedFileStack(t)
	s.Deploy(s.text("one")).Want(cfn.CreateComplete)
	s.Upload("main.tf", strings.Replace(harness.FileProduct, `"+$NAME=`, `"+new-$NAME=`, 1))
	result := s.DeployTemplate(s.Template(map[string]harness.Props{
		harness.Product: s.text("two"),
		"Sibling":       {"DependsOn": harness.Product, "Misspelt": "x"},
	}), nil).Want(cfn.UpdateRollbackComplete)
	result.Answer(0).Succeeded().WantData("Outputs.text", "two")
	result.Answer(1).Failed("Misspelt")
	result.Answer(2).Succeeded().WantData("Outputs.text", "one")
	s.files.WantHistory("+file=one -file=one +new-file=two -file=two +file=one")
}

func TestRollbackWithNoChangeAnswersAtOnce(t *testing.T) {
	s := sharedFileStack(t)
	created := s.Deploy(s.text("one")).Want(cfn.CreateComplete).Answer(0)
	s.Upload("main.tf", `resource "terraform_data" "x" {`)
	result := s.Deploy(s.text("two")).Want(cfn.UpdateRollbackComplete)
	result.Answer(0).Failed("main.tf:1")
	result.Answer(1).Succeeded().WantData("Outputs.id", created.Data["Outputs.id"], "OutputsSignature", created.Data["OutputsSignature"])
	wantNoHost(s.Stack)
	s.files.WantHistory("+file=one")
}

func TestDryRun(t *testing.T) {
	s := sharedFileStack(t)
	dry := func(id, text string) harness.Props { return harness.With(s.text(text), "DryRunId", id) }

	s.Deploy(dry("first", "one")).Want(cfn.CreateComplete).Answer(0).
		WantData("DryRunId", "first", "PlanSummary", "2 to add, 0 to change, 0 to destroy", "Outputs.id", "")
	s.files.WantHistory("")

	// Only a dry run was ever in force, so the rollback has to take everything away.
	s.Deploy(s.text("fail")).Want(cfn.UpdateRollbackComplete)
	s.files.WantHistory("+file=fail -file=fail")
	s.files.Remove("history")

	s.Deploy(s.text("one")).Want(cfn.UpdateComplete)
	before := s.State(harness.Product).Serial
	failed := s.Deploy(harness.With(harness.Vars("text", "no dir"), "DryRunId", "second")).Want(cfn.UpdateComplete).Answer(0)
	if summary := failed.WantData("Outputs.text", "one").Data["PlanSummary"]; !strings.HasPrefix(summary, "Plan failed:") || !strings.Contains(summary, `"dir"`) {
		t.Errorf("PlanSummary is %q", summary)
	}
	s.Deploy(dry("third", "two")).Want(cfn.UpdateComplete).Answer(0).
		WantData("PlanSummary", "2 to add, 0 to change, 2 to destroy", "Outputs.text", "one")
	wantEqual(t, "state serial", s.State(harness.Product).Serial, before)

	// Back to a dry run's properties means back to what was really there.
	s.Deploy(s.text("fail")).Want(cfn.UpdateRollbackComplete)
	s.Destroy().Want(cfn.DeleteComplete)
	s.files.WantHistory("+file=one -file=one +file=fail -file=fail +file=one -file=one")
}

func TestCreateIsRefusedOverAnEarlierLife(t *testing.T) {
	s := sharedFileStack(t)
	ask := func(kind, text string) harness.Answer { return s.Ask(s.Request(kind, s.text(text), nil)) }
	ask("Create", "one").Succeeded()

	// The resource was retained, so no Delete came before its logical id is used again.
	refused := ask("Create", "two").Failed(s.StateURI(harness.Product))
	wantEqual(t, "physical id", refused.PhysicalResourceID, s.ResourceID(harness.Product)+"-refused")
	takeBack := s.Request("Delete", s.text("two"), nil)
	takeBack.PhysicalResourceID = refused.PhysicalResourceID
	s.Ask(takeBack).Succeeded()
	s.files.WantHistory("+file=one")

	ask("Delete", "one").Succeeded()
	wantEqual(t, "physical id", ask("Create", "three").Succeeded().PhysicalResourceID, s.ResourceID(harness.Product))
	s.files.WantHistory("+file=one -file=one +file=three")
}

func TestSameRequestTwiceIsOneRun(t *testing.T) {
	s := sharedFileStack(t)
	request := s.Request("Create", s.text("one"), nil)
	s.Post(request)
	s.Ask(request)
	runs := s.Settled()
	wantEqual(t, "runs", len(runs), 1)
	wantEqual(t, "result", runs[0].Result.Outcome, run.Success)
	for _, answer := range s.Answers(request) {
		answer.Succeeded()
	}
	s.files.WantHistory("+file=one")
}
