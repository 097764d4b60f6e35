package doctor

import (
	"slices"
	"strings"

	"github.com/sctf/sctf/internal/ops"
)

// hop is one stage of a request's way.
type hop string

const (
	hopLauncher  hop = "launcher"
	hopTopic     hop = "topic"
	hopHandler   hop = "handler"
	hopSSM       hop = "SSM"
	hopAgent     hop = "agent"
	hopEngine    hop = "engine"
	hopState     hop = "state"
	hopAnswer    hop = "answer"
	hopSignature hop = "signature"
)

var hops = []hop{hopLauncher, hopTopic, hopHandler, hopSSM, hopAgent, hopEngine, hopState, hopAnswer, hopSignature}

// hopChecks lists the hops up to the fault, which may be nil. The hub uses the state bucket before
// it needs a server, so a hop before the fault may not have been reached.
func hopChecks(proofs map[hop]string, f *fault) []Check {
	var checks []Check
	for _, h := range hops {
		check := skipped("not reached", "")
		if f != nil && f.hop == h {
			check = failed(strings.Join(strings.Fields(f.cause), " "), f.remedy)
		} else if proofs[h] != "" {
			check = passed("%s", proofs[h])
		}
		check.Name = string(h)
		checks = append(checks, check)
		if check.Status == Fail {
			break
		}
	}
	return checks
}

// proofs says, for each hop that did its part, how that is known.
func (e evidence) proofs() map[hop]string {
	proofs := map[hop]string{}
	delivered := e.run != nil || len(e.dropped) > 0 || e.refusal() != ""
	if delivered || e.launcherErr == nil {
		proofs[hopLauncher] = e.launcher + " runs"
	}
	if delivered {
		proofs[hopTopic] = e.topic + " delivered the request"
	}
	if e.run == nil {
		return proofs
	}
	proofs[hopHandler] = e.handler + " admitted it, with launch role " + e.role
	if agentStarted(e.run) {
		proofs[hopSSM] = "started the command"
		if e.run.Host != "" {
			proofs[hopSSM] += " on " + e.run.Host
		}
		proofs[hopAgent] = "took the run"
	}
	if slices.ContainsFunc(e.run.Steps, func(s ops.Step) bool { return s.Name == "init" }) {
		proofs[hopEngine] = e.run.Engine + " " + e.run.EngineVersion + " runs"
	}
	if e.run.Status != "SUCCESS" {
		return proofs
	}
	if len(e.run.Warnings) > 0 {
		proofs[hopAgent] += ", with warnings: " + strings.Join(e.run.Warnings, "; ")
	}
	if e.stateErr == nil {
		proofs[hopState] = "the state bucket holds what Terraform applied"
	}
	if e.completed && e.outputErr == nil {
		proofs[hopAnswer] = "CloudFormation got the answer and the product's output"
	}
	if e.completed && e.signatureErr == nil {
		proofs[hopSignature] = "the outputs document verifies with the hub's key"
	}
	return proofs
}

// agentStarted also counts an agent that gave the run back.
func agentStarted(r *ops.Run) bool {
	return r.Log != "" || strings.Contains(runTrouble(r), "the agent ")
}
