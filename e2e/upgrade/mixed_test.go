//go:build upgrade

package upgrade

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/hub"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/machine"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/testenv"
)

// An update of the hub leaves the release's agent at work until its server has been replaced.
func TestOldAgentUnderNewHub(t *testing.T) {
	t.Parallel()
	agent := harness.Released(t, "wrapper-agent")
	w := harness.Start(t, func(o *local.Options) { o.Agent = agent })
	w.ReportMissingState()
	// The release's bootstrap registers no formats.
	runs := "s3://" + w.Outputs["RunBucket"]
	w.DeleteObject(runs + "/index/formats/" + w.Host(0).ID + "/" + s3store.Readable.String())
	s := lifecycle(w, func() {})

	req := s.Runs()[0].Request
	req.Source, req.Kind, req.RequestID, req.ReplyTo = run.Operator, run.KindPlan, "plan", ""
	req.Time, req.Deadline = time.Now(), time.Now().Add(10*time.Second)
	rec, _, err := hub.Admit(t.Context(), w.Store, req)
	harness.Check(t, err)
	harness.Eventually(t, "the read-only run's result", func() bool { rec = w.Run(rec.ID); return rec.Result != nil })
	wantEqual(t, "the attempts of a run that the agent cannot read", rec.Attempt, 0)
	harness.WantText(t, rec.Result.Cause, "too old for this run")
}

// An update of the hub replaces the servers before the handler.
func TestNewAgentUnderOldHub(t *testing.T) {
	t.Parallel()
	handler := harness.Released(t, "handler")
	lifecycle(harness.Start(t, func(o *local.Options) { o.Handler = handler }), func() {})
}

// While servers are replaced one at a time, each agent meets what the other has stored.
func TestAgentsTakeTurnsUnderOldHub(t *testing.T) {
	t.Parallel()
	handler := harness.Released(t, "handler")
	w := harness.Start(t, func(o *local.Options) { o.Handler = handler })
	current, next := shared(t, harness.Released(t, "wrapper-agent")), shared(t, harness.Binary(t, "wrapper-agent"))
	lifecycle(w, func() {
		current, next = next, current
		w.Host(0).Setenv("SCTF_AGENT", current)
	})
}

// shared returns a copy of a program that slot users can run.
func shared(t *testing.T, program string) string {
	t.Helper()
	path := filepath.Join(testenv.OpenDir(t), filepath.Base(program))
	harness.Check(t, machine.Share(program, path))
	return path
}

// lifecycle takes a stack through create, a failed update with its rollback, a good update and
// delete. It calls before ahead of each.
func lifecycle(w *harness.World, before func()) *harness.Stack {
	s, files := w.NewStack(), harness.NewFolder(w.T)
	deploy := func(text string) harness.Result {
		before()
		return s.Deploy(harness.Vars("dir", files.Path, "text", text))
	}
	s.Upload("main.tf", edition("first"))
	created := deploy("one").Want(cfn.CreateComplete).Answer(0).WantData("Outputs.text", "one")
	wantEqual(w.T, "the physical id", created.PhysicalResourceID, s.ResourceID(harness.Product))

	s.Upload("main.tf", edition("second"))
	failed := deploy("fail").Want(cfn.UpdateRollbackComplete)
	failed.Answer(0).Failed("apply failed", "told to fail", "Log: ")
	failed.Answer(1).Succeeded().WantData("Outputs.text", "one", "Outputs.edition", "first")

	deploy("two").Want(cfn.UpdateComplete).Answer(0).WantData("Outputs.text", "two", "Outputs.edition", "second")
	before()
	s.Destroy().Want(cfn.DeleteComplete)
	files.WantHistory("+file=one -file=one +file=fail -file=fail +file=one -file=one +file=two -file=two")

	s.Settled()
	wantEqual(w.T, "the commands sent, one for each run", len(w.Fleet.Commands()), 5)
	today := shell{harness.NewCLI(w.T), w.Dir}
	today.wantRuns(s.Name, "Create:SUCCESS Update:FAILED Rollback:SUCCESS Update:SUCCESS Delete:SUCCESS")
	today.wantNothingLeft()
	return s
}
