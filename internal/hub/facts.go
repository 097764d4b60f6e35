package hub

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/s3store"
)

// openRun is a record with the version at which it was read.
type openRun struct {
	*run.Record
	tag s3store.ETag
	// queued is set where the run is known to have its key.
	queued bool
	// author is set once this pass has stored the run's result.
	author bool
	// resource is the resource record where this pass has just written it.
	resource *run.Resource
}

func (h *Hub) load(ctx context.Context, id string) (*openRun, error) {
	rec, tag, err := h.store.Run(ctx, id)
	return &openRun{Record: rec, tag: tag}, err
}

// pass is the handling of one event. It looks the hosts up at most once.
type pass struct {
	*Hub
	// hosts and online are nil until lookAtHosts has succeeded.
	hosts  map[string]run.HostState
	online *run.Fleet

	mu   sync.Mutex
	gone map[string]bool
}

func (h *Hub) newPass() *pass { return &pass{Hub: h, gone: map[string]bool{}} }

// lookAtHosts finds the hosts that may be given runs: running, online, ready and not leaving.
func (p *pass) lookAtHosts(ctx context.Context, idx s3store.Index) (err error) {
	if p.hosts == nil {
		if p.hosts, err = p.fleet.Hosts(ctx); err != nil {
			return err
		}
	}
	p.online = &run.Fleet{Tag: p.fleet.Tag()}
	for id, state := range p.hosts {
		if state == run.HostOnline && idx.Hosts[id] > 0 && !idx.Leaving[id] {
			p.online.Online = append(p.online.Online, id)
		}
	}
	slices.Sort(p.online.Online)
	return nil
}

func (p *pass) hostState(ctx context.Context, id string) run.HostState {
	if state, running := p.hosts[id]; running || p.hosts == nil {
		return state
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	gone, asked := p.gone[id]
	if !asked {
		var err error
		if gone, err = p.fleet.Gone(ctx, id); err != nil {
			p.log.Warn("host could not be looked up", "host", id, "cause", err)
		}
		p.gone[id] = gone
	}
	if gone {
		return run.HostGone
	}
	return run.HostUnknown
}

// facts gathers what a decision about the run can depend on. A look-up that fails leaves its
// fact unknown, so that one service's outage does not hold up an answer that is due.
func (p *pass) facts(ctx context.Context, item *openRun) run.Facts {
	f := run.Facts{Fleet: p.online, Author: item.author, Resource: item.resource}
	item.resource = nil
	note := func(err error) {
		if err != nil {
			p.log.Warn("look-up failed", "run", item.ID, "cause", err)
		}
	}
	var err error
	if item.Registered && item.Result == nil && f.Resource == nil {
		f.Resource, _, err = p.store.Resource(ctx, item.Request.ResourceID())
		note(err)
	}
	if item.Waiting() && f.Resource != nil && run.MayHaveNothing(item.Request, f.Resource) {
		state, err := p.store.State(ctx, f.Resource.ID)
		if note(err); err == nil {
			f.State = &state.StateFacts
		}
	}
	if at := item.Placement; at != nil && item.Closed.IsZero() {
		f.Host = p.hostState(ctx, at.Slot.Instance)
		if at.Command != "" {
			f.Command, f.CommandExit, err = p.fleet.Status(ctx, at.Slot.Instance, at.Command)
			note(err)
		}
		if at.Recovery != "" {
			f.Recovery, _, err = p.fleet.Status(ctx, at.Slot.Instance, at.Recovery)
			note(err)
		}
	}
	f.Now = time.Now()
	return f
}
