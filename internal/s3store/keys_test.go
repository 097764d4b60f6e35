package s3store

import (
	"reflect"
	"strings"
	"testing"
)

// A field without a key of its own would be stored under its Go name, and lost when that changes.
func TestEveryStoredFieldNamesItsKey(t *testing.T) {
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(typ.Elem())
		case reflect.Struct:
			if _, asText := typ.MethodByName("MarshalText"); asText {
				return
			}
			for field := range typ.Fields() {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if key == "" && !field.Anonymous {
					t.Errorf("%s.%s has no JSON key", typ, field.Name)
				}
				if key != "-" {
					check(field.Type)
				}
			}
		}
	}
	for _, record := range []any{storedRun{}, storedResource{}, storedRevision{}, Audit{}, Drop{}, Reservation{}, Departure{}} {
		check(reflect.TypeOf(record))
	}
}
