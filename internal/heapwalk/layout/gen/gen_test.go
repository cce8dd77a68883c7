package main

import (
	"bytes"
	"go/format"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
	"github.com/leakguard/go-leakguard/internal/heapwalk/layout/outside"
)

// mustBuildProbe uses the toolchain that runs the test, which go test puts first on PATH.
func mustBuildProbe(t *testing.T, arch string) *probe {
	t.Helper()
	p, err := buildProbe(probeSource, "local", arch)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTheLayoutsAreThoseOfThisToolchain(t *testing.T) {
	for _, arch := range architectures {
		t.Run(arch, func(t *testing.T) {
			want, err := mustBuildProbe(t, arch).layout()
			if err != nil {
				t.Fatal(err)
			}
			if got, err := layout.For(runtime.Version(), "linux/"+arch); err != nil || *got != want {
				t.Errorf("got %+v, %v\nwant %+v\nrun: go run ./%s/gen %s", got, err, want, layoutDir, runtime.Version())
			}
		})
	}
}

func TestTheGeneratedFilesAreAsTheyWereWritten(t *testing.T) {
	for name, text := range sources(append(outside.Earlier(), layout.All()...), outside.All()) {
		want, err := format.Source(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile("../" + name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%v; %s is not what the generator writes:\n%s", err, name, want)
		}
	}
}

func TestARuntimeThatTheWalkerWouldMisreadIsRefused(t *testing.T) {
	p := mustBuildProbe(t, "amd64")
	p.constants["internal/runtime/gc.PageShift"] = 14
	delete(p.constants, "runtime._Gleaked")
	delete(p.structs, "runtime.sudog")
	p.structs["runtime.hchan"] = p.structs["runtime.bucket"]
	_, err := p.layout()
	for _, want := range []string{
		"PageShift is 14, and the walker assumes 13", "no constant runtime._Gleaked", "no struct runtime.sudog", "Chan.Len: runtime.hchan has no field qcount",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := p.offset("runtime.mspan", "nelems", 8); err == nil || !strings.Contains(err.Error(), "has 2 bytes") {
		t.Errorf("a field of another width gave %v", err)
	}
}
