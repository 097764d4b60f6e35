package run

import (
	"slices"
	"testing"
)

func TestEachChangeIsAllowedOnlyFromItsStatuses(t *testing.T) {
	closed := func(s *situation) { finished(s); _ = s.rec.Close(Delivered, epoch) }
	received := func(s *situation) { s.rec = *New(request(KindCreate), "", epoch) }
	stages := map[Status]func(*situation){Received: received, Queued: waiting, Placed: sent, Preparing: claimed, Applying: applying, Finished: finished, Closed: closed}
	for name, tc := range map[string]struct {
		change func(*Record) error
		to     Status
		from   []Status
	}{
		"Enqueue":         {(*Record).Enqueue, Queued, []Status{Received}},
		"Place":           {func(r *Record) error { return r.Place(Slot{}, epoch) }, Placed, []Status{Queued}},
		"Requeue":         {func(r *Record) error { return r.Requeue("", epoch) }, Queued, []Status{Placed, Preparing}},
		"Claim":           {func(r *Record) error { return r.Claim("i-1", "c-1", "agent", "log2", epoch) }, Preparing, []Status{Placed, Preparing}},
		"another's Claim": {func(r *Record) error { return r.Claim("i-1", "c-2", "other", "log2", epoch) }, Preparing, []Status{Placed}},
		"StartApply":      {func(r *Record) error { return r.StartApply("agent", "", "") }, Applying, []Status{Preparing, Applying}},
		"another's apply": {func(r *Record) error { return r.StartApply("other", "", "") }, Applying, nil},
		"Close":           {func(r *Record) error { return r.Close(Delivered, epoch) }, Closed, []Status{Finished}},
	} {
		for from, stage := range stages {
			rec := with(situation{}, stage).rec
			want := from
			if slices.Contains(tc.from, from) {
				want = tc.to
			}
			if err := tc.change(&rec); rec.Status != want || (err == nil) != slices.Contains(tc.from, from) {
				t.Errorf("%s from %s gave %s, %v", name, from, rec.Status, err)
			}
		}
	}
}

func TestReadOnlyRunCannotPassTheFence(t *testing.T) {
	s := with(situation{}, claimed)
	s.rec.Request.Mode = ReadOnly
	if err := s.rec.StartApply("agent", "rev", ""); err == nil || s.rec.ApplyStarted {
		t.Errorf("got %v", err)
	}
}

func TestOwnsLock(t *testing.T) {
	for _, tc := range []struct {
		owner, who string
		want       bool
	}{
		{"slot1@host", "slot1@host", true},
		{"slot1@host", "@host", true},
		{"slot1@host", "admin@host", false},
		{"slot1@host", "slot1@laptop", false},
		{"slot1@host", "", false},
		{"@host", "slot1@host", true},
		{"@host", "slot1@laptop", false},
		{"slot1@corp@host", "@host", true},
		{"", "anyone@anywhere", true},
	} {
		if got := (&Record{ApplyStarted: true, LockOwner: tc.owner}).OwnsLock(tc.who); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
