package evidence

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// jsonKeys lists the keys of a type's JSON form, at any depth.
func jsonKeys(t reflect.Type) (keys []string) {
	if t.Kind() == reflect.Slice {
		return jsonKeys(t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "-" && key != "" {
			keys = append(keys, key)
		}
		if key != "-" && (key != "" || field.Anonymous) {
			keys = append(keys, jsonKeys(field.Type)...)
		}
	}
	return keys
}

func TestDocsDescribeTheFormats(t *testing.T) {
	docs := contentOf(t, "..", "..", "docs", "evidence.md")
	section := func(title string) string {
		_, text, _ := strings.Cut(docs, "\n## "+title)
		text, _, _ = strings.Cut(text, "\n## ")
		return text
	}
	for title, format := range map[string]struct{ rows, keys []string }{
		"A bundle": {bundleFiles(), slices.Concat(
			jsonKeys(reflect.TypeFor[Manifest]()), jsonKeys(reflect.TypeFor[Series]()),
			jsonKeys(reflect.TypeFor[Build]()), jsonKeys(reflect.TypeFor[Count]()),
		)},
		"The flight record": {jsonKeys(reflect.TypeFor[storedRecord]()), jsonKeys(reflect.TypeFor[header]())},
	} {
		text := section(title)
		for _, name := range slices.Concat(format.rows, format.keys) {
			if !strings.Contains(text, "`"+name+"`") {
				t.Errorf("%q does not mention %s", title, name)
			}
		}
		for _, cell := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(text, -1) {
			for name := range strings.SplitSeq(cell[1], "`, `") {
				if !slices.Contains(format.rows, name) {
					t.Errorf("%q has a row for %s, which is never written", title, name)
				}
			}
		}
	}
	for _, fact := range []string{
		fmt.Sprintf("(`%s`), `version` (%d)", bundleFormat, bundleVersion),
		fmt.Sprintf("(`%s`), a `version` (%d)", recordFormat, recordVersion),
		fmt.Sprintf("last %d lives", maxLives), fmt.Sprintf("over %d MiB", maxRecordBytes>>20), fmt.Sprintf("until %d more", maxUnreadable),
		fmt.Sprintf("more than %d,000 entries", maxEntries/1000),
		fmt.Sprintf("%d MiB of records", maxSweepBytes>>20),
	} {
		if !strings.Contains(docs, fact) {
			t.Errorf("the docs do not say %q", fact)
		}
	}
}
