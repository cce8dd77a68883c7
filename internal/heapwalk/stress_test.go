package heapwalk

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestStress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name        string
		short, full int // walks
		corrupt     bool
		needsC      bool
		flags       []string
	}{
		{name: "mutation", short: 500, full: 100_000},
		{name: "corruption", short: 500, full: 100_000, corrupt: true},
		{name: "race", full: 500, needsC: true, flags: []string{"-race"}},
		{name: "checkptr", full: 1000, flags: []string{"-gcflags=all=-d=checkptr"}},
		{name: "unoptimized", full: 1000, flags: []string{"-gcflags=all=-N -l"}},
		{name: "PIE", full: 2000, flags: []string{"-buildmode=pie"}},
		{name: "cgo", full: 2000, needsC: true, flags: []string{"-tags=with_cgo"}},
		{name: "corruption with PIE and cgo", full: 2000, corrupt: true, needsC: true, flags: []string{"-buildmode=pie", "-tags=with_cgo"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			walks := c.short
			if full() {
				walks = c.full
			}
			if len(emulator()) > 0 { // a walk takes about ten times as long
				walks /= 10
			}
			if walks == 0 {
				t.Skip("set LEAKGUARD_E2E_FULL=1")
			}
			if _, err := exec.LookPath("gcc"); c.needsC && err != nil {
				t.Skip(err)
			}
			if c.needsC && len(emulator()) > 0 {
				t.Skip("gcc builds only for this machine")
			}
			out := run(t, build(t, "stress", c.flags...), fmt.Sprint("-walks=", walks), fmt.Sprint("-corrupt=", c.corrupt))
			var got struct {
				Walks, Holders, Mutations, Corruptions int
				Errors                                 map[string]int
				Longest                                time.Duration
			}
			if err := json.Unmarshal(out, &got); err != nil {
				t.Fatal(err)
			}
			t.Logf("%+v", got)
			if got.Walks != walks || got.Mutations == 0 || got.Holders == 0 {
				t.Errorf("want %d walks, with mutations and holders", walks)
			}
			if c.corrupt && got.Corruptions < walks {
				t.Error("want a corrupt load in the average walk")
			}
			for text, count := range got.Errors {
				// A corrupt load may make a walk give up, but must not make it panic.
				if !c.corrupt || strings.Contains(text, "runtime error") {
					t.Errorf("%d walks failed: %s", count, text)
				}
			}
		})
	}
}
