package sample

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

func TestOtherProcessesCountOnlyIfThereAreAny(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there are no cgroups")
	}
	// The cgroup has 100 MiB, and the process's own count has stayed at 4.
	for name, c := range map[string]struct {
		tasks                     int
		runtime, mappings, others float64
	}{
		"a leak of heap":            {8, 100, 0, 0},
		"that, beside a shell":      {9, 100, 0, 0},
		"a leak in C":               {8, 20, 80, 0},
		"a leak in another process": {9, 20, 0, 80},
	} {
		root := t.TempDir()
		for path, text := range map[string]string{
			"proc/self/cgroup":    "0::/\n",
			"proc/self/mountinfo": "39 36 0:23 / /cg ro - cgroup2 cgroup rw\n",
			"proc/self/statm":     fmt.Sprintf("9000 %d 0 0 0 0 0\n", 4*mib/os.Getpagesize()),
			"proc/self/status":    "RssAnon:\t4096 kB\nRssShmem:\t0 kB\nVmSwap:\t0 kB\nThreads:\t8\n",
			"cg/memory.current":   fmt.Sprintln(100 * mib),
			"cg/memory.max":       fmt.Sprintln(128 * mib),
			"cg/memory.stat":      fmt.Sprintf("anon %d\ninactive_file 0\nactive_file 0\n", 100*mib),
			"cg/pids.current":     fmt.Sprintln(c.tasks),
			"cg/pids.max":         "max\n",
		} {
			path = filepath.Join(root, path)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		for _, file := range []string{"stat", "limits", "fd", "task"} {
			if err := os.Symlink(filepath.Join("/proc/self", file), filepath.Join(root, "proc/self", file)); err != nil {
				t.Fatal(err)
			}
		}
		s := New(Config{Speedup: 1, Target: under(t, root)})
		s.figures.Mapped = uint64(c.runtime * mib)
		if got, err := s.usage(0); err != nil || got.Offheap.Mappings != c.mappings*mib || got.Offheap.OtherProcesses != c.others*mib {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestAKillLevelHoldsUntilItIsDisproved(t *testing.T) {
	for name, disproof := range map[string]Usage{
		"memory passes it":   {Used: 102 * mib, Limit: 128 * mib},
		"the pod is resized": {Used: 90 * mib, Limit: 256 * mib},
	} {
		s := New(Config{Speedup: 1, Target: under(t, t.TempDir())})
		limitAt := func(u Usage) (float64, model.Bound) {
			var got model.Sample
			s.Replay(0, procstat.Runtime{}, u, &got)
			return got.Readings[model.MemoryIndex].Limit, got.Readings[model.MemoryIndex].Bound
		}
		usual := Usage{Used: 90 * mib, Limit: 128 * mib}
		s.SetKillLevel(model.KillLevel{Bytes: 96 * mib, VisibleLimit: 128 * mib})
		if limit, bound := limitAt(usual); limit != 96*mib || bound != model.BoundKillLevel {
			t.Errorf("%s: at first the limit is %v", name, limit)
		}
		limitAt(disproof)
		if limit, bound := limitAt(usual); limit != 128*mib || bound != model.BoundUsual {
			t.Errorf("%s: afterwards the limit is %v", name, limit)
		}
	}
}
