package s3store

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sctf/sctf/internal/tfstate"
)

func TestAPlaceholderIsNoStateAndReplacesNone(t *testing.T) {
	stored := ""
	store := storeOn(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet:
			_, _ = io.WriteString(w, stored)
		case stored != "" && r.Header.Get("If-None-Match") == "*":
			w.WriteHeader(http.StatusPreconditionFailed)
			_, _ = io.WriteString(w, "<Error><Code>PreconditionFailed</Code></Error>")
		default:
			body, _ := io.ReadAll(r.Body)
			stored = string(body)
		}
	})
	if err := store.EnsureState(t.Context(), "id"); err != nil {
		t.Fatal(err)
	}
	placeholder := stored
	if _, err := tfstate.Read(strings.NewReader(placeholder)); err != nil {
		t.Errorf("%s is no state to an engine: %v", placeholder, err)
	}
	const resource = `[{"mode":"managed","type":"t","name":"n","provider":"p","instances":[{"attributes":{"id":"1"}}]}]`
	for content, exists := range map[string]bool{
		placeholder: false,
		strings.Replace(placeholder, PlaceholderPrefix, "{", 1): true, // emptied by an engine
		strings.Replace(placeholder, "[]", resource, 1):         true, // filled in by hand
		placeholder[:40]: true, // torn
	} {
		stored = content
		if err := store.EnsureState(t.Context(), "id"); err != nil || stored != content {
			t.Errorf("%s became %s: %v", content, stored, err)
		}
		if state, err := store.State(t.Context(), "id"); err != nil || state.Exists != exists {
			t.Errorf("%s reads as %+v, %v", content, state.StateFacts, err)
		}
	}
}
