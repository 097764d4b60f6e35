package hub

import (
	"context"
	"fmt"
	"time"

	"github.com/sctf/sctf/internal/s3store"
)

// dropMetrics names the metric that the alarm of each kind of drop watches.
var dropMetrics = map[s3store.DropKind]string{
	s3store.DroppedMessage:     "DroppedMessages",
	s3store.UnknownEvent:       "UnknownEvents",
	s3store.UnknownResponseURL: "UnknownResponseUrls",
}

// Drop reports an event that gets neither a run nor an answer: to the log, to its alarm, and to
// `sctf doctor`. The first two do not depend on S3.
func (h *Hub) Drop(ctx context.Context, kind s3store.DropKind, owner string, cause error) {
	h.log.Warn("message dropped", "kind", kind, "owner", owner, "cause", cause)
	h.emit(Metric{dropMetrics[kind], "Count", 1})
	note := s3store.Drop{Time: time.Now().UTC(), Kind: kind, Stack: owner, Cause: fmt.Sprintf("%.1000s", cause)}
	if err := h.store.AddDrop(ctx, note); err != nil {
		h.log.Warn("drop not stored", "cause", err)
	}
}
