//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/cfn"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/run"
)

var repeats = flag.Int("repeats", 3, "measurements for each median; the slower products get fewer")

func TestMain(m *testing.M) { harness.Main(m) }

// start returns a local AWS with the intervals of a real hub, not the short ones of the tests.
func start(t *testing.T, edits ...func(*local.Options)) *harness.World {
	return harness.Start(t, slices.Insert(edits, 0, func(o *local.Options) {
		d := run.DefaultTiming()
		o.Timing = fmt.Sprintf("heartbeat=%s,silence=%s,nohost=%s,start=%s,retry=%s,grace=%s", d.Heartbeat, d.Silence, d.NoHost, d.Start, d.Retry, d.Grace)
		o.Schedule, o.SampleLaunchRole = time.Minute, false
		delete(o.HubParameters, "SchemaProxy")
	})...)
}

// served is one successful request.
type served struct {
	// seconds run from the SNS publish to the response's arrival.
	seconds float64
	steps   []run.Step
}

// ask sends a request through the launcher, and returns once the hub is idle again.
func ask(s *harness.Stack, request cfn.Request) served {
	s.T.Helper()
	s.Ask(request).Succeeded()
	harness.Check(s.T, s.Settle(s.T.Context()))
	publishes := s.Gateway.Calls(gateway.Match{Action: "sns:Publish"})
	responses := s.CloudFormation.Responses(request.StackID)
	return served{
		seconds: responses[len(responses)-1].Received.Sub(publishes[len(publishes)-1].Time).Seconds(),
		steps:   s.Run(harness.RunID(request)).Progress.Steps,
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread shows the median and the range.
func spread(values []float64) string {
	return fmt.Sprintf("%.2f (%.2f-%.2f)", median(values), slices.Min(values), slices.Max(values))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// table has columns separated by "|".
type table struct{ rows []string }

func newTable(header string) *table { return &table{rows: []string{header}} }

func (t *table) row(format string, args ...any) {
	t.rows = append(t.rows, fmt.Sprintf(format, args...))
}

func (t *table) print() {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(out, "\n%s\n\n", strings.ReplaceAll(strings.Join(t.rows, "\n"), "|", "\t"))
	_ = out.Flush()
}
