package e2e_test

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/hub"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/run"
)

// revisions returns the stored revisions of a stack's product, and how many files they have between them.
func revisions(s *harness.Stack) (records, files int) {
	objects, err := s.S3.List(s.Outputs["StateBucket"], "sctf/revisions/"+s.ResourceID(harness.Product)+"/")
	harness.Check(s.T, err)
	for _, object := range objects {
		if strings.HasSuffix(object.Key, ".json") {
			records++
		}
	}
	return records, len(objects) - records
}

func TestRevisionsGoWithADeleteThatTheHubAnswers(t *testing.T) {
	t.Parallel()
	s := harness.Shared(t).NewStack()
	s.Upload("main.tf", `output "o" { value = file("missing") }`)
	s.Ask(s.Request("Create", nil, nil)).Failed("missing")
	// A run that ends between saving its revision and its apply leaves this.
	harness.Check(t, s.Store.SaveRevision(t.Context(), s.Resource(harness.Product), &run.Revision{ID: s.Settled()[0].ID}))
	s.Ask(s.Request("Delete", nil, nil)).Succeeded()
	if runs := s.Settled(); runs[1].Attempt != 0 {
		t.Error("the Delete went to a host")
	}
	if records, files := revisions(s); records+files > 0 {
		t.Errorf("%d revisions and %d files are left", records, files)
	}
}

func TestUpdatesKeepOnlyTheRevisionsThatARollbackCanUse(t *testing.T) {
	t.Parallel()
	s := harness.Shared(t).NewStack()
	// A rollback goes by the properties, so of two successes with the same only the later counts.
	for _, text := range []string{"a", "b", "c", "d"} {
		s.Upload("main.tf", `resource "terraform_data" "x" { input = "`+text+`" }`)
		s.Ask(s.Request(map[bool]string{true: "Create", false: "Update"}[text == "a"], nil, nil)).Succeeded()
		s.Settled()
	}
	if records, files := revisions(s); records != 2 || files != 2 {
		t.Errorf("%d revisions and %d files are kept, want 2 of each", records, files)
	}
}

func TestFaultSomeoneLocksTheStateJustAfterTheFence(t *testing.T) {
	r := newTrial(t)
	locking := r.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "s3:PutObject", Resource: "*.tflock"}, Hold: true})
	create := r.send("Create")
	r.awaitFault(locking, 1)
	uri, lock := r.StateURI(harness.Product)+".tflock", `{"ID":"5e1f","Operation":"OperationTypeApply","Who":"admin@laptop"}`
	r.PutObject(uri, []byte(lock))
	locking.Clear()
	r.Await(create).Failed("admin@laptop")
	if r.Settled(); string(r.Object(uri)) != lock {
		t.Error("the run removed a lock that was not its own")
	}
}

func TestReadOnlyRunPlansTheCurrentRevisionAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	s := w.NewStack()
	s.Upload("main.tf", `resource "terraform_data" "x" { input = timestamp() }`)
	s.Deploy(nil).Want(cfn.CreateComplete)
	s.DeleteObject(s.Artifact)
	req := s.Settled()[0].Request
	req.Source, req.Kind, req.RequestID, req.Spec.ArtifactURL = run.Operator, run.KindPlan, "plan", ""
	stateBucket := func() map[string][]byte {
		objects := w.Objects()
		maps.DeleteFunc(objects, func(uri string, _ []byte) bool { return !strings.Contains(uri, w.Outputs["StateBucket"]) })
		return objects
	}
	before := stateBucket()

	rec, _, err := hub.Admit(t.Context(), w.Store, req)
	harness.Check(t, err)
	harness.Eventually(t, "the plan to close", func() bool { rec = w.Run(rec.ID); return rec.Status == run.Closed })
	wantEqual(t, "result", rec.Result.Outcome, run.Success)
	wantEqual(t, "changes", *rec.Progress.Changes, run.Changes{Change: 1})
	wantEqual(t, "an unchanged state bucket", maps.EqualFunc(stateBucket(), before, bytes.Equal), true)
}
