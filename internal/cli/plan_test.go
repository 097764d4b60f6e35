package cli

import (
	"slices"
	"testing"
)

func TestOnlyTheSignsOfADiffAreColoured(t *testing.T) {
	const diff = `  # a.b must be replaced
-/+ resource "a" "b" {
      ~ name = "x - y" -> "z + 1" # forces replacement
      + size = -1
    }
`
	want := []string{"-/+ ", "      ~ ", "# forces replacement", "      + "}
	if got := diffLine.FindAllString(diff, -1); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
