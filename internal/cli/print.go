package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"
)

// printJSON prints one value as the whole of a command's --json output.
func printJSON[T any](w io.Writer, value T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}

type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// paint colours text where w is a terminal and NO_COLOR is unset.
func paint(w io.Writer, c colour, text string) string {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func printNamedValues(w io.Writer, values map[string]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(table, "%s\t%s\n", name, values[name])
	}
	return table.Flush()
}

func printNotes(con *console, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(con.Err, paint(con.Err, yellow, "note:"), note)
	}
}

var escapeSequence = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// printable drops control characters: product authors write much of what operators read, and must
// not drive their terminals.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, escapeSequence.ReplaceAllString(text, ""))
}

// printableLines is printable for a stream. It works by lines, so no character is cut in two.
type printableLines struct {
	w       io.Writer
	partial []byte
}

func (p *printableLines) Write(data []byte) (int, error) {
	p.partial = append(p.partial, data...)
	end := bytes.LastIndexByte(p.partial, '\n') + 1
	_, err := io.WriteString(p.w, printable(string(p.partial[:end])))
	p.partial = p.partial[end:]
	return len(data), err
}

func (p *printableLines) flush() {
	if len(p.partial) > 0 {
		_, _ = p.Write([]byte("\n"))
	}
}
