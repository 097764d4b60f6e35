package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sctf/sctf/internal/host"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/runlog"
	"github.com/sctf/sctf/internal/s3store"
	"github.com/sctf/sctf/internal/spoke"
	"github.com/sctf/sctf/internal/tfconfig"
	"github.com/sctf/sctf/internal/tfrun"
	"github.com/sctf/sctf/internal/tfrun/engine"
)

// job is one run in one slot. Each step fills in a little more of it.
type job struct {
	*Agent
	runID, resourceID string
	attempt           int
	req               run.Request
	link              string
	slot              *host.Slot
	workspace         *tfrun.Workspace
	keeper            *keeper
	log               *runlog.Log
	role              *spoke.Role
	// alive lasts until the job is over; interrupts do not end it.
	alive context.Context
	// lending lasts while Terraform may need credentials; lenders refresh them.
	lending context.Context
	lenders sync.WaitGroup

	resource *run.Resource
	state    s3store.State
	todo     run.Work
	// revision is what this run uses; restored says that it came from the store. last is the
	// revision that last touched the state, if any.
	revision   run.Revision
	restored   bool
	last       *run.Revision
	source     string
	root       string
	module     *tfconfig.Module
	engine     engine.Engine
	values     tfconfig.Values
	secrets    runlog.Redactor
	modules    string
	summary    string
	concealed  []string
	concealAll bool
	result     run.Result

	// begun is set once the fence may have been passed; touched once the state may have changed.
	begun, touched bool

	// forced is a FAILED that went out unrecorded, at the deadline. No other result may follow it.
	forced    atomic.Pointer[run.Result]
	answering sync.Mutex
	delivery  run.Delivery
}

func (a *Agent) newJob(rec *run.Record, tag s3store.ETag, slot *host.Slot) (*job, error) {
	req := rec.Request
	j := &job{
		Agent: a, runID: rec.ID, resourceID: req.ResourceID(), attempt: rec.Attempt, req: req,
		link: a.store.LogLink(a.LogLinkBase, rec.LogToken), slot: slot, workspace: workspaceOf(slot),
		keeper: newKeeper(a, rec, tag),
		role:   spoke.Assume(a.aws, req.Spec.LaunchRole, a.HubAccount, "sctf-"+rec.ID, req.Stack.Region),
	}
	if err := os.MkdirAll(j.file(""), 0o700); err != nil {
		return nil, err
	}
	token := rec.LogToken
	var err error
	j.log, err = runlog.Open(j.file("log"), a.echo, func(ctx context.Context, log io.ReadSeeker) error {
		return a.store.PutLog(ctx, token, log)
	})
	return j, err
}

func workspaceOf(slot *host.Slot) *tfrun.Workspace {
	return tfrun.Open(filepath.Join(slot.Dir, "work"), slot.UID, slot.GID)
}

// file is a path that only the agent can reach.
func (j *job) file(name string) string { return filepath.Join(j.slot.Dir, "agent", name) }

// maxWarnings bounds the warnings in the record; the log has them all.
const maxWarnings = 20

// warn notes something that does not change the answer.
func (j *job) warn(format string, args ...any) {
	text := j.log.Clean(fmt.Sprintf(format, args...))
	j.log.Printf("Warning: %s", text)
	j.keeper.note(func(p *run.Progress) {
		if len(p.Warnings) < maxWarnings {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%.500s", text))
		}
	})
}
