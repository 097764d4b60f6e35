package plan

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// place is a path into a plan's JSON. An array's element is "*", and every module is "module".
type place string

func (p place) child(name string) place {
	switch {
	case name == "root_module" && (p == "planned_values" || p == "prior_state/values"), p == "module/child_modules":
		return "module"
	case p == "":
		return place(name)
	}
	return p + "/" + place(name)
}

// containers are the places whose size follows the state's. They are entered, not read whole.
var containers = []place{
	"", "planned_values", "prior_state", "prior_state/values", "module", "module/resources", "module/child_modules",
	"resource_changes", "resource_drift",
}

// visitor gets each value that is read whole, and returns what to write in its place.
type visitor func(at place, value json.RawMessage) (json.RawMessage, error)

type walker struct {
	in    *json.Decoder
	out   *bufio.Writer
	visit visitor
}

// walk copies a plan's JSON from r to w, through visit.
func walk(r io.Reader, w io.Writer, visit visitor) error {
	walker := walker{in: json.NewDecoder(r), out: bufio.NewWriter(w), visit: visit}
	if err := walker.value(""); err != nil {
		return err
	}
	return walker.out.Flush() // It returns the first error of any write.
}

func (w walker) value(at place) error {
	if !slices.Contains(containers, at) {
		var value json.RawMessage
		if err := w.in.Decode(&value); err != nil {
			return err
		}
		value, err := w.visit(at, value)
		_, _ = w.out.Write(value)
		return err
	}
	opening, err := w.in.Token()
	switch {
	case err != nil:
		return err
	case opening == nil && at != "":
		_, err = w.out.WriteString("null")
		return err
	case opening != json.Delim('{') && opening != json.Delim('['):
		return fmt.Errorf("%q is neither an object nor an array", at)
	}
	fmt.Fprint(w.out, opening)
	for separator := ""; w.in.More(); separator = "," {
		_, _ = w.out.WriteString(separator)
		name := "*"
		if opening == json.Delim('{') {
			if name, err = w.key(); err != nil {
				return err
			}
		}
		if err := w.value(at.child(name)); err != nil {
			return err
		}
	}
	closing, err := w.in.Token()
	fmt.Fprint(w.out, closing)
	return err
}

func (w walker) key() (string, error) {
	token, err := w.in.Token()
	name, _ := token.(string)
	quoted, _ := json.Marshal(name)
	fmt.Fprintf(w.out, "%s:", quoted)
	return name, err
}
