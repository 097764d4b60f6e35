package agent

import (
	"context"
	"slices"
)

// An author may pass a secret variable to an output or into an ARN without marking either. The
// run that writes the state knows the secret; later runs go by what the resource record says.

// arnsMark stands for the ARNs among the concealed outputs. No output can have this name.
const arnsMark = "(ARNs)"

// learnSecrets reads the secrets of failed applies, whose outputs nobody has looked at.
func (j *job) learnSecrets(ctx context.Context) {
	if j.touched {
		return
	}
	for _, arn := range j.resource.UncheckedSecrets {
		value, err := j.role.Secret(ctx, arn)
		if err != nil {
			j.warn("outputs are withheld, since they may hold a secret that cannot be read: %v", err)
			j.concealAll = true
			return
		}
		j.secrets.Hide(value)
	}
}

// conceals reports whether an output has to be treated as sensitive, and notes it if so.
func (j *job) conceals(name, value string) bool {
	if !j.holdsSecret(value) && !j.suspects(name) {
		return false
	}
	j.concealed = append(j.concealed, name)
	return true
}

// publicARNs leaves out those that hold a secret, or all where this run cannot tell which do.
func (j *job) publicARNs() []string {
	if j.suspects(arnsMark) {
		return nil
	}
	arns := j.state.Content.ARNs()
	if slices.ContainsFunc(arns, j.holdsSecret) {
		j.concealed = append(j.concealed, arnsMark)
	}
	return slices.DeleteFunc(arns, j.holdsSecret)
}

func (j *job) suspects(name string) bool {
	return j.concealAll || !j.touched && slices.Contains(j.resource.RedactedOutputs, name)
}

func (j *job) holdsSecret(text string) bool { return j.secrets.Clean(text) != text }
