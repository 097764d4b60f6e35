package hub_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sctf/sctf/internal/fake"
	"github.com/sctf/sctf/internal/hub"
	"github.com/sctf/sctf/internal/run"
)

var errDown = errors.New("the service is down")

// rig is a hub with one host of one slot, and a clock that only the test moves.
type rig struct {
	*fake.World
	t    *testing.T
	host *fake.Machine
	// down names the calls that fail.
	down map[string]bool
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		w := fake.New()
		r := &rig{World: w, t: t, host: w.AddMachine(1), down: map[string]bool{}}
		defer w.Do(func() {
			for _, m := range w.Machines {
				w.Terminate(m)
			}
		})
		test(t, r)
	})
}

func (r *rig) hub() *hub.Hub {
	p := r.NewProcess()
	p.Before = func(_ context.Context, call string) error {
		if r.down[call] {
			return errDown
		}
		return nil
	}
	return p.Hub()
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) submit(kind run.Kind, name string, edits ...func(*run.Request)) run.Request {
	r.t.Helper()
	time.Sleep(time.Second)
	req := fake.Request(kind, name, time.Now().String())
	for _, edit := range edits {
		edit(&req)
	}
	r.check(r.hub().Submit(r.t.Context(), req))
	return req
}

// plan submits an operator's read-only run.
func (r *rig) plan(name string) run.Request {
	return r.submit(run.KindPlan, name, func(req *run.Request) { req.Source, req.ReplyTo = run.Operator, "" })
}

// after lets time pass, with a reconcile each minute.
func (r *rig) after(minutes int) {
	for range minutes {
		time.Sleep(time.Minute)
		r.check(r.hub().Reconcile(r.t.Context()))
	}
}

// startAgent runs the newest command's agent, and returns its process a second later.
func (r *rig) startAgent() *fake.Process {
	p, c := r.NewProcess(), r.Commands[len(r.Commands)-1]
	go func() { _ = p.Execute(context.Background(), c) }()
	time.Sleep(time.Second)
	synctest.Wait()
	return p
}

// created returns once the resource of a name exists.
func (r *rig) created(name string) {
	r.t.Helper()
	create := r.submit(run.KindCreate, name)
	r.startAgent()
	r.after(2)
	r.wantAnswer(create, run.Success, "")
}

func (r *rig) wantStatus(req run.Request, want run.Status) {
	r.t.Helper()
	if rec := r.Run(req.RunID()); rec.Status != want {
		r.t.Fatalf("the %s of %s is %s, want %s: %+v", req.Kind, req.Target, rec.Status, want, rec.Result)
	}
}

func (r *rig) wantAnswer(req run.Request, outcome run.Outcome, says string) {
	r.t.Helper()
	if got := r.AnswersTo(req); len(got) != 1 || got[0].Outcome != outcome || !strings.Contains(got[0].Headline(), says) {
		r.t.Fatalf("the %s of %s got %+v, want one %s that says %q", req.Kind, req.Target, got, outcome, says)
	}
}

func (r *rig) wantAtRest() {
	r.t.Helper()
	if open := r.Open(); open != "" {
		r.t.Fatalf("%s is still open", open)
	}
}
