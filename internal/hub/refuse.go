package hub

import (
	"context"
	"fmt"
	"time"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
)

// refuseLimit bounds each half of a refusal, so that both fit in the function's timeout.
const refuseLimit = 20 * time.Second

// Refuse answers a request that will not run. It changes no record, so it cannot touch a genuine run.
func (h *Hub) Refuse(ctx context.Context, req run.Request, cause error) error {
	runID := req.RunID()
	log := h.log.With("run", runID, "type", req.Kind, req.Target.Kind, req.Target.Owner, "resource", req.Target.Part)
	looking, stop := context.WithTimeout(ctx, refuseLimit)
	defer stop()
	_, _, unread := h.store.Run(looking, runID)
	res, state, busy, err := h.occupancy(looking, req.Target.ID)
	if unread == nil || res != nil && res.Latest.Run == runID {
		// Deliveries are repeated, and the run that is on record has its own answer.
		log.Info("refused copy of an admitted request ignored", "cause", cause)
		return nil
	}
	result := run.Refuse(req, h.priorCreate(req), cause.Error(), res, state, busy)
	if err != nil {
		log.Warn("resource could not be looked at", "cause", err)
		result = run.Unsure(req, "verify", cause.Error())
	}
	log.Warn("request refused", "cause", cause, "answer", result.Outcome)

	// No record exists for reconcile to deliver from, so this is the one place where the hub retries.
	sending, cancel := context.WithTimeout(ctx, refuseLimit)
	defer cancel()
	delivery, err := h.finalizer.Sources.Send(sending, req, result, h.timing.Retry)
	if delivery == run.Undeliverable {
		h.Drop(ctx, s3store.DroppedMessage, req.Target.Owner, fmt.Errorf("%w; the request was refused: %w", err, cause))
		return nil
	}
	return err
}

// occupancy looks at what a resource has: a record, a state, and a run that is not answered yet.
func (h *Hub) occupancy(ctx context.Context, resourceID string) (res *run.Resource, facts run.StateFacts, busy bool, err error) {
	if res, _, err = h.store.Resource(ctx, resourceID); err != nil {
		return nil, facts, false, err
	}
	state, err := h.store.State(ctx, resourceID)
	if err != nil || res == nil || res.Latest.Outcome != "" {
		return res, state.StateFacts, false, err
	}
	latest, _, err := h.store.Run(ctx, res.Latest.Run)
	return res, state.StateFacts, err != nil || latest.Result == nil, err
}
