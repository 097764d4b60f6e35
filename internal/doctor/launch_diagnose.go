package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sctf/sctf/internal/ops"
)

// fault is the first hop that failed.
type fault struct {
	hop           hop
	cause, remedy string
}

// diagnose names the hop at which an operation failed, or returns nil. It does no I/O.
func (e evidence) diagnose() *fault {
	var f *fault
	switch {
	case e.run == nil:
		f = e.diagnoseUnrecorded()
	case e.run.Status != "SUCCESS":
		f = e.diagnoseRun()
	default:
		f = e.diagnoseResult()
	}
	if f != nil {
		f.cause = e.operation + ": " + f.cause
	}
	return f
}

// tail returns text from the first marker on, or "".
func tail(text, marker string) string {
	if i := strings.Index(text, marker); i >= 0 {
		return text[i:]
	}
	return ""
}

// requestID is what CloudFormation adds to the reason of an answer.
var requestID = regexp.MustCompile(`\s*\(RequestId: [^)]*\)\s*$`)

// answer is the reason that came with a FAILED answer, or "" if CloudFormation got none.
func (e evidence) answer() string {
	_, answer, _ := strings.Cut(e.reason, "Message returned: ")
	return requestID.ReplaceAllString(answer, "")
}

// refusal is why the handler turned the request away, or "".
func (e evidence) refusal() string {
	_, cause, _ := strings.Cut(e.answer(), "verify failed: ")
	return cause
}

// diagnoseUnrecorded covers a request that never became a run.
func (e evidence) diagnoseUnrecorded() *fault {
	readLog := "The handler's log, " + e.handlerLog + ", has the details."
	const pointAtHub = "Point the spoke at this hub: `sctf install --spoke --param FulfillmentHubAccountId=ID --param FulfillmentRegion=REGION`."
	unpublished := tail(e.answer(), "could not publish")
	switch {
	case len(e.dropped) > 0:
		return &fault{hopHandler, "it dropped the request: " + e.dropped[0], readLog + " Update the hub and the spoke to one release with `sctf install`."}
	case strings.Contains(e.refusal(), "launch role"):
		return &fault{hopHandler, "it refused the request: " + e.refusal(), "Mend the role, or name another with --launch-role. " + e.checkRole()}
	case e.refusal() != "":
		return &fault{hopHandler, "it refused the request: " + e.refusal(), readLog + " docs/troubleshooting.md lists each refusal with its remedy."}
	case strings.Contains(unpublished, e.topic+":"):
		return &fault{hopTopic, "the launcher " + unpublished, "The hub's SpokeAccountAccess must cover the spoke's account, and the launcher's role needs sns:Publish on the topic."}
	case unpublished != "":
		return &fault{hopLauncher, "it sends to another topic than " + e.topic + ": it " + unpublished, pointAtHub}
	case e.answer() != "":
		return &fault{hopLauncher, "this hub never saw the request, and another answered: " + e.answer(), pointAtHub}
	case e.completed:
		return &fault{hopHandler, "it answered SUCCESS without making a run", readLog}
	case !e.vanished():
		return &fault{hopLauncher, "CloudFormation did not call it: " + e.reason, launcherRemedy}
	}
	return e.diagnoseVanished(readLog)
}

const launcherRemedy = "Run `sctf install --spoke` in that account and region, or choose another spoke with --role-profile and --spoke-region.\n" +
	"Whoever launches needs lambda:InvokeFunction on the launcher."

// timedOut matches CloudFormation's present and earlier words for a request that nobody answered.
var timedOut = regexp.MustCompile(`did not receive a response|failed to stabilize`)

// vanished reports whether CloudFormation sent a request that nobody answered, recorded or dropped.
func (e evidence) vanished() bool {
	return e.run == nil && !e.completed && len(e.dropped) == 0 && (e.reason == "" || timedOut.MatchString(e.reason))
}

func (e evidence) diagnoseVanished(readLog string) *fault {
	switch {
	case e.launcherErr != nil:
		return &fault{hopLauncher, fmt.Sprintf("%s does not run: %v", e.launcher, e.launcherErr), "Its log says why. " + launcherRemedy}
	case e.handlerErr != nil:
		return &fault{hopHandler, fmt.Sprintf("%s does not run: %v", e.handler, e.handlerErr), readLog + " Check that its reserved concurrency is not 0."}
	case e.topicCheck.Status == Fail:
		return &fault{hopTopic, "the request did not reach the handler: " + e.topicCheck.Detail, e.topicCheck.Remedy}
	case len(e.droppedUnnamed) > 0:
		return &fault{hopHandler, "it has no record of the request, and meanwhile dropped a message that it could not read: " + e.droppedUnnamed[0], readLog}
	}
	return &fault{hopTopic, "the launcher and the handler both run, but the handler has no record of the request",
		"Check that " + e.topic + " may invoke " + e.handler + ", and that the subscription has no filter policy.\n" +
			"The launcher's log says whether it published, and " + e.handlerLog + " whether anything arrived."}
}

// hopOfStep maps the steps that the hub and the agent name in a failure.
var hopOfStep = map[string]hop{
	"verify": hopHandler, "properties": hopHandler,
	"fetch":       hopAgent,
	"read module": hopEngine, "install": hopEngine, "variables": hopEngine, "init": hopEngine, "plan": hopEngine, "show": hopEngine,
	"apply": hopEngine, "destroy": hopEngine, "undo": hopEngine,
	"lease": hopState, "state": hopState, "credentials": hopState, "save revision": hopState, "collect": hopState,
}

var (
	failedStep = regexp.MustCompile(`\b((?:read |save )?[a-z]+) failed: `)
	aboutState = regexp.MustCompile(`(?i)\bstate\b|tfstate|\bbackend\b|\bworkspaces\b|resource's record`)
)

// runTrouble is why a run failed, or what holds up one that has not ended.
func runTrouble(r *ops.Run) string {
	return cmp.Or(r.Cause, strings.Join(append([]string{"the run is still " + r.Status}, r.Warnings...), "; "))
}

// hopOfRun goes by the first step named in the cause, which may be quoted from an earlier attempt.
func hopOfRun(r *ops.Run) hop {
	cause := runTrouble(r)
	for _, match := range failedStep.FindAllStringSubmatch(cause, -1) {
		switch step := match[1]; {
		case step == "credentials" && strings.Contains(cause, "launch role"):
			return hopAgent
		case slices.Contains([]string{"init", "plan", "apply", "destroy"}, step) && aboutState.MatchString(cause):
			return hopState
		case hopOfStep[step] != "":
			return hopOfStep[step]
		}
	}
	switch {
	case agentStarted(r):
		return hopAgent
	case aboutState.MatchString(cause):
		return hopState
	}
	return hopSSM
}

const stateRemedy = "The handler's, the servers' and the backend's roles must be able to use the state bucket: check its policy and its KMS key."

func (e evidence) diagnoseRun() *fault {
	f := &fault{hop: hopOfRun(e.run), cause: runTrouble(e.run)}
	switch {
	case f.hop == hopSSM && e.hostsCheck.Status == Fail:
		f.cause, f.remedy = f.cause+"; hosts: "+e.hostsCheck.Detail, e.hostsCheck.Remedy
	case f.hop == hopSSM:
		f.remedy = "The handler's role needs ssm:SendCommand, and a server a free slot and a working SSM agent. Run Command's history shows each attempt."
	case f.hop == hopAgent && strings.Contains(f.cause, "launch role"):
		f.remedy = "The launch role must trust the hub's ServerRole too. " + e.checkRole()
	case f.hop == hopAgent:
		f.remedy = "Run Command's history shows what the agent printed. The servers' role must be able to use the hub's buckets. If only the server is at fault, terminate it, and the group starts another."
	case f.hop == hopEngine && !strings.Contains(f.cause, "install failed: "):
		f.remedy = "The product needs no provider and no permission, so look at the server: its memory, its disk, and whether the hub's default engine works there. If only the server is at fault, terminate it, and the group starts another."
	case f.hop == hopEngine:
		f.remedy = "The hub's TerraformVersion must be a released version, and the servers need a route, a proxy or a mirror that leads to its download."
	case f.hop == hopState:
		f.remedy = stateRemedy
	default:
		f.remedy = "Update the hub with `sctf install`, or use the sctf that installed it."
	}
	return e.withLog(f)
}

// diagnoseResult covers a run that succeeded.
func (e evidence) diagnoseResult() *fault {
	switch {
	case e.stateErr != nil:
		return e.withLog(&fault{hopState, e.stateErr.Error(), stateRemedy + " Your own credentials must be able to read it."})
	case !e.completed:
		return e.withLog(&fault{hopAnswer, "the run succeeded, but CloudFormation did not get or accept its answer: " + cmp.Or(e.reason, "the hub could not deliver it"),
			"The servers must reach the bucket cloudformation-custom-resource-response-* of the stack's region: check their proxy, and the policy of any S3 VPC endpoint."})
	case e.outputErr != nil:
		return e.withLog(&fault{hopAnswer, e.outputErr.Error(), "Check with `sctf doctor` that the handler is the topic's only subscriber."})
	case e.signatureErr != nil:
		return e.withLog(&fault{hopSignature, strings.Join(append([]string{e.signatureErr.Error()}, e.run.Warnings...), "; "),
			"The signing key must be enabled. The servers' role needs kms:Sign and the output bucket; you need kms:GetPublicKey and that bucket."})
	}
	return nil
}

func (e evidence) checkRole() string {
	return "Without --launch, `--launch-role " + e.role + "` checks its trust policy."
}

func (e evidence) withLog(f *fault) *fault {
	if e.run.Log != "" {
		f.remedy += "\n`" + e.logsCommand + "` prints the log."
	}
	return f
}
