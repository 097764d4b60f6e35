// Package harness is what the end-to-end tests share: the built programs, a local AWS to run them
// in, and short ways to write a product, deploy it and look at what happened.
//
// A package that uses it calls Main from its TestMain.
package harness

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous: a test fails on what happened, not on how fast.
const Patience = 4 * time.Minute

// scratch lasts for the whole test binary, and every user can reach it.
var scratch string

// Main runs a package's tests and removes what they shared.
func Main(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "sctf-e2e-"); err == nil {
		err = os.Chmod(scratch, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	if shared.aws != nil {
		if err := shared.aws.Close(ended()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	_ = os.RemoveAll(scratch)
	os.Exit(status)
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(Patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("still waiting for %s after %s", what, Patience)
		}
	}
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// ended is a context with which Close kills at once.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
