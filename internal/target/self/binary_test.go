package self

import (
	"runtime/debug"
	"testing"
)

func TestID(t *testing.T) {
	if id := (Binary{}).ID(); len(id) != 16 || id != (Binary{}).ID() {
		t.Errorf("ID = %q", id)
	}
	for head, want := range map[string]string{
		"...\xff Go build ID: \"abc/def\"\n \xff": "abc/def",
		"\xff Go build ID: \"redacted\"":          "",
		"no ID":                                   "",
	} {
		if got := linkerID([]byte(head)); got != want {
			t.Errorf("linkerID(%q) = %q, want %q", head, got, want)
		}
	}

	tree := func(modified string) string {
		return sourceID(&debug.BuildInfo{Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: modified}}})
	}
	if tree("false") == "" || tree("true") != "" {
		t.Errorf("a clean tree is identified as %q, and a modified one as %q", tree("false"), tree("true"))
	}
}
