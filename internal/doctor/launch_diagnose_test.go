package doctor

import (
	"errors"
	"strings"
	"testing"

	"github.com/sctf/sctf/internal/ops"
)

const testTopic = "arn:aws:sns:us-east-1:111111111111:terraform-commands-topic"

// answered is a FAILED answer as CloudFormation quotes it.
func answered(reason string) string {
	return "Received response status [FAILED] from custom resource. Message returned: " + reason + " (RequestId: 0dbefe67)"
}

func failedRun(cause string) *ops.Run { return &ops.Run{Status: "FAILED", Cause: cause} }

func failedOnHost(cause string) *ops.Run {
	return &ops.Run{Status: "FAILED", Cause: cause, Log: "s3://log"}
}

func TestDiagnose(t *testing.T) {
	const (
		silence = "CloudFormation did not receive a response from your Custom Resource. Please check your logs for requestId [1]."
		late    = "the run did not finish within the 300 seconds that ServiceTimeout allows"
		tries   = "start failed: no host could run it in 3 attempts; on i-1, "
	)
	broken, success := errors.New("broken"), &ops.Run{Status: "SUCCESS", Log: "s3://log"}
	for name, c := range map[string]struct {
		evidence
		hop  hop
		text string
	}{
		"launcher crashes":      {evidence{reason: silence, launcherErr: broken}, hopLauncher, "does not run: broken"},
		"launcher not called":   {evidence{reason: "User: me is not authorized to perform: lambda:InvokeFunction"}, hopLauncher, "not authorized"},
		"another hub's topic":   {evidence{reason: answered("launch failed: could not publish to the hub's topic " + testTopic + "-b: NotFound")}, hopLauncher, "another topic"},
		"another hub answers":   {evidence{reason: answered("properties failed: wrong bucket")}, hopLauncher, "wrong bucket\n"},
		"account not admitted":  {evidence{reason: answered("launch failed: could not publish to the hub's topic " + testTopic + ": AuthorizationError")}, hopTopic, "SpokeAccountAccess"},
		"no subscription":       {evidence{reason: silence, topicCheck: failed("not subscribed", "Subscribe.")}, hopTopic, "Subscribe."},
		"silence":               {evidence{reason: "Custom Resource failed to stabilize in expected time"}, hopTopic, "filter policy"},
		"handler crashes":       {evidence{reason: silence, handlerErr: broken}, hopHandler, "concurrency"},
		"dropped":               {evidence{dropped: []string{"bad signature"}}, hopHandler, "bad signature"},
		"unreadable message":    {evidence{reason: silence, droppedUnnamed: []string{"no Records"}}, hopHandler, "no Records"},
		"refused":               {evidence{reason: answered("verify failed: the sender's proof has expired")}, hopHandler, "proof has expired"},
		"no host":               {evidence{run: failedRun("queue failed: " + late + ": no ready host"), hostsCheck: failed("i-1 is offline", "Check its route.")}, hopSSM, "Check its route."},
		"never placed":          {evidence{run: &ops.Run{Status: "WAITING"}}, hopSSM, "still WAITING"},
		"command never starts":  {evidence{run: failedRun(tries + "the command did not start within 1m30s")}, hopSSM, "did not start"},
		"agent crashes":         {evidence{run: failedRun(tries + "the agent ended before it began: exit status 127")}, hopAgent, "127"},
		"agent goes silent":     {evidence{run: failedOnHost("host i-1 was silent for 3m0s while Terraform ran")}, hopAgent, "sctf logs"},
		"server is not trusted": {evidence{run: failedOnHost("credentials failed: cannot assume launch role R: access denied")}, hopAgent, "ServerRole"},
		"no route to releases":  {evidence{run: failedRun(tries + "the agent ended before it began: install failed: no route")}, hopEngine, "proxy"},
		"held up by downloads":  {evidence{run: &ops.Run{Status: "WAITING", Warnings: []string{"moved away from i-1: the agent ended before it began: install failed: no route"}}}, hopEngine, "no route"},
		"init fails":            {evidence{run: failedOnHost("init failed: exit status 1")}, hopEngine, "look at the server"},
		"engine crashes":        {evidence{run: failedOnHost("apply failed: signal: killed")}, hopEngine, "killed"},
		"state not saved":       {evidence{run: failedOnHost("apply failed: Failed to save state")}, hopState, "KMS key"},
		"handler lacks state":   {evidence{run: failedRun("queue failed: " + late + ": the hub could not use its state bucket")}, hopState, "state bucket"},
		"state is missing":      {evidence{run: success, completed: true, stateErr: broken}, hopState, "broken"},
		"answer lost":           {evidence{run: success, reason: silence}, hopAnswer, "VPC endpoint"},
		"wrong output":          {evidence{run: success, completed: true, outputErr: broken}, hopAnswer, "only subscriber"},
		"bad signature":         {evidence{run: success, completed: true, signatureErr: broken}, hopSignature, "kms:Sign"},
	} {
		c.topic, c.logsCommand = testTopic, "sctf logs"
		f := c.diagnose()
		if f == nil || f.hop != c.hop || f.remedy == "" || !strings.Contains(f.cause+"\n"+f.remedy, c.text) {
			t.Errorf("%s: got %+v, want %s with %q", name, f, c.hop, c.text)
		}
	}
	if f := (evidence{run: success, completed: true}).diagnose(); f != nil {
		t.Errorf("a success: got %+v", f)
	}
}

func TestAHopThatWasNotReachedDoesNotPass(t *testing.T) {
	e := evidence{run: failedRun("queue failed: the hub could not use its state bucket")}
	var got []string
	for _, check := range hopChecks(e.proofs(), e.diagnose()) {
		got = append(got, string(check.Status))
	}
	if want := "pass pass pass skip skip skip fail"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
