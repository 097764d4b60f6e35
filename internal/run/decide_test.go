package run

import (
	"strings"
	"testing"
	"time"
)

// situation is a run of a Create that holds its resource's latest place, one minute in.
type situation struct {
	rec Record
	f   Facts
}

func waiting(s *situation) {
	s.rec = *New(request(KindCreate), "", epoch)
	_ = s.rec.Enqueue()
	s.f = Facts{Now: epoch.Add(time.Minute), Resource: &Resource{Latest: Latest{Run: s.rec.ID}}}
}

func sent(s *situation) {
	waiting(s)
	_ = s.rec.Place(Slot{Instance: "i-1"}, epoch)
	s.rec.Placement.Command, s.f.Command, s.f.Host = "c-1", CommandLive, HostOnline
}

func claimed(s *situation) {
	sent(s)
	_ = s.rec.Claim("i-1", "c-1", "agent", "log2", epoch)
}

func applying(s *situation) {
	claimed(s)
	_ = s.rec.StartApply("agent", "rev", "")
}

func givenUp(s *situation) {
	applying(s)
	s.rec.Finish(Failure("", "silent"), epoch)
	s.rec.Delivery = Delivered
}

func finished(s *situation) {
	applying(s)
	s.rec.Exit = &Exit{}
	s.rec.Finish(Result{Outcome: Success}, s.f.Now)
}

func at(d time.Duration) func(*situation) { return func(s *situation) { s.f.Now = epoch.Add(d) } }

func online(hosts ...string) func(*situation) {
	return func(s *situation) {
		s.f.Hosts, s.rec.HostSeen = &Hosts{Online: hosts, Tag: "k=v"}, epoch.Add(time.Second)
	}
}

func TestDecide(t *testing.T) {
	type edit = func(*situation)
	overtaken := func(s *situation) { s.f.Resource.Latest.Run = "newer" }
	leased := func(s *situation) { s.f.Resource.Lease = &Lease{Run: "older", Instance: "i-9"} }
	deleting := func(s *situation) { s.rec.Request.Kind, s.f.Resource.LastAppliedRevision = KindDelete, "rev" }
	untouched := func(s *situation) { s.f.Resource.LastAppliedRevision, s.f.State = "", &StateFacts{} }
	ended := func(s *situation) { s.f.Command, s.f.CommandExit = CommandEnded, "no such file" }
	host := func(state HostState) edit { return func(s *situation) { s.f.Host = state } }
	failedAttempts := func(n int) edit {
		return func(s *situation) {
			for range n {
				s.rec.FailedAttempts = append(s.rec.FailedAttempts, FailedAttempt{"i-1", "the disk is full", epoch})
			}
		}
	}
	for name, tc := range map[string]struct {
		given []edit
		want  Action
		says  string
	}{
		"a waiting run is placed":                 {[]edit{waiting, online("i-1")}, Dispatch, ""},
		"a held lease keeps it waiting":           {[]edit{waiting, online("i-1"), leased}, Wait, ""},
		"a lease never passes on the clock":       {[]edit{waiting, leased, at(56 * time.Minute)}, Answer, "run older on i-9 still holds"},
		"a newer request drops a waiting run":     {[]edit{waiting, overtaken}, Answer, "newer request"},
		"no host for nine minutes":                {[]edit{waiting, online(), at(9 * time.Minute)}, Wait, ""},
		"no host for eleven minutes":              {[]edit{waiting, online(), at(11 * time.Minute)}, Answer, "k=v"},
		"a Delete waits longer for a host":        {[]edit{waiting, deleting, online(), at(54 * time.Minute)}, Wait, ""},
		"but not past its deadline":               {[]edit{waiting, deleting, online(), at(55 * time.Minute)}, Answer, "k=v"},
		"a Delete of nothing needs no host":       {[]edit{waiting, deleting, untouched, online()}, Answer, ""},
		"one failed attempt allows another try":   {[]edit{waiting, online("i-1"), failedAttempts(1)}, Dispatch, ""},
		"the last try waits out a short outage":   {[]edit{waiting, online("i-1"), failedAttempts(2)}, Wait, ""},
		"throttling to the end is named":          {[]edit{waiting, func(s *situation) { s.rec.DispatchError = "throttled" }, at(time.Hour)}, Answer, "throttled"},
		"three setbacks end it, with the cause":   {[]edit{waiting, online("i-1"), failedAttempts(3)}, Answer, "the disk is full"},
		"unless a host is still untried":          {[]edit{waiting, online("i-1", "i-2"), failedAttempts(3)}, Dispatch, ""},
		"a command gets time to start":            {[]edit{sent}, Wait, ""},
		"a command that never starts":             {[]edit{sent, at(2 * time.Minute)}, Move, "did not start"},
		"a command that ends unclaimed":           {[]edit{sent, ended}, Move, "no such file"},
		"silence before the fence moves the run":  {[]edit{claimed, at(3 * time.Minute)}, Move, "silent"},
		"silence after the fence fails it":        {[]edit{applying, at(3 * time.Minute)}, Answer, "i-1 was silent for 3m"},
		"a newer request interrupts":              {[]edit{applying, overtaken}, Stop, "newer request"},
		"a dead agent is recovered on its host":   {[]edit{applying, ended}, Recover, ""},
		"a dead host is the proof":                {[]edit{applying, host(HostGone)}, MarkLost, "i-1 ended"},
		"an unreachable host that beats is left":  {[]edit{applying, host(HostUnreachable)}, Wait, ""},
		"a silent, unreachable host is ended":     {[]edit{givenUp, host(HostUnreachable), at(3 * time.Minute)}, Terminate, ""},
		"a silent, reachable host is not":         {[]edit{givenUp, at(5 * time.Minute)}, Wait, ""},
		"nor one that could not be looked up":     {[]edit{givenUp, host(HostUnknown), at(5 * time.Minute)}, Wait, ""},
		"its hung agent is cancelled in the end":  {[]edit{givenUp, at(6 * time.Minute)}, Cancel, ""},
		"a command that SSM forgot is recovered":  {[]edit{givenUp, func(s *situation) { s.f.Command = CommandUnknown }, at(9 * time.Minute)}, Recover, ""},
		"the agent delivers its own result":       {[]edit{finished}, Wait, ""},
		"the hub delivers when the agent is gone": {[]edit{finished, ended}, Deliver, ""},
		"or when the agent takes too long":        {[]edit{finished, at(2 * time.Minute)}, Deliver, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := with(situation{}, tc.given...)
			d := Decide(&s.rec, s.f, DefaultTiming())
			if said := d.Cause + d.Result.Cause; d.Action != tc.want || !strings.Contains(said, tc.says) {
				t.Errorf("got action %d, %q; want %d, %q", d.Action, said, tc.want, tc.says)
			}
		})
	}
}

func TestFenceStopsAStaleAgent(t *testing.T) {
	s := with(situation{}, claimed)
	if err := s.rec.Requeue("silent", epoch); err != nil {
		t.Fatal(err)
	}
	_ = s.rec.Place(Slot{Instance: "i-2"}, epoch)
	if s.rec.Claim("i-1", "c-1", "agent", "log2", epoch) == nil || s.rec.StartApply("agent", "rev", "") == nil {
		t.Error("the agent of a moved attempt could go on")
	}
	if s := with(situation{}, applying); s.rec.Requeue("", epoch) == nil {
		t.Error("a run past the fence was moved")
	}
}

func TestShortTimeoutLeavesTimeToAnswer(t *testing.T) {
	for timeout, want := range map[time.Duration][2]time.Duration{
		time.Hour:   {55 * time.Minute, 58*time.Minute + 20*time.Second},
		time.Minute: {45 * time.Second, 55 * time.Second},
	} {
		req := Request{Time: epoch, Deadline: epoch.Add(timeout)}
		if got := [2]time.Duration{req.InterruptAt().Sub(epoch), req.AnswerBy().Sub(epoch)}; got != want {
			t.Errorf("timeout %s: interrupt and answer at %v, want %v", timeout, got, want)
		}
	}
}

// The hub looks once a minute, at any phase. A host that died 90 s or more before the deadline is
// answered for in time, and one that goes on beating is left to finish.
func TestDeadHostIsAnsweredForWithinAShortTimeout(t *testing.T) {
	const step = 5 * time.Second
	for _, timeout := range []time.Duration{90 * time.Second, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute} {
		// answeredAt plays the looks, and returns the timeout if none answered.
		answeredAt := func(stage func(*situation), died, phase time.Duration) time.Duration {
			s := with(situation{}, stage)
			s.rec.Request.Deadline = epoch.Add(timeout)
			for look := phase; look < timeout; look += time.Minute {
				s.f.Now, s.rec.Placement.Heartbeat = epoch.Add(look), epoch.Add(min(look, died))
				if d := Decide(&s.rec, s.f, DefaultTiming()); d.Action == Answer || d.Action == Move {
					return look
				}
			}
			return timeout
		}
		for phase := time.Duration(0); phase < time.Minute; phase += step {
			for name, stage := range map[string]func(*situation){"sent": sent, "claimed": claimed, "applying": applying} {
				for died := time.Duration(0); died <= timeout-90*time.Second; died += step {
					if answeredAt(stage, died, phase) == timeout {
						t.Fatalf("timeout %s, %s, died at %s, first look at %s: no answer", timeout, name, died, phase)
					}
				}
			}
			answerBy := Request{Time: epoch, Deadline: epoch.Add(timeout)}.AnswerBy().Sub(epoch)
			if got := answeredAt(applying, timeout, phase); got < answerBy {
				t.Fatalf("timeout %s: a live run was failed at %s", timeout, got)
			}
		}
	}
}

func TestParseTiming(t *testing.T) {
	got, err := ParseTiming("heartbeat=1s, silence=20s")
	if want := with(DefaultTiming(), func(t *Timing) { t.Heartbeat, t.Silence = time.Second, 20*time.Second }); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, text := range []string{"pulse=1s", "silence=0s", "silence", "silence=3"} {
		if _, err := ParseTiming(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
