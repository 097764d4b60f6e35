//go:build bench

package bench

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const agentName = "wrapper-agent"

// process is a folder of /proc, so all this needs Linux.
type process string

func (p process) read(file string) string {
	text, _ := os.ReadFile("/proc/" + string(p) + "/" + file)
	return string(text)
}

func (p process) megabytes(file, field string) float64 {
	_, rest, _ := strings.Cut(p.read(file), "\n"+field+":")
	number, _, _ := strings.Cut(rest, "kB")
	kB, _ := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return kB * 1024 / 1e6
}

// descendants visits what this process has started, each with its own name after its ancestors'.
func descendants(visit func(p process, names []string)) {
	var walk func(parent process, above []string)
	walk = func(parent process, above []string) {
		lists, _ := filepath.Glob("/proc/" + string(parent) + "/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for pid := range strings.FieldsSeq(string(children)) {
				child := process(pid)
				names := append(slices.Clone(above), strings.TrimSpace(child.read("comm")))
				// A child that has not yet become its own program still shows its parent's memory.
				if child.read("cmdline") != parent.read("cmdline") {
					visit(child, names)
				}
				walk(child, names)
			}
		}
	}
	walk(process(strconv.Itoa(os.Getpid())), nil)
}

// peaks returns, by program, the highest resident memory in MB that any living descendant has had.
func peaks() map[string]float64 {
	found := map[string]float64{}
	descendants(func(p process, names []string) {
		name := names[len(names)-1]
		if name == agentName {
			if name = "agent"; slices.Contains(names[:len(names)-1], agentName) {
				name = "supervisor"
			}
		}
		found[name] = max(found[name], p.megabytes("status", "VmHWM"))
	})
	return found
}

// runsMemory returns the MB that agents and their descendants hold now. A page that they share, as
// of a provider's program, counts once.
func runsMemory() (sum float64) {
	descendants(func(p process, names []string) {
		if slices.Contains(names, agentName) {
			sum += p.megabytes("smaps_rollup", "Pss")
		}
	})
	return sum
}

// watch calls look at intervals, until stop has returned.
func watch(t *testing.T, interval time.Duration, look func()) (stop func()) {
	watching, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; watching.Err() == nil; time.Sleep(interval) {
			look()
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
