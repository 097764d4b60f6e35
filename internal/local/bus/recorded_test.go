package bus

// The values in this file are those that LocalStack recorded from AWS on 2024-05-15 and 2025-10-15.

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRecordedScheduledEvent(t *testing.T) {
	const rule = "arn:aws:events:us-east-1:111111111111:rule/tick"
	var got map[string]any
	b := &Bus{Account: "111111111111", Region: "us-east-1", Rules: []Rule{{ARN: rule, Scheduled: true, Target: func(event []byte) {
		if err := json.Unmarshal(event, &got); err != nil {
			t.Error(err)
		}
	}}}}
	b.Tick()
	want := map[string]any{
		"version": "0", "id": got["id"], "detail-type": "Scheduled Event", "source": "aws.events", "account": "111111111111",
		"time": got["time"], "region": "us-east-1", "resources": []any{rule}, "detail": map[string]any{},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRecordedPatterns(t *testing.T) {
	event := Event{Source: "aws.ssm", Detail: map[string]string{"state": "pending", "empty": ""}}
	for text, want := range map[string]string{
		`{"source":[{"prefix":""}]}`:       "matches",
		`{"detail":{"empty":[""]}}`:        "matches",
		`{"detail":{"STATE":["pending"]}}`: "misses",
		`{"resources":[]}`:                 "refused",
		`{"detail":{"state":"pending"}}`:   "refused",
		`{"source":[{"PREFIX":"aws"}]}`:    "refused",
		`{"source":[{"prefix":123}]}`:      "refused",
		`{"source":[{"prefix":["aws"]}]}`:  "refused",
		// AWS takes these two, and they miss this event.
		`{"SOURCE":["aws.ssm"]}`:      "refused",
		`{"detail":{"empty":[null]}}`: "refused",
	} {
		got := "misses"
		if pattern, err := ParsePattern([]byte(text)); err != nil {
			got = "refused"
		} else if pattern.matches(event) {
			got = "matches"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
