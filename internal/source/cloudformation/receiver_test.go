package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
)

// droppingHub notes drops, and panics if a request is submitted or refused.
type droppingHub struct {
	Hub
	drops []string
}

func (h *droppingHub) Drop(_ context.Context, kind s3store.DropKind, owner string, cause error) {
	h.drops = append(h.drops, fmt.Sprintf("%s for %s: %v", kind, owner, cause))
}

func TestARequestSentStraightToTheHandlerIsDroppedByName(t *testing.T) {
	const stack = "arn:aws:cloudformation:us-east-1:111111111111:stack/web/5b918d10-cd98-11ea-90d5-0a9cd3354c18"
	hub := &droppingHub{}
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:1")}
	receiver, err := NewReceiver(cfg, hub, "arn:aws:sns:us-east-1:111111111111:topic", false, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := receiver.Receive(t.Context(), []byte(`{"Other": 1}`)); !errors.Is(err, run.ErrUnknownEvent) {
		t.Errorf("an event that is no request: got %v", err)
	}
	_, err = receiver.Receive(t.Context(), []byte(`{"RequestType": "Create", "StackId": "`+stack+`", "LogicalResourceId": "Site",
		"RequestId": "5d478078-13e9-baf0-464a-7ef285ecc786", "ResponseURL": "http://127.0.0.1:1/answer", "ResourceProperties": {}}`))
	if err != nil || len(hub.drops) != 1 {
		t.Fatalf("got %v and the drops %q", err, hub.drops)
	}
	if got := hub.drops[0]; !strings.HasPrefix(got, "dropped message for "+stack) || !strings.Contains(got, "use the spoke's launcher") {
		t.Errorf("got %q", got)
	}
}
