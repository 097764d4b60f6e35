package run

import (
	"fmt"
	"slices"
	"time"
)

type simHost struct {
	id    string
	state HostState
	// locks maps a run to the agent that has it on this host.
	locks map[string]*actor
}

type simCommand struct {
	state  CommandState
	agents []*actor
}

type simTerraform struct {
	run  string
	host *simHost
	end  time.Time
}

func (w *world) addHost() {
	w.hosts = append(w.hosts, &simHost{id: fmt.Sprint("i-", len(w.hosts)), state: HostOnline, locks: map[string]*actor{}})
}

func (w *world) host(id string) *simHost {
	return w.hosts[slices.IndexFunc(w.hosts, func(h *simHost) bool { return h.id == id })]
}

// loseHost ends an instance, or cuts it off: then its agents stall, but its Terraform goes on.
func (w *world) loseHost(h *simHost, gone bool) {
	if h.state == HostOnline {
		w.addHost()
	}
	h.state = HostUnreachable
	for _, a := range w.actors {
		a.over = a.over || a.host == h
	}
	if gone {
		h.state = HostGone
		w.terraforms = slices.DeleteFunc(w.terraforms, func(tf *simTerraform) bool { return tf.host == h })
	}
}

func (w *world) alive(tf *simTerraform) bool { return w.now.Before(tf.end) }

// interrupt gives a run's Terraform a while to save its state.
func (w *world) interrupt(id string) {
	for _, tf := range w.terraforms {
		if end := w.now.Add(w.upTo(5 * time.Minute)); tf.run == id && end.Before(tf.end) {
			tf.end = end
		}
	}
}

func (w *world) state() StateFacts {
	if w.stateExists {
		return StateFacts{Exists: true, Resources: 1}
	}
	return StateFacts{}
}

// invoke is a delivery of a request to the handler. Lambda tries again when the handler dies.
func (w *world) invoke(delay time.Duration, req Request) {
	w.spawn(delay, func(a *actor) {
		rec := New(req, "", w.now)
		a.putRun(rec, 0)
		a.advance(rec.ID, false)
	}).died = func() { w.invoke(time.Minute, req) }
}

func (w *world) reconcileSoon() {
	for _, id := range w.ids {
		if w.records[id].Closed.IsZero() {
			w.spawn(w.upTo(time.Second), func(a *actor) { a.advance(id, false) }).died = func() {}
		}
	}
}

func (a *actor) facts(rec *Record, author bool) Facts {
	w := a.w
	f := Facts{Author: author, State: new(w.state()), Fleet: &Fleet{}}
	f.Resource, _ = a.getResource()
	for _, h := range w.hosts {
		if h.state == HostOnline {
			f.Fleet.Online = append(f.Fleet.Online, h.id)
		}
	}
	if p := rec.Placement; p != nil {
		f.Host = w.host(p.Slot.Instance).state
		if c := w.commands[p.Command]; c != nil {
			f.Command = c.state
		}
		if c := w.commands[p.Recovery]; c != nil {
			f.Recovery = c.state
		}
	}
	f.Now = w.now
	return f
}

// advance is the hub's loop.
func (a *actor) advance(id string, author bool) {
	w := a.w
	for range 12 {
		rec, version := a.getRun(id)
		f := a.facts(rec, author)
		switch d := Decide(rec, f, w.timing); d.Action {
		case Wait:
			return
		case Enter:
			author = a.enter(rec, version)
		case NoteHost:
			rec.HostSeen = w.now
			a.putRun(rec, version)
		case Answer:
			rec.Finish(d.Result, w.now)
			author = a.putRun(rec, version)
		case Dispatch:
			eligible := rec.Eligible(f.Fleet.Online)
			rec.Place(Slot{Instance: eligible[w.IntN(len(eligible))]}, w.now)
			if a.putRun(rec, version) {
				command := a.send(rec)
				_, _ = a.updateRun(id, func(now *Record) error {
					if now.Attempt == rec.Attempt && now.HeldBy("") {
						now.Placement.Command = command
					}
					return nil
				})
			}
		case Move:
			w.seen["moved"] = true
			_ = rec.Requeue(d.Cause, w.now)
			a.putRun(rec, version)
		case Stop:
			w.seen["interrupted"], rec.Interrupt = true, d.Cause
			a.putRun(rec, version)
		case Recover:
			if rec.Placement.RecoveryAt = w.now; a.putRun(rec, version) {
				command := a.send(rec)
				_, _ = a.updateRun(id, func(now *Record) error {
					if now.Placement != nil {
						now.Placement.Recovery = command
					}
					return nil
				})
			}
			return
		case Cancel:
			w.seen["cancelled"] = true
			for _, agent := range w.commands[rec.Placement.Command].agents {
				agent.kill()
			}
			return
		case Terminate:
			w.seen["terminated"] = true
			w.loseHost(w.host(rec.Placement.Slot.Instance), true)
			return
		case MarkLost:
			w.seen["buried"] = true
			_, _ = a.updateRun(id, func(rec *Record) error { return w.end(rec, Failure("", d.Cause)) })
		case Deliver:
			a.updateResource(func(res *Resource) bool { return res.ReleaseLease(rec) })
			if !a.deliver(rec) {
				return
			}
		case Release:
			a.updateResource(func(res *Resource) bool { return res.ReleaseLease(rec) })
			a.close(id)
		}
	}
}

func (a *actor) enter(rec *Record, version int) (answered bool) {
	res, resVersion := a.getResource()
	next, result := Register(rec, res, a.w.state())
	if next != nil && !a.putResource(next, resVersion) {
		return false
	}
	if rec.Registered = true; result != nil {
		rec.Finish(*result, a.w.now)
	}
	return a.putRun(rec, version) && result != nil
}

func (w *world) end(rec *Record, result Result) error {
	if rec.ApplyStarted && rec.Exit == nil {
		rec.Exit = &Exit{HasState: w.stateExists}
	}
	rec.Finish(result, w.now)
	return nil
}

func (a *actor) deliver(rec *Record) bool {
	if a.call(); a.w.fault(10) {
		return false
	}
	a.w.answer(rec)
	_, _ = a.updateRun(rec.ID, func(rec *Record) error { rec.Delivery = Delivered; return nil })
	return true
}

func (a *actor) close(id string) {
	_, _ = a.updateRun(id, func(rec *Record) error {
		if rec.Result != nil {
			rec.Close(a.w.now)
		}
		return nil
	})
	a.w.reconcileSoon()
}

// send is SSM: the command may never start, or be delivered twice.
func (a *actor) send(rec *Record) string {
	a.call()
	w, h := a.w, a.w.host(rec.Placement.Slot.Instance)
	id, command := fmt.Sprint("c-", len(w.commands)), &simCommand{state: CommandLive}
	w.commands[id] = command
	ended := func() {
		command.state = CommandEnded
		w.reconcileSoon()
	}
	if h.state != HostOnline || w.fault(15) {
		w.spawn(2*time.Minute, func(*actor) { ended() })
		return id
	}
	for n := range 1 + w.IntN(4)/3 {
		name := fmt.Sprint(id, "/", n)
		var agent *actor
		exit := func() {
			if h.locks[rec.ID] == agent {
				delete(h.locks, rec.ID)
				w.interrupt(rec.ID)
			}
			ended()
		}
		agent = w.spawn(w.upTo(2*time.Second), func(a *actor) {
			a.agent(rec.ID, id, name)
			exit()
		})
		agent.host, agent.died = h, exit
		command.agents = append(command.agents, agent)
	}
	return id
}

// agent is one process of the agent.
func (a *actor) agent(id, command, name string) {
	w, h := a.w, a.host
	for h.locks[id] != nil {
		a.sleep(30 * time.Second)
	}
	h.locks[id] = a
	own := func(change func(*Record) error) (*Record, error) {
		return a.updateRun(id, func(rec *Record) error {
			if err := change(rec); err != nil {
				return err
			}
			if !rec.HeldBy(name) || !rec.Closed.IsZero() {
				return ErrLost
			}
			rec.Placement.Heartbeat = w.now
			return nil
		})
	}
	result := Failure("", "the agent died")
	if rec, _ := a.getRun(id); rec.On(h.id) && rec.ApplyStarted && rec.Exit == nil {
		w.seen["recovered"] = true
		_, _ = own(func(rec *Record) error {
			if rec.Placement != nil {
				rec.Placement.Agent = name
			}
			return nil
		})
		a.await(id, own)
	} else if rec, err := own(func(rec *Record) error { return rec.Claim(h.id, command, name, w.now) }); err != nil {
		return
	} else {
		result = a.work(rec, name, own)
	}
	rec, err := own(func(rec *Record) error { return w.end(rec, result) })
	if err != nil {
		return
	}
	a.updateResource(func(res *Resource) bool { return res.ReleaseLease(rec) })
	if a.deliver(rec) {
		a.close(id)
	}
}

type ownWrite = func(func(*Record) error) (*Record, error)

func (a *actor) work(rec *Record, name string, own ownWrite) Result {
	w := a.w
	res, leased := a.updateResource(func(res *Resource) bool { return res.Acquire(rec.ID, a.host.id, w.now) == nil })
	if !leased {
		return Failure("lease", "taken")
	}
	todo, err := Choose(rec.Request, res, w.state())
	if err != nil {
		return Failure("state", err.Error())
	}
	if todo.Operation.Changes() {
		if _, err := own(func(rec *Record) error { return rec.Begin(name, name) }); err != nil {
			return Failure("begin", err.Error())
		}
		a.call()
		if !w.resource.LeasedTo(rec.ID) || slices.ContainsFunc(w.terraforms, w.alive) {
			w.violate(twoHolders)
		}
		length := w.upTo(2 * time.Minute)
		if w.IntN(15) == 0 {
			length = 2 * time.Hour
		}
		w.terraforms, w.stateExists = append(w.terraforms, &simTerraform{rec.ID, a.host, w.now.Add(length)}), true
		if !a.await(rec.ID, own) {
			return Failure("apply", "interrupted")
		}
		w.stateExists = todo.Operation == Apply || !rec.Request.Destroys()
	}
	return Result{Status: Success, Effect: todo.Effect}
}

// await heartbeats until the run's Terraform has ended, and reports whether it ran undisturbed.
func (a *actor) await(id string, own ownWrite) (undisturbed bool) {
	w := a.w
	undisturbed = true
	for slices.ContainsFunc(w.terraforms, func(tf *simTerraform) bool { return tf.run == id && w.alive(tf) }) {
		a.sleep(w.timing.Heartbeat)
		rec, err := own(func(*Record) error { return nil })
		late := !w.now.Before(rec.Request.InterruptAt())
		if undisturbed && (err != nil || rec.Interrupt != "" || rec.Result != nil || late) {
			undisturbed = false
			w.interrupt(id)
			if late {
				w.seen["deadline"] = true
			}
		}
	}
	return undisturbed
}
