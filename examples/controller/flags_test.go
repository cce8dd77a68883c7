package main

import (
	"io"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/leakguard"
)

func TestParseFlags(t *testing.T) {
	t.Setenv("POD_NAMESPACE", "widgets")
	f, err := parseFlags(strings.Fields("-leak cache -budget heap=64Mi -budget fds=400 -health-address :9000"), io.Discard)
	if err != nil || f.leak != cacheLeak || f.budgets[leakguard.Heap] != 64<<20 || f.budgets[leakguard.FDs] != 400 ||
		f.backend != "http://127.0.0.1:9000/healthz" || f.namespace != "widgets" {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-leak heap":          "want none, probe",
		"-budget fds":         "want resource=amount",
		"-speedup 0":          "-speedup is 0",
		"-health-address 808": "-health-address",
		"probe":               `unexpected argument "probe"`,
	} {
		var out strings.Builder
		if _, err := parseFlags(strings.Fields(args), &out); err == nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s: got %v and the output %q, want %q", args, err, &out, want)
		}
	}
}
