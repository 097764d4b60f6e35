package run

import (
	"errors"
	"slices"
	"time"
)

// FormatVersion is the version of the run, resource and revision formats.
const FormatVersion = 1

// Record is the stored life of one request.
type Record struct {
	Version  int       `json:"Version"`
	ID       string    `json:"ID"`
	Request  Request   `json:"Request"`
	Received time.Time `json:"Received"`
	// LogToken names the run's log. It is unguessable, so a link to the log needs no other secret.
	LogToken string `json:"LogToken"`
	// Registered is set once the resource record knows this run.
	Registered bool `json:"Registered,omitempty"`
	// HostSeen is when a host was last known to be online while the run waited.
	HostSeen time.Time `json:"HostSeen,omitzero"`
	// DispatchError is why the last command could not be sent, where that was no fault of the host's.
	DispatchError string `json:"Holdup,omitempty"`
	// Interrupt is why the run must stop. The agent obeys at its next heartbeat.
	Interrupt string `json:"Interrupt,omitempty"`

	// Attempt counts placements. Only the agent of the current one may write.
	Attempt        int             `json:"Attempt,omitempty"`
	Placement      *Placement      `json:"Placement,omitempty"`
	FailedAttempts []FailedAttempt `json:"Setbacks,omitempty"`

	// ApplyStarted is the fence: it is stored before anything may change, and a run that has it is
	// never moved. Without it, a stale agent is harmless wherever it wakes.
	ApplyStarted bool     `json:"Begun,omitempty"`
	Revision     string   `json:"Revision,omitempty"`
	Journal      []Entry  `json:"Journal,omitempty"`
	Progress     Progress `json:"Progress,omitzero"`
	// Exit is set once no Terraform of this run is alive and its state is in the bucket.
	Exit *Exit `json:"Ending,omitempty"`

	Result   *Result  `json:"Result,omitempty"`
	Delivery Delivery `json:"Delivery,omitempty"`
	// Closed is when nothing was left to do: answered, lease released, slot freed.
	Closed time.Time `json:"Closed,omitzero"`
}

// Placement is one attempt on one host.
type Placement struct {
	Slot    Slot      `json:"Slot"`
	At      time.Time `json:"At"`
	Command string    `json:"Command,omitempty"`
	// Agent identifies the process that claimed the run.
	Agent     string    `json:"Agent,omitempty"`
	Claimed   time.Time `json:"Claimed,omitzero"`
	Heartbeat time.Time `json:"Heartbeat,omitzero"`
	// Recovery is the command last sent to wind up after an agent that died.
	Recovery   string    `json:"Recovery,omitempty"`
	RecoveryAt time.Time `json:"RecoveryAt,omitzero"`
}

// Slot is a reservation of one of a host's slots.
type Slot struct {
	Instance string `json:"Instance"`
	Number   int    `json:"Number"`
	// ETag tells this reservation from later ones of the same slot.
	ETag string `json:"Tag,omitempty"`
}

// FailedAttempt is an attempt that ended before it changed anything.
type FailedAttempt struct {
	Instance string    `json:"Instance"`
	Cause    string    `json:"Cause"`
	At       time.Time `json:"At"`
}

// Progress is what operators read about a run. No decision depends on it.
type Progress struct {
	Engine        string            `json:"Engine,omitempty"`
	EngineVersion string            `json:"EngineVersion,omitempty"`
	Providers     map[string]string `json:"Providers,omitempty"`
	Changes       *Changes          `json:"Changes,omitempty"`
	Steps         []Step            `json:"Steps,omitempty"`
	Warnings      []string          `json:"Warnings,omitempty"`
}

// Step is the time that one step of the agent took.
type Step struct {
	Name    string  `json:"Name"`
	Seconds float64 `json:"Seconds"`
}

// Delivery is how the answer fared. It is empty while the answer is still owed.
type Delivery string

const (
	Delivered     Delivery = "delivered"
	Undeliverable Delivery = "undeliverable"
)

// ErrLost tells an agent that the run is no longer its to work on.
var ErrLost = errors.New("the run was moved or answered elsewhere")

// Interrupted is a record's Interrupt as an error.
type Interrupted string

func (i Interrupted) Error() string { return string(i) }

// New returns the record of a request that has just arrived.
func New(req Request, logToken string, now time.Time) *Record {
	return &Record{Version: FormatVersion, ID: req.RunID(), Request: req, Received: now, HostSeen: now, LogToken: logToken}
}

// Waiting reports whether the run is in the queue.
func (r *Record) Waiting() bool { return r.Registered && r.Placement == nil && r.Result == nil }

// Stopped reports whether nothing of this run can change the resource any more.
func (r *Record) Stopped() bool { return r.Exit != nil || (!r.ApplyStarted && r.Result != nil) }

// Status is one word for operators: WAITING, STARTING, RUNNING, SUCCESS or FAILED.
func (r *Record) Status() string {
	switch {
	case r.Result != nil:
		return string(r.Result.Status)
	case r.Placement == nil:
		return "WAITING"
	case r.Placement.Agent == "":
		return "STARTING"
	}
	return "RUNNING"
}

// Place starts a new attempt in a reserved slot.
func (r *Record) Place(slot Slot, now time.Time) {
	r.Attempt++
	r.DispatchError = ""
	r.Placement = &Placement{Slot: slot, At: now}
}

// Requeue gives up the current attempt. With a cause, the host is avoided from now on.
func (r *Record) Requeue(cause string, now time.Time) error {
	if r.ApplyStarted || r.Result != nil || r.Placement == nil {
		return ErrLost
	}
	if cause != "" {
		r.FailedAttempts = append(r.FailedAttempts, FailedAttempt{Instance: r.Placement.Slot.Instance, Cause: cause, At: now})
	}
	r.Placement = nil
	return nil
}

// maxFailedAttempts bounds the attempts of a run once every online host has let it down.
const maxFailedAttempts = 3

// Eligible returns those of the online hosts that may take the run: the untried ones first.
func (r *Record) Eligible(online []string) []string {
	untried := r.untried(online)
	if len(untried) == 0 && len(r.FailedAttempts) < maxFailedAttempts {
		return online
	}
	return untried
}

// resting reports whether the run's last try should wait. Tries follow each other within seconds,
// so without a pause one short outage would use them all up.
func (r *Record) resting(online []string, now time.Time, t Timing) bool {
	return len(r.FailedAttempts) == maxFailedAttempts-1 && len(r.untried(online)) == 0 && now.Sub(r.FailedAttempts[maxFailedAttempts-2].At) < t.Start
}

func (r *Record) untried(online []string) []string {
	return slices.DeleteFunc(slices.Clone(online), func(id string) bool {
		return slices.ContainsFunc(r.FailedAttempts, func(s FailedAttempt) bool { return s.Instance == id })
	})
}

// On reports whether the current attempt belongs to the instance.
func (r *Record) On(instance string) bool {
	return r.Placement != nil && r.Placement.Slot.Instance == instance
}

// HeldBy reports whether the agent holds the current attempt.
func (r *Record) HeldBy(agent string) bool { return r.Placement != nil && r.Placement.Agent == agent }

// Claim gives the current attempt to an agent, once.
func (r *Record) Claim(instance, command, agent string, now time.Time) error {
	if !r.On(instance) || r.Result != nil || (r.Placement.Agent != "" && r.Placement.Agent != agent) {
		return ErrLost
	}
	r.Placement.Agent, r.Placement.Command = agent, command
	r.Placement.Claimed, r.Placement.Heartbeat = now, now
	return nil
}

// Begin passes the fence. Terraform may change things only after this is stored.
func (r *Record) Begin(agent, revision string) error {
	if !r.HeldBy(agent) || r.Result != nil {
		return ErrLost
	}
	if r.Interrupt != "" {
		return Interrupted(r.Interrupt)
	}
	r.ApplyStarted, r.Revision = true, revision
	return nil
}

// Finish stores the result unless there is one: a request has one answer. It reports whether
// this result is the one that stands.
func (r *Record) Finish(result Result, now time.Time) bool {
	if r.Result != nil {
		return false
	}
	if result.PhysicalID == "" {
		result.PhysicalID = r.Request.AnswerID()
	}
	result.At = now
	r.Result = &result
	if r.Request.ReplyTo == "" {
		r.Delivery = Delivered
	}
	return true
}

// Close ends the record's life and drops what only the delivery needed.
func (r *Record) Close(now time.Time) {
	r.Closed = now
	r.Request.ReplyTo = ""
	r.Result.Data = r.Result.PublicData()
}
