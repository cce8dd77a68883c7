package layout

import (
	"strings"
	"testing"
)

func TestFor(t *testing.T) {
	for _, c := range []struct{ version, platform, release, cause string }{
		{"go1.26.3", "linux/amd64", "go1.26", ""},
		{"go1.27.0-X:nogreenteagc", "linux/amd64", "go1.27", ""},
		{"go1.26.3", "linux/arm64", "go1.26", ""},
		{"go1.27.3", "linux/arm64", "go1.27", ""},
		{"go1.26.3", "linux/386", "", "on linux/386, only on linux/amd64"},
		{"go1.26.3", "darwin/amd64", "", "darwin/amd64"},
		{"go1.26rc1", "linux/amd64", "", "on go1.26rc1, only on releases of Go 1.26 and 1.27"},
		{"go1.260.0", "linux/amd64", "", "go1.260.0"},
		{"devel go1.27-abcdef", "linux/amd64", "", "devel"},
	} {
		l, err := For(c.version, c.platform)
		if c.cause != "" {
			if err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("%s on %s: got %v, want the cause %q", c.version, c.platform, err, c.cause)
			}
		} else if err != nil || l.Release != c.release || "linux/"+l.Arch != c.platform {
			t.Errorf("%s on %s: got %+v, %v", c.version, c.platform, l, err)
		}
	}
}
