package schemaproxy

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
)

func TestTrimKeepsAllElse(t *testing.T) {
	var whole, want []byte
	keep := func(field []byte) { whole, want = append(whole, field...), append(want, field...) }
	keep(nested(1, []byte("the provider's own block")))
	// Resources, data sources, ephemeral resources, lists and actions.
	for _, number := range []protowire.Number{2, 3, 8, 9, 11} {
		whole = append(whole, entry(number, "used_not")...)
		keep(entry(number, "used"))
		keep(nested(number, nested(2, []byte("the value first")), nested(1, []byte("used"))))
		whole = append(whole, entry(number, "use")...)
	}
	keep(nested(5, []byte("provider_meta")))
	keep(schemaOptional)
	keep(entry(7, "a_function"))
	keep(entry(10, "a_state_store"))
	keep(entry(99, "of_a_later_protocol"))
	keep([]byte{0xa0, 0x06, 0x81, 0x00})

	schema := Schema{Protocol: 5, Provider: whole, Identities: slices.Concat(entry(1, "other"), entry(1, "used"), varint(9, 1)), HasIdentities: true}
	before := bytes.Clone(whole)
	got := schema.Trim(map[string]bool{"used": true})
	if diff := cmp.Diff(Schema{Protocol: 5, Provider: want, Identities: slices.Concat(entry(1, "used"), varint(9, 1)), HasIdentities: true}, got); diff != "" {
		t.Error(diff)
	}
	if !bytes.Equal(schema.Provider, before) {
		t.Error("the original changed")
	}
}

func TestServes(t *testing.T) {
	bulk := nested(1, make([]byte, largeBytes))
	for name, c := range map[string]struct {
		schema Schema
		want   []Mode
	}{
		"large":                 {Schema{Provider: slices.Concat(bulk, schemaOptional)}, []Mode{Large, All}},
		"small":                 {Schema{Provider: schemaOptional}, []Mode{All}},
		"no capabilities":       {Schema{Provider: bulk}, nil},
		"other capabilities":    {Schema{Provider: slices.Concat(bulk, nested(6, varint(1, 1)))}, nil},
		"schema required":       {Schema{Provider: slices.Concat(bulk, nested(6, varint(2, 0)))}, nil},
		"a warning":             {Schema{Provider: slices.Concat(bulk, schemaOptional, nested(4, varint(1, 2)))}, nil},
		"an identities warning": {Schema{Provider: slices.Concat(bulk, schemaOptional), Identities: nested(2, varint(1, 2))}, nil},
		"nothing":               {Schema{}, nil},
	} {
		for _, mode := range []Mode{Large, All, Off} {
			if got := c.schema.Serves(mode); got != slices.Contains(c.want, mode) {
				t.Errorf("%s, in mode %s: got %t", name, mode, got)
			}
		}
	}
}

func TestParseMode(t *testing.T) {
	for text, want := range map[string]Mode{"": Large, "large": Large, "all": All, "off": Off, "false": ""} {
		if got, err := ParseMode(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func writing(schema Schema, fills *int) func(string) error {
	return func(path string) error {
		*fills++
		var encoded bytes.Buffer
		return errors.Join(schema.Encode(&encoded), os.WriteFile(path, encoded.Bytes(), 0o600))
	}
}

func TestCacheIsFilledOnceForEachPackage(t *testing.T) {
	dir, fills := t.TempDir(), 0
	for range 2 {
		for hash, protocol := range map[string]int{"h1:a/b=": 5, "h1:../c": 6} {
			got, err := Cached(dir, hash, writing(fakeSchema(protocol), &fills))
			must(t, err)
			want := fakeSchema(protocol)
			want.Version = formatVersion
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		}
	}
	if kept, _ := os.ReadDir(dir); fills != 2 || len(kept) != 2 {
		t.Errorf("%d fills left %v", fills, kept)
	}
}

func TestFailedFillLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	for name, fill := range map[string]func(string) error{
		"an error":         func(path string) error { return errors.Join(writing(fakeSchema(5), new(0))(path), os.ErrClosed) },
		"no schema":        func(path string) error { return os.WriteFile(path, []byte("hello"), 0o600) },
		"another protocol": writing(Schema{Protocol: 7}, new(0)),
	} {
		_, err := Cached(dir, "h1:a", fill)
		if kept, _ := os.ReadDir(dir); err == nil || len(kept) > 0 {
			t.Errorf("%s: got %v, and left %v", name, err, kept)
		}
	}
}

func TestDamagedCacheIsReportedAndFilledAgain(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":        func([]byte) []byte { return nil },
		"cut short":    func(b []byte) []byte { return b[:len(b)-1] },
		"one letter":   func(b []byte) []byte { return bytes.Replace(b, []byte("fake_used"), []byte("fake_usee"), 1) },
		"added to":     func(b []byte) []byte { return append(b, "more"...) },
		"another file": func([]byte) []byte { return []byte("{}") },
	} {
		dir, fills := t.TempDir(), 0
		fill := writing(fakeSchema(6), &fills)
		_, err := Cached(dir, "h1:a", fill)
		must(t, err)
		paths, err := filepath.Glob(dir + "/*")
		must(t, err)
		content, err := os.ReadFile(paths[0])
		must(t, err)
		must(t, os.WriteFile(paths[0], damage(content), 0o600))

		if _, err := Cached(dir, "h1:a", fill); err == nil {
			t.Errorf("%s: not noticed", name)
		}
		if got, err := Cached(dir, "h1:a", fill); err != nil || fills != 2 || !bytes.Equal(got.Provider, fakeSchema(6).Provider) {
			t.Errorf("%s: after %d fills, got %v, %v", name, fills, got, err)
		}
	}
}
