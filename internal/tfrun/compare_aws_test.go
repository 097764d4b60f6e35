//go:build aws

package tfrun

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	// byChance matches times, UUIDs and the ids of roles, which no two runs share.
	byChance = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|AROA\w+`)
	// idLike matches a word that is long enough to be another id that AWS makes up.
	idLike = regexp.MustCompile(`[A-Za-z0-9]{6,}`)
)

// unordered are the lists that an engine writes in the order of a Go map.
var unordered = []string{"relevant_attributes", "checks", "check_results", "sensitive_attributes", "child_modules"}

// madeUp returns the ids that AWS chose: the words that only one of the states has, and the plan lacks.
func madeUp(states [2]string, plan string) map[string]bool {
	ids := map[string]bool{}
	for i, state := range states {
		for _, word := range idLike.FindAllString(state, -1) {
			if !strings.Contains(states[1-i], word) && !strings.Contains(plan, word) {
				ids[word] = true
			}
		}
	}
	return ids
}

// wantSame compares two JSON documents, apart from what is left to chance.
func wantSame(t *testing.T, what string, documents [2]string, ids map[string]bool) {
	t.Helper()
	var decoded [2]any
	for i, text := range documents {
		must(t, json.Unmarshal([]byte(byChance.ReplaceAllString(text, "CHANCE")), &decoded[i]))
		decoded[i] = settle("", decoded[i], ids)
	}
	if diff := cmp.Diff(decoded[0], decoded[1]); diff != "" {
		t.Errorf("the %s differs (-plain +proxied):\n%s", what, diff)
	}
}

// settle masks the ids in a field's value, and sorts its unordered lists.
func settle(field string, value any, ids map[string]bool) any {
	switch value := value.(type) {
	case string:
		return idLike.ReplaceAllStringFunc(value, func(word string) string {
			if ids[word] && field != "private" {
				return "ID"
			}
			return word
		})
	case map[string]any:
		// A state is saved at intervals, so its serial depends on the apply's duration.
		delete(value, "serial")
		for name, inner := range value {
			value[name] = settle(name, inner, ids)
		}
	case []any:
		for i, inner := range value {
			value[i] = settle("", inner, ids)
		}
		if slices.Contains(unordered, field) {
			slices.SortFunc(value, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	}
	return value
}
