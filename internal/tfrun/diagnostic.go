package tfrun

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxKept bounds the diagnostics held in memory. The log has them all.
const maxKept = 50

// Diagnostic is one of Terraform's errors or warnings. It leaves out the source snippet and the
// values of expressions, either of which may quote a variable.
type Diagnostic struct {
	Warning         bool
	Address         string
	File            string
	Line            int
	Summary, Detail string
}

// String returns one line: address, file and line, summary, detail.
func (d Diagnostic) String() string {
	var parts []string
	for _, part := range []string{d.place(), strings.TrimSuffix(d.Summary, ":"), d.Detail} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(strings.Fields(strings.Join(parts, ": ")), " ")
}

func (d Diagnostic) place() string {
	position := fmt.Sprintf("%s:%d", d.File, d.Line)
	if strings.HasSuffix(filepath.ToSlash(d.File), "/"+variablesFile) {
		position = "TerraformVariables"
	}
	switch {
	case d.File == "":
		return d.Address
	case d.Address == "":
		return position
	}
	return d.Address + " (" + position + ")"
}

// lostProvider reports whether a call to a provider got no answer. Which of these Terraform says
// of a provider that died depends on who noticed first.
func (d Diagnostic) lostProvider() bool {
	return d.Summary == "Plugin did not respond" || d.Summary == "Request cancelled" || d.Summary == "Plugin error"
}

var blockHeader = regexp.MustCompile(`^(?:resource |(data) )"([\w-]+)" "([\w-]+)"$`)

// blockAddress names a resource by its block's header, for the errors that Terraform gives no
// address, such as a failed condition. The file's name then tells the module.
func blockAddress(header string) string {
	match := blockHeader.FindStringSubmatch(header)
	if match == nil {
		return ""
	}
	return strings.TrimPrefix(strings.Join(match[1:], "."), ".")
}

// Error is a command that did not succeed. Its text is fit for a stack event.
type Error struct {
	// Diagnostics are the errors that Terraform reported, in order.
	Diagnostics []Diagnostic
	// CutOff is the addresses whose change was ended by an interrupt or by a provider's death, when
	// the service may already have been at work. Unlike Diagnostics it is complete.
	CutOff []string

	errorCount int
	command    string
	// ending says how the process ended, where the diagnostics do not.
	ending    string
	interrupt error
	// hushed is set where an error was kept out of the log.
	hushed bool
}

func (e *Error) Error() string {
	var parts []string
	if e.interrupt != nil {
		parts = append(parts, fmt.Sprintf("%s was interrupted (%v)", e.command, e.interrupt))
	}
	if len(e.Diagnostics) > 0 {
		first := e.Diagnostics[0].String()
		if e.interrupt == nil && e.Diagnostics[0].lostProvider() {
			first += " The provider may have crashed, or the host may be out of memory."
		}
		if e.errorCount > 1 {
			first += fmt.Sprintf(" (and %d more in the log)", e.errorCount-1)
		}
		parts = append(parts, first)
	}
	if e.ending != "" {
		parts = append(parts, e.command+" failed: "+e.ending)
	}
	return strings.Join(parts, "; ")
}

// Refused reports whether an apply ended before it took up its plan, and so wrote nothing.
func (e *Error) Refused() bool {
	return slices.ContainsFunc(e.Diagnostics, func(d Diagnostic) bool {
		return d.Summary == "Error acquiring the state lock" || d.Summary == "Saved plan is stale"
	})
}

// Unwrap returns why the command was interrupted, if it was.
func (e *Error) Unwrap() error { return e.interrupt }

// report logs what a command says, and remembers enough to explain a failure.
type report struct {
	logf func(format string, args ...any)
	// quiet picks the diagnostics that are not for the log.
	quiet func(Diagnostic) bool

	errors []Diagnostic
	// failed has the address of every error, and unanswered of those that lost their provider.
	failed, unanswered []string
	warnings           []string
	// lastWords is the likeliest cause among the lines of stderr that were no diagnostic.
	lastWords string
	hushed    bool
}

func (r *report) add(d Diagnostic) {
	label := "Warning"
	if !d.Warning {
		label = "Error"
		if len(r.errors) < maxKept {
			r.errors = append(r.errors, d)
		}
		if r.failed = append(r.failed, d.Address); d.lostProvider() {
			r.unanswered = append(r.unanswered, d.Address)
		}
	}
	if r.quiet != nil && r.quiet(d) {
		r.hushed = r.hushed || !d.Warning
		return
	}
	if d.Warning && len(r.warnings) < maxKept {
		r.warnings = append(r.warnings, d.String())
	}
	text := label + ": " + d.Summary
	if place := d.place(); place != "" {
		text += "\n  at " + place
	}
	if detail := strings.TrimSpace(d.Detail); detail != "" {
		text += "\n  " + strings.ReplaceAll(detail, "\n", "\n  ")
	}
	r.logf("%s", text)
}

// stray takes a line of stderr that is no diagnostic, such as part of a crash.
func (r *report) stray(line string) {
	r.logf("%s", line)
	if !strings.HasPrefix(r.lastWords, "panic:") && !strings.HasPrefix(r.lastWords, "fatal error:") {
		r.lastWords = line
	}
}

// failure returns the error of a command that ended badly. interrupt is nil unless it was interrupted.
func (r *report) failure(command string, interrupt error) *Error {
	e := &Error{Diagnostics: r.errors, CutOff: r.unanswered, errorCount: len(r.failed), command: command, interrupt: interrupt, hushed: r.hushed}
	if interrupt != nil {
		e.CutOff = r.failed
	}
	return e
}

// explain says why a command failed, unless its diagnostics do.
func (r *report) explain(err error) string {
	_, exited := errors.AsType[*exec.ExitError](err)
	switch cause := strings.TrimSpace(err.Error()); {
	case len(r.errors) > 0:
		return ""
	case r.lastWords != "":
		return r.lastWords
	case exited:
		return "it stopped without reporting an error (" + cause + "); check the host's memory and disk"
	default:
		return cause
	}
}
