package cloudformation

import (
	"context"
	"testing"

	"github.com/sctf/sctf/internal/spoke"
)

func TestNestedStackUndoesItsCreateWhenOneAboveRollsBack(t *testing.T) {
	for top, want := range map[string]bool{
		"ROLLBACK_IN_PROGRESS": true, "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": true,
		"DELETE_IN_PROGRESS": false, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS": false, "unseen": false,
	} {
		stacks := map[string]spoke.Stack{"middle": {Status: "DELETE_IN_PROGRESS", Parent: "top"}, "top": {Status: top}}
		got, err := undoesCreate(t.Context(), spoke.Stack{Status: "DELETE_IN_PROGRESS", Parent: "middle"}, func(_ context.Context, id string) (spoke.Stack, error) {
			if stacks[id].Status == "unseen" {
				return spoke.Stack{}, spoke.ErrStackGone
			}
			return stacks[id], nil
		})
		if got != want || err != nil {
			t.Errorf("under a stack that is %s: got %t, %v", top, got, err)
		}
	}
}
