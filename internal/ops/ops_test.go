package ops

import (
	"strings"
	"testing"
	"time"

	"github.com/sctf/sctf/internal/run"
)

// history reads runs written oldest first as "RESOURCE ACTION OUTCOME". Each starts after the one
// before has ended, unless it is marked "beside" it. The one marked * is the one to show.
func history(text string) (newestFirst []*run.Record, want *run.Record) {
	at := time.Unix(0, 0)
	for item := range strings.SplitSeq(text, ", ") {
		words := strings.Fields(item)
		if !strings.Contains(item, "beside") {
			at = at.Add(time.Minute)
		}
		rec := &run.Record{ID: item, Received: at, Request: run.Request{Target: run.Target{Part: words[0]}, Kind: run.Kind(words[1])}}
		if words[1] == "Rollback" {
			rec.Request.Kind, rec.Request.Rollback = run.KindUpdate, true
		}
		if words[2] != "RUNNING" {
			rec.Result = &run.Result{Outcome: run.Outcome(words[2]), At: at.Add(time.Second)}
		}
		if strings.HasSuffix(item, "*") {
			want = rec
		}
		newestFirst = append([]*run.Record{rec}, newestFirst...)
	}
	return newestFirst, want
}

func TestMostTelling(t *testing.T) {
	for _, text := range []string{
		"A Create SUCCESS, A Update SUCCESS *",
		"A Create FAILED *, A Delete SUCCESS",
		"B Create SUCCESS, A Create FAILED *, A Delete SUCCESS, B Delete SUCCESS",
		"A Update FAILED *, B Update SUCCESS beside, A Rollback SUCCESS, B Rollback SUCCESS",
		"A Update FAILED, A Rollback FAILED *",
		"A Update FAILED, A Rollback SUCCESS, A Update SUCCESS *",
		"A Update FAILED, A Rollback SUCCESS, B Update SUCCESS *",
		"A Update FAILED, A Rollback SUCCESS, A Delete SUCCESS *",
		"A Delete FAILED *, B Delete SUCCESS",
		"A Delete FAILED, A Delete SUCCESS *",
		"A Update RUNNING *, B Update FAILED",
	} {
		if records, want := history(text); mostTelling(records) != want {
			t.Errorf("%s: chose %s", text, mostTelling(records).ID)
		}
	}
}

func TestUnrecordedResourceIDs(t *testing.T) {
	const uuid = "0a1b2c3d-0000-1111-2222-333344445555"
	id := "SC-222222222222-pp-abc-MyApp-" + uuid
	if got := (Target{}).unrecorded(id); got != (Subject{ResourceID: id, Stack: "SC-222222222222-pp-abc", LogicalID: "MyApp"}) {
		t.Errorf("got %+v", got)
	}
	stack := "arn:aws:cloudformation:eu-west-1:222222222222:stack/SC-222222222222-pp-abc/"
	if got := (Target{Stack: stack + uuid}).unrecorded(id); got.Account != "222222222222" || got.Region != "eu-west-1" {
		t.Errorf("with its stack id: got %+v", got)
	}
	if other := (Target{Stack: stack + strings.Replace(uuid, "0a", "ff", 1)}); other.matches(other.unrecorded(id)) {
		t.Error("another stack of the same name claims the state")
	}
}

func TestMovedRunIsAlive(t *testing.T) {
	// Its old host may well be gone; that must not count against it.
	for _, placement := range []*run.Placement{nil, {Slot: run.Slot{Instance: "i-new"}}} {
		if got, why := new(Hub).judge(t.Context(), &run.Record{Placement: placement}, "i-old"); got != Alive {
			t.Errorf("%+v: %s, as %s", placement, got, why)
		}
	}
}
