package agent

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

	"github.com/sctf/sctf/internal/outputs"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/source/cloudformation"
	"github.com/sctf/sctf/internal/spoke"
)

// What only adds to the answer gets a bounded share of the time that is left.
const (
	signLimit = 10 * time.Second
	tagLimit  = 2 * time.Minute
)

func share(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if end, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(end)/2)
	}
	return context.WithTimeout(ctx, limit)
}

func (j *job) readState(ctx context.Context) (err error) {
	j.state, err = j.store.StateWithOutputs(ctx, j.resourceID)
	for _, output := range j.state.Content.Outputs {
		if output.Sensitive {
			j.log.Hide(texts(output.Value)...)
		}
	}
	return err
}

// texts returns the strings in a JSON value. One longer than a response is no password, and
// looking for it in every line would be slow.
func texts(value json.RawMessage) (found []string) {
	var text string
	var list []json.RawMessage
	var object map[string]json.RawMessage
	switch {
	case len(value) > 16*cloudformation.MaxResponse:
	case json.Unmarshal(value, &text) == nil:
		return []string{text}
	case json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			found = append(found, texts(item)...)
		}
	case json.Unmarshal(value, &object) == nil:
		for _, item := range object {
			found = append(found, texts(item)...)
		}
	}
	return found
}

// collect turns finished work into the result.
func (j *job) collect(ctx context.Context) (err error) {
	if j.touched {
		if err := j.persist(ctx, func() error { return j.readState(ctx) }); err != nil {
			return err
		}
		if j.state.Problem != "" {
			return errors.New(j.state.Problem)
		}
		if j.todo.Operation == run.Destroy && j.state.Resources > 0 {
			return fmt.Errorf("the destroy ended, but %s still holds %d resources, such as %s", j.state.Location, j.state.Resources, j.state.Content.Resources[0].Address)
		}
	}
	var side sync.WaitGroup
	defer side.Wait()
	side.Go(func() { j.label(ctx) })

	defer func() { j.result.Effect, j.result.RedactedOutputs = j.todo.Effect, j.concealed }()
	if j.req.Destroys() {
		j.result = run.Result{Status: run.Success}
		return nil
	}
	j.learnSecrets(ctx)
	product := j.product()
	if j.todo.Data != nil {
		var fits bool
		if j.result, fits = cloudformation.Repeat(j.req, j.todo.Data, product); fits {
			return nil
		}
	}
	if product.Signature, err = j.publish(ctx, product); err != nil {
		j.warn("the outputs are not signed: %v", err)
	}
	j.result, err = cloudformation.Succeed(j.req, product)
	return err
}

// label keeps the resource group and the tags in step with what was done.
func (j *job) label(ctx context.Context) {
	ctx, cancel := share(ctx, tagLimit)
	defer cancel()
	group := spoke.GroupName(j.req.Stack.ID, j.req.LogicalID)
	switch j.todo.Effect {
	case run.Removed:
		if err := j.role.DeleteGroup(ctx, group); err != nil {
			j.warn("%v", err)
		}
	case run.Applied:
		for _, err := range []error{j.role.EnsureGroup(ctx, group), j.role.Tag(ctx, j.state.Content.Resources, j.tags())} {
			if err != nil {
				j.warn("%v", err)
			}
		}
	}
}

func (j *job) product() cloudformation.Product {
	p := cloudformation.Product{
		Outputs: map[string]json.RawMessage{}, Sensitive: map[string]bool{},
		ARNs: j.publicARNs(),
		Log:  j.link, State: j.state.Location, Document: j.store.OutputsURI(j.resourceID, j.runID),
		PlanSummary: cmp.Or(j.summary, run.Changes{}.String()),
	}
	if j.module != nil {
		// The state leaves out an output that is null, and before an apply has none at all.
		unset := json.RawMessage(`""`)
		if j.todo.Operation == run.Apply {
			unset = json.RawMessage("null")
		}
		for _, output := range j.module.Outputs {
			p.Outputs[output.Name], p.Sensitive[output.Name] = unset, output.Sensitive
		}
	}
	if j.resource.LastAppliedRevision == "" && !j.resource.Adopted && !j.touched {
		return p // Any outputs in the state are an earlier life's.
	}
	for name, output := range j.state.Content.Outputs {
		var value bytes.Buffer
		if err := json.Compact(&value, output.Value); err == nil {
			p.Outputs[name] = value.Bytes()
		}
		p.Sensitive[name] = j.conceals(name, value.String()) || p.Sensitive[name] || output.Sensitive
	}
	return p
}

// publish stores the outputs document and returns its signature.
func (j *job) publish(ctx context.Context, p cloudformation.Product) (signature string, err error) {
	ctx, cancel := share(ctx, signLimit)
	defer cancel()
	document, err := outputs.Document{
		StackID: j.req.Stack.ID, LogicalID: j.req.LogicalID, RequestID: j.req.RequestID,
		ArtifactDigest: j.revision.Artifact, StateSerial: j.state.Content.Serial, Outputs: p.Public(), ResourceARNs: p.ARNs,
	}.Encode()
	if err != nil {
		return "", err
	}
	if err := j.store.PutOutputs(ctx, j.resourceID, j.runID, document); err != nil {
		return "", err
	}
	if signature, err = outputs.Sign(ctx, kms.NewFromConfig(j.aws), j.SigningKey, document); err != nil {
		return "", err
	}
	if err := j.store.PutSignature(ctx, j.resourceID, j.runID, signature); err != nil {
		j.warn("the signature is in the answer only: %v", err)
	}
	return signature, nil
}
