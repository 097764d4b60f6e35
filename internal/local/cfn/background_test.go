package cfn_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sctf/sctf/internal/local/cfn"
)

func backgroundInput(policy, properties string) cfn.Input {
	return cfn.Input{Account: account, Name: "s", Template: fmt.Appendf(nil,
		"Resources: {A: {Type: 'Custom::A', DeletionPolicy: %s, Properties: {ServiceToken: '%s', %s}}}", policy, token, properties)}
}

func (p *provider) started(id string, err error) string {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
	return id
}

func (p *provider) awaitStatus(id string, want cfn.Status) {
	p.t.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		stack, err := p.Describe(account, id)
		if stack.Status == want {
			return
		}
		if err != nil || time.Now().After(end) {
			p.t.Fatalf("the stack is %s (%v), want %s", stack.Status, err, want)
		}
	}
}

func TestOnlyAFailedDeleteCanRetain(t *testing.T) {
	p, in := start(t, t.TempDir()), backgroundInput("Delete", "Fail: Delete")
	id := p.started(p.StartCreate(in))
	if _, err := p.StartCreate(in); !errors.Is(err, cfn.ErrExists) {
		t.Errorf("a second create: got %v", err)
	}
	p.awaitStatus(id, cfn.CreateComplete)
	if _, err := p.StartUpdate(in); !errors.Is(err, cfn.ErrNoUpdates) {
		t.Errorf("an update without a change: got %v", err)
	}
	if err := p.StartDelete(account, "s", []string{"A"}); err == nil || !strings.Contains(err.Error(), "DELETE_FAILED") {
		t.Errorf("retaining at once: got %v", err)
	}
	p.started(id, p.StartDelete(account, "s", nil))
	p.awaitStatus(id, cfn.DeleteFailed)
	p.started(id, p.StartDelete(account, "s", []string{"A"}))
	p.awaitStatus(id, cfn.DeleteComplete)
	p.started(id, p.StartDelete(account, "s", nil))
	if requests := p.Requests(id); len(requests) != 2 {
		t.Errorf("want one Create and one Delete, got %+v", requests)
	}
}

func TestAStackCanBeDeletedDuringItsCreateButNotItsUpdate(t *testing.T) {
	p := start(t, t.TempDir())
	id := p.started(p.StartCreate(backgroundInput("Retain", "Hang: Create")))
	p.awaitRequest("A")
	p.started(id, p.StartDelete(account, "s", nil))
	p.awaitStatus(id, cfn.DeleteComplete)
	if requests := p.Requests(id); len(requests) != 1 {
		t.Errorf("a retained resource gets no Delete: got %+v", requests)
	}

	id = p.started(p.StartCreate(backgroundInput("Delete", "V: one")))
	p.awaitStatus(id, cfn.CreateComplete)
	p.started(p.StartUpdate(backgroundInput("Delete", "Hang: Update")))
	if err := p.StartDelete(account, "s", nil); err == nil || !strings.Contains(err.Error(), "while in status UPDATE_IN_PROGRESS") {
		t.Errorf("a delete during an update: got %v", err)
	}
	p.started(id, p.Close())
}
