package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sctf/sctf/internal/local/cfn"
)

// localView prints one operation of the local AWS: progress to Err as it happens, the result to Out.
type localView struct {
	con  *console
	json bool
	mu   sync.Mutex
}

type localReport struct {
	StackID     string `json:"StackId"`
	StackStatus cfn.Status
	Outputs     map[string]string
	Responses   []localResponse
}

type localResponse struct {
	RequestType string
	Bytes       int
	Body        json.RawMessage
}

func (v *localView) line(format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	fmt.Fprintf(v.con.Err, format+"\n", args...)
}

func (v *localView) notice(text string) { v.line("%s", paint(v.con.Err, yellow, text)) }

func (v *localView) progress(logicalID, line string) { v.line("          %s | %s", logicalID, line) }

func (v *localView) event(e cfn.Event) {
	status, tint := string(e.Status), yellow
	switch {
	case strings.HasSuffix(status, "FAILED"), strings.Contains(status, "ROLLBACK"):
		tint = red
	case strings.HasSuffix(status, "COMPLETE"):
		tint = green
	}
	v.line("%s", strings.TrimRight(fmt.Sprintf("%s  %s  %s  %s", e.Time.Format(time.TimeOnly), e.LogicalID, paint(v.con.Err, tint, status), e.Reason), " "))
}

// finish prints the result, and returns an error unless the operation completed.
func (v *localView) finish(result cfn.Result, err error) error {
	if result.Unchanged {
		v.line("No updates are to be performed. As on AWS, a new artifact takes effect only when a property changes.")
	}
	if err == nil && !result.Completed {
		err = fmt.Errorf("the stack is %s: %s", result.Status, cmp.Or(result.Reason, "see the events above"))
		if result.Status == cfn.UpdateRollbackFailed {
			v.line("The events above say why the rollback failed. To go on without it, deploy with --resources-to-skip LOGICAL_ID.")
		}
	}
	if v.json {
		return cmp.Or(err, printJSON(v.con.Out, newLocalReport(result)))
	}
	if err == nil {
		for _, name := range slices.Sorted(maps.Keys(result.Outputs)) {
			fmt.Fprintf(v.con.Out, "%s = %s\n", name, result.Outputs[name])
		}
	}
	return err
}

// reportLocalMisuse keeps the promise of `sctf local --json` for a command line that cannot be parsed.
func reportLocalMisuse(con *console, args []string) {
	if args[0] == "local" && slices.Contains(args, "--json") {
		_ = printJSON(con.Out, newLocalReport(cfn.Result{})) // the status is 2 either way
	}
}

func newLocalReport(result cfn.Result) localReport {
	report := localReport{result.StackID, result.Status, map[string]string{}, []localResponse{}}
	maps.Copy(report.Outputs, result.Outputs)
	for _, response := range result.Responses {
		// An answer with no request type is to a request of an earlier, interrupted command.
		if response.RequestType == "" {
			continue
		}
		body := json.RawMessage(response.Body)
		if !json.Valid(body) {
			body = nil
		}
		report.Responses = append(report.Responses, localResponse{response.RequestType, len(response.Body), body})
	}
	return report
}
