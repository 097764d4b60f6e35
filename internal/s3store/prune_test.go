package s3store

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sctf/sctf/internal/run"
)

// bucketOf serves one bucket from a map, without conditions.
func bucketOf(t *testing.T, objects map[string]string) *Store {
	return storeOn(t, func(w http.ResponseWriter, r *http.Request) {
		key := strings.TrimPrefix(r.URL.Path, "/state/")
		switch {
		case r.URL.Query().Has("list-type"):
			fmt.Fprint(w, "<ListBucketResult>")
			for _, key := range slices.Sorted(maps.Keys(objects)) {
				if strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
					fmt.Fprint(w, "<Contents><Key>", key, "</Key></Contents>")
				}
			}
			fmt.Fprint(w, "</ListBucketResult>")
		case r.Method == http.MethodPut:
			body, _ := io.ReadAll(r.Body)
			objects[key] = string(body)
		case r.Method == http.MethodDelete:
			delete(objects, key)
		default:
			fmt.Fprint(w, objects[key])
		}
	})
}

func TestOnlyRevisionsThatSomethingCanUseAreKept(t *testing.T) {
	const folder = "sctf/revisions/shop-Product-0a1b/"
	deleted := run.Latest{Run: "delete", Kind: run.KindDelete, Outcome: run.Success}
	prune := func(s *Store, res *run.Resource) error { return s.PruneRevisions(t.Context(), res, "own") }
	drop := func(s *Store, res *run.Resource) error { return s.DropRevisions(t.Context(), res.Target.ID, "delete") }
	for name, tc := range map[string]struct {
		edit func(*run.Resource)
		call func(*Store, *run.Resource) error
		want string
	}{
		"an apply":              {func(*run.Resource) {}, prune, "0/earlier.json 1/a 1/b 1/checkpoint.json 1/current.json 1/failed.json 1/m 1/own.json"},
		"a Delete":              {func(r *run.Resource) { r.Latest, r.GenerationNumber = deleted, 2 }, drop, ""},
		"a Delete after forget": {func(r *run.Resource) { r.Latest, r.Forgotten = deleted, true }, drop, "1/a 1/b 1/c 1/failed.json 1/m 1/n"},
		"a Delete while the run that saved \"own\" holds the lease": {func(r *run.Resource) { r.Latest, r.Lease = deleted, &run.Lease{Run: "update"} }, drop,
			"1/a 1/b 1/c 1/checkpoint.json 1/current.json 1/failed.json 1/m 1/n 1/own.json 1/unusable.json"},
		"a Delete that a request has followed": {func(r *run.Resource) { r.Latest.Run = "next" }, drop,
			"1/a 1/b 1/c 1/checkpoint.json 1/current.json 1/failed.json 1/m 1/n 1/own.json 1/unusable.json"},
	} {
		objects := map[string]string{folder + "0/earlier.json": ""}
		for _, digest := range []string{"a", "b", "c", "m", "n"} {
			objects[folder+"1/"+digest] = ""
		}
		store := bucketOf(t, objects)
		res := &run.Resource{Target: stackRequest().Target, GenerationNumber: 1, Generation: run.Generation{
			CurrentRevision: "current", LastAppliedRevision: "failed", Successes: []run.Checkpoint{{Revision: "checkpoint"}, {Revision: "current"}},
		}}
		for id, digests := range map[string][2]string{"unusable": {"c", "n"}, "checkpoint": {"a", "m"}, "current": {"a"}, "failed": {"a"}, "own": {"b"}} {
			if err := store.SaveRevision(t.Context(), res, &run.Revision{ID: id, Artifact: digests[0], Modules: digests[1]}); err != nil {
				t.Fatal(err)
			}
		}
		tc.edit(res)
		_, err := store.SwapResource(t.Context(), res, "")
		err = errors.Join(err, tc.call(store, res))
		delete(objects, store.resourceObject(res.Target.ID).key)
		if got := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(objects)), " "), folder, ""); got != tc.want || err != nil {
			t.Errorf("%s left %s, want %s: %v", name, got, tc.want, err)
		}
	}
}
