package retry

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

var errFinal = errors.New("final")

func isFinal(err error) bool { return errors.Is(err, errFinal) }

// failing fails its first n tries with the try's number, and then returns end.
type failing struct {
	n     int
	end   error
	tries []time.Time
}

func (f *failing) try() error {
	f.tries = append(f.tries, time.Now())
	if len(f.tries) > f.n {
		return f.end
	}
	return fmt.Errorf("try %d", len(f.tries))
}

func TestPausesDoubleWithJitterAndNeverRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &failing{n: 200}
		if err := Do(t.Context(), time.Minute, nil, f.try); err != nil || len(f.tries) != 201 {
			t.Fatalf("got %v after %d tries", err, len(f.tries))
		}
		distinct := map[time.Duration]bool{}
		for i := range f.n {
			pause, mean := f.tries[i+1].Sub(f.tries[i]), time.Minute<<min(i, 4)
			if pause < mean/2 || pause > mean*3/2 {
				t.Errorf("pause %d is %s, want about %s", i, pause, mean)
			}
			distinct[pause] = true
		}
		if len(distinct) < f.n/2 {
			t.Errorf("only %d different pauses", len(distinct))
		}
	})
}

func TestFinalErrorIsReturnedAsItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &failing{n: 2, end: errFinal}
		err := Do(t.Context(), time.Second, isFinal, f.try)
		if !isFinal(err) || errors.Unwrap(err) != nil || len(f.tries) != 3 {
			t.Errorf("got %#v after %d tries", err, len(f.tries))
		}
	})
}

func TestEndedContextLeavesTheLastError(t *testing.T) {
	for _, limit := range []time.Duration{0, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			f, start := &failing{n: 1000}, time.Now()
			err := Do(ctx, time.Second, isFinal, f.try)
			if err == nil || err.Error() != fmt.Sprintf("try %d", len(f.tries)) || time.Since(start) != limit {
				t.Errorf("got %v after %d tries and %s, with a limit of %s", err, len(f.tries), time.Since(start), limit)
			}
		})
	}
}

func TestAtMost(t *testing.T) {
	for tries, want := range map[int]string{-1: "try 1", 0: "try 1", 1: "try 1", 3: "try 3", 4: "<nil>", 9: "<nil>"} {
		synctest.Test(t, func(t *testing.T) {
			f := &failing{n: 3}
			if got := fmt.Sprint(AtMost(t.Context(), tries, time.Second, isFinal, f.try)); got != want {
				t.Errorf("%d tries gave %s, want %s", tries, got, want)
			}
			if waited := time.Since(f.tries[len(f.tries)-1]); waited != 0 {
				t.Errorf("it paused for %s after the last of %d tries", waited, tries)
			}
		})
	}
}
