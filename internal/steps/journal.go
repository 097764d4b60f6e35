package steps

import (
	"regexp"
	"slices"

	"github.com/sctf/sctf/internal/agent"
	"github.com/sctf/sctf/internal/run"
	"github.com/sctf/sctf/internal/runlog"
	"github.com/sctf/sctf/internal/tfrun"
	"github.com/sctf/sctf/internal/tfstate"
)

var instanceKey = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]`)

// journal turns what Terraform reports into entries that hold no secret.
type journal struct {
	tracker *agent.Tracker
	secrets *runlog.Redactor
	// before is the resources of the state when the run began.
	before []tfstate.Resource
	// blind is set where the run has secrets that this agent does not know.
	blind bool
}

// note enters a create. An id or key is left out where it holds a secret, or might.
func (j journal) note(c tfrun.Change) {
	if c.Action != "create" || c.Failed {
		return
	}
	e := run.Entry{Address: j.secrets.Clean(c.Address), Created: c.Done}
	if j.blind && !j.tracker.Journalled(e.Address) {
		e.Address = instanceKey.ReplaceAllLiteralString(e.Address, `["`+run.Mask+`"]`)
	}
	if c.Done {
		e.ID = j.public(c.ID)
	} else if i := slices.IndexFunc(j.before, func(r tfstate.Resource) bool { return r.Address == c.Address && !r.Deposed }); i >= 0 {
		e.Replaces, e.ReplacedChecksum = j.public(j.before[i].ID), j.before[i].Checksum
	}
	j.tracker.Journal(e)
}

func (j journal) public(id string) string {
	if j.blind || j.tracker.Log.Clean(id) != id {
		return ""
	}
	return id
}

// close follows a Terraform that lived to report its errors. It has then accounted for every create
// that it started, except those that were cut off.
func (j journal) close(cutOff []string) {
	masked := make([]string, len(cutOff))
	for i, address := range cutOff {
		masked[i] = j.secrets.Clean(address)
	}
	j.tracker.DropUnfinished(masked)
}
