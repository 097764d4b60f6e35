package steps

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/sctf/sctf/internal/agent"
	"github.com/sctf/sctf/internal/outputs"
	"github.com/sctf/sctf/internal/retry"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/tfstate"
)

// What only adds to the answer gets a bounded share of the time that is left.
const (
	signLimit = 10 * time.Second
	tagLimit  = 2 * time.Minute
)

// collect turns finished work into the result.
func (t *task) collect(ctx context.Context, made attempt) (outcome agent.Outcome, err error) {
	state := t.State
	if made.touched {
		if state, err = t.readNewState(ctx); err != nil {
			return outcome, err
		}
	}
	var labelling sync.WaitGroup
	defer labelling.Wait()
	labelling.Go(func() { t.label(ctx, state.Content) })

	result := run.Result{Outcome: run.Success}
	if source := t.host.Sources[t.Request.Source]; source != nil && !t.Request.Destroys() && !t.Request.IsReadOnly() {
		report, redacted := t.report(made, state, t.newOutputFilter(ctx, made.touched))
		if result, err = t.answer(ctx, source, report, made.config.revision.Artifact, state.Content.Serial); err != nil {
			return outcome, err
		}
		result.RedactedOutputs = redacted
	}
	result.Effect = t.Work.Effect
	return agent.Outcome{Result: result, HasState: state.Exists}, nil
}

func (t *task) readNewState(ctx context.Context) (state s3store.State, err error) {
	err = retry.Do(ctx, t.host.Timing.Retry, nil, func() (err error) {
		state, err = t.host.Store.StateWithOutputs(ctx, t.Request.Target.ID)
		return err
	})
	t.hideSensitiveOutputs(state)
	switch {
	case err != nil:
		return state, err
	case state.Problem != "":
		return state, errors.New(state.Problem)
	case t.Work.Operation == run.Destroy && state.Resources > 0:
		return state, fmt.Errorf("the destroy ended, but %s still holds %d resources, such as %s", state.Location, state.Resources, state.Content.Resources[0].Address)
	}
	return state, nil
}

// label keeps the resource group and the tags in step with what was done.
func (t *task) label(ctx context.Context, state *tfstate.State) {
	ctx, cancel := agent.Share(ctx, tagLimit)
	defer cancel()
	var problems []error
	switch group, tags := t.labels(); {
	case group == "":
	case t.Work.Effect == run.Removed:
		problems = []error{t.role.DeleteGroup(ctx, group)}
	case t.Work.Effect == run.Applied:
		problems = []error{t.role.EnsureGroup(ctx, group), t.role.Tag(ctx, state.Resources, tags)}
	}
	for _, err := range problems {
		if err != nil {
			t.Tracker.Warn("%v", err)
		}
	}
}

// report returns what there is to tell, and the names of the outputs in it that hold a secret.
func (t *task) report(made attempt, state s3store.State, filter outputFilter) (report run.Report, redacted []string) {
	report = run.Report{
		Outputs: map[string]json.RawMessage{}, Sensitive: map[string]bool{},
		Log: t.LogLink, State: state.Location, Document: t.host.Store.OutputsURI(t.Request.Target.ID, t.RunID),
		PlanSummary: cmp.Or(made.summary, run.Changes{}.String()),
	}
	arns, secretARNs := filter.publicARNs(state.Content)
	report.ARNs = arns
	if secretARNs {
		redacted = append(redacted, arnsMark)
	}
	if made.module.Module != nil {
		// The state leaves out an output that is null, and before an apply has none at all.
		unset := json.RawMessage(`""`)
		if t.Work.Operation == run.Apply {
			unset = json.RawMessage("null")
		}
		for _, output := range made.module.Outputs {
			report.Outputs[output.Name], report.Sensitive[output.Name] = unset, output.Sensitive
		}
	}
	if t.Resource.LastAppliedRevision == "" && !t.Resource.Adopted && !made.touched {
		return report, redacted // Any outputs in the state are an earlier generation's.
	}
	for name, output := range state.Content.Outputs {
		var value bytes.Buffer
		if err := json.Compact(&value, output.Value); err == nil {
			report.Outputs[name] = value.Bytes()
		}
		secret := filter.suspects(name) || filter.holdsSecret(value.String())
		if secret {
			redacted = append(redacted, name)
		}
		report.Sensitive[name] = secret || report.Sensitive[name] || output.Sensitive
	}
	return report, redacted
}

// answer repeats the answer that a rollback returns to, or else signs the outputs and makes a new one.
func (t *task) answer(ctx context.Context, source Source, report run.Report, artifact string, serial uint64) (run.Result, error) {
	if t.Work.Data != nil {
		if result, fits := source.Repeat(t.Request, t.Work.Data, report); fits {
			return result, nil
		}
	}
	target := t.Request.Target
	signature, err := t.publish(ctx, outputs.Document{
		StackID: target.Owner, LogicalID: target.Part, RequestID: t.Request.RequestID,
		ArtifactDigest: artifact, StateSerial: serial, Outputs: report.Public(), ResourceARNs: report.ARNs,
	})
	if err != nil {
		t.Tracker.Warn("the outputs are not signed: %v", err)
	}
	report.Signature = signature
	return source.Succeed(t.Request, report)
}

// publish stores the outputs document and returns its signature.
func (t *task) publish(ctx context.Context, document outputs.Document) (signature string, err error) {
	ctx, cancel := agent.Share(ctx, signLimit)
	defer cancel()
	encoded, err := document.Encode()
	if err != nil {
		return "", err
	}
	if err := t.host.Store.PutOutputs(ctx, t.Request.Target.ID, t.RunID, encoded); err != nil {
		return "", err
	}
	if signature, err = outputs.Sign(ctx, kms.NewFromConfig(t.host.AWS), t.host.SigningKey, encoded); err != nil {
		return "", err
	}
	if err := t.host.Store.PutSignature(ctx, t.Request.Target.ID, t.RunID, signature); err != nil {
		t.Tracker.Warn("the signature is in the answer only: %v", err)
	}
	return signature, nil
}
