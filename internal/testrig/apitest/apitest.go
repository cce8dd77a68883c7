// Package apitest holds names that users' programs depend on against their record in api/.
package apitest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// Check fails if a line of the record is gone, or if lines has one that is not
// recorded. With LEAKGUARD_RECORD_API=1 it records the additions instead.
func Check(t *testing.T, record string, lines []string) {
	t.Helper()
	text, err := os.ReadFile(record)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range recorded {
		if !slices.Contains(lines, line) {
			t.Errorf("%q is gone or changed, which breaks users", line)
		}
	}
	switch {
	case t.Failed() || slices.Equal(lines, recorded):
	case os.Getenv("LEAKGUARD_RECORD_API") != "1":
		t.Errorf("%s lacks additions; run make api", record)
	default:
		if err := os.WriteFile(record, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// unqualified gives a public type and its mirror in package model one name.
var unqualified = strings.NewReplacer("leakguard.", "", "model.", "")

// JSONKeys returns a line for each key of the types, and of the types within them.
func JSONKeys(types ...reflect.Type) (lines []string) {
	for _, typ := range types {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || typ == reflect.TypeFor[time.Time]() {
			continue
		}
		for field := range typ.Fields() {
			if tag := field.Tag.Get("json"); tag != "-" && field.IsExported() {
				lines = append(lines, fmt.Sprintf("%s %s %s", typ.Name(), tag, unqualified.Replace(field.Type.String())))
				lines = append(lines, JSONKeys(field.Type)...)
			}
		}
	}
	return lines
}
