package rt

import (
	"strings"
	"testing"
)

func TestSupported(t *testing.T) {
	for _, c := range []struct{ version, platform, cause string }{
		{goVersion + ".3", "linux/amd64", ""},
		{goVersion + ".0-X:nogreenteagc", "linux/amd64", ""},
		{goVersion + ".3", "linux/arm64", "linux/arm64"},
		{goVersion + ".3", "darwin/amd64", "darwin/amd64"},
		{goVersion + "rc1", "linux/amd64", "rc1"},
		{"go1.28.0", "linux/amd64", "go1.28.0"},
		{"devel go1.28-abcdef", "linux/amd64", "devel"},
	} {
		err := supported(c.version, c.platform)
		if (err == nil) != (c.cause == "") || (err != nil && !strings.Contains(err.Error(), c.cause)) {
			t.Errorf("%s on %s: got %v, want the cause %q", c.version, c.platform, err, c.cause)
		}
	}
}
