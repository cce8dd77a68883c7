//go:build unix

package cgroup_test

import (
	"fmt"
	"testing"
)

func TestMemoryHighIsALimit(t *testing.T) {
	for name, tt := range map[string]struct {
		hard, high, podHigh string
		limit               uint64
		throttles           bool
		path                string
	}{
		"not set":         {inMiB(128), "max", "max", 128, false, "/pod/c"},
		"below the limit": {inMiB(128), inMiB(96), "max", 96, true, "/pod/c"},
		"above the limit": {inMiB(128), inMiB(200), "max", 128, false, "/pod/c"},
		"alone":           {"max", inMiB(96), "max", 96, true, "/pod/c"},
		"on an ancestor":  {inMiB(128), "max", inMiB(100), 100, true, "/pod"},
	} {
		g, _ := join(proc("0::/pod/c\n", v2Mount), v2("cg/pod/c", 20, tt.hard), v2("cg/pod", 30, "max"), tree{
			"cg/pod/c/memory.high": tt.high + "\n", "cg/pod/memory.high": tt.podHigh + "\n",
		}).open(t)
		if m := memory(t, g, 0); !m.Limited || m.Limit != tt.limit*mib || m.Throttles != tt.throttles || m.Path != tt.path {
			t.Errorf("%s: %+v", name, m)
		}
	}
}

func TestSwapIsUsedAndAddsNoRoom(t *testing.T) {
	inV1 := v1("cg/memory", 20, 64*mib, 64*mib)
	inV1["cg/memory/memory.stat"] += fmt.Sprintf("swap 1\ntotal_swap %d\nhierarchical_memsw_limit %d\n", 50*mib, 256*mib)
	inV2 := v2("cg", 20, inMiB(64))
	inV2["cg/memory.stat"] += fmt.Sprintf("swapcached %d\n", 5*mib) // both resident and in swap
	for name, files := range map[string]tree{
		"v1": join(proc("1:memory:/\n", v1Mount), inV1),
		"v2": join(proc("0::/\n", v2Mount), inV2, tree{"cg/memory.swap.current": inMiB(55), "cg/memory.swap.max": inMiB(256)}),
	} {
		g, _ := files.open(t)
		if m := memory(t, g, 0); m.Used != 70*mib || m.Swap != 50*mib || m.Limit != 64*mib {
			t.Errorf("%s: %+v", name, m)
		}
	}
}

func TestUsageAndLimitAreEnough(t *testing.T) {
	for name, files := range map[string]tree{
		"v1": join(proc("1:memory:/\n", v1Mount), tree{"cg/memory/memory.usage_in_bytes": inMiB(30), "cg/memory/memory.limit_in_bytes": inMiB(64)}),
		"v2": join(proc("0::/\n", v2Mount), tree{"cg/memory.current": inMiB(30), "cg/memory.max": inMiB(64)}),
	} {
		g, _ := files.open(t)
		if m := memory(t, g, 0); m.Used != 30*mib || !m.CacheIncluded || !m.Limited || m.Limit != 64*mib {
			t.Errorf("%s: %+v", name, m)
		}
	}
}
