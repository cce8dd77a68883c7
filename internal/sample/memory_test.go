package sample

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

// containerRoot returns a root whose cgroup has 100 of 128 MiB, while the process's own count has stayed at 4.
func containerRoot(t *testing.T) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("there are no cgroups")
	}
	root := t.TempDir()
	writeFiles(t, root, map[string]string{
		"proc/self/cgroup":    "0::/\n",
		"proc/self/mountinfo": "39 36 0:23 / /cg ro - cgroup2 cgroup rw\n",
		"proc/self/statm":     statm(4),
		"proc/self/status":    "RssAnon:\t4096 kB\nRssShmem:\t0 kB\nVmSwap:\t0 kB\nThreads:\t8\n",
		"cg/memory.current":   fmt.Sprintln(100 * mib),
		"cg/memory.max":       fmt.Sprintln(128 * mib),
		"cg/memory.stat":      memoryStat(100, 0),
		"cg/pids.current":     "8\n",
		"cg/pids.max":         "max\n",
	})
	for _, file := range []string{"stat", "limits", "fd", "task"} {
		if err := os.Symlink(filepath.Join("/proc/self", file), filepath.Join(root, "proc/self", file)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// statm has that many MiB resident, and no shared pages.
func statm(resident int) string {
	return fmt.Sprintf("9000 %d 0 0 0 0 0\n", resident*mib/os.Getpagesize())
}

func memoryStat(anon, cache int) string {
	return fmt.Sprintf("anon %d\ninactive_file %d\nactive_file 0\n", anon*mib, cache*mib)
}

func writeFiles(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for path, text := range files {
		path = filepath.Join(root, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhatMemoryStatLacksCountsOnceItHasLasted(t *testing.T) {
	root := containerRoot(t)
	s := New(Config{Speedup: 1, Target: under(t, root)})
	for _, step := range []struct {
		what                              string
		at                                float64
		current, anon, cache, heap, wants int
	}{
		{"at rest", 0, 40, 40, 0, 40, 40},
		{"new page cache", 10, 120, 40, 0, 40, 40},
		{"two seconds later", 12, 120, 40, 0, 40, 40},
		{"memory.stat has it", 13, 120, 40, 80, 40, 40},
		{"a burst of heap, which the runtime has seen", 20, 90, 40, 0, 90, 90},
		{"memory of an unknown kind", 30, 120, 90, 0, 90, 90},
		{"which stays", 40, 120, 90, 0, 90, 120},
	} {
		writeFiles(t, root, map[string]string{"cg/memory.current": fmt.Sprintln(step.current * mib), "cg/memory.stat": memoryStat(step.anon, step.cache)})
		s.figures.Mapped = uint64(step.heap * mib)
		if got, err := s.usage(step.at, 0); err != nil || got.Used != float64(step.wants*mib) {
			t.Errorf("%s: %.0f MiB, %v; want %d", step.what, got.Used/mib, err, step.wants)
		}
	}
}

func TestCodeIsNotUsedMemoryWhereNoPageIsShownAsShared(t *testing.T) {
	root := containerRoot(t)
	writeFiles(t, root, map[string]string{"proc/self/exe": ""})
	if err := errors.Join(os.Truncate(filepath.Join(root, "proc/self/exe"), 60*mib), os.Remove(filepath.Join(root, "cg/memory.stat"))); err != nil {
		t.Fatal(err)
	}
	s := New(Config{Speedup: 1, Target: under(t, root)})
	for _, step := range []struct {
		what                  string
		resident, heap, wants int
	}{
		{"at the start", 10, 10, 10},
		{"most of the code has been run", 65, 10, 10},
		{"the heap grows", 95, 40, 40},
		{"a leak in C", 120, 40, 60},
	} {
		writeFiles(t, root, map[string]string{"proc/self/statm": statm(step.resident), "cg/memory.current": fmt.Sprintln(step.resident * mib)})
		s.figures.Mapped = uint64(step.heap * mib)
		if got, err := s.usage(0, 0); err != nil || got.Used != float64(step.wants*mib) {
			t.Errorf("%s: %.0f MiB, %v; want %d", step.what, got.Used/mib, err, step.wants)
		}
	}
}

func TestOtherProcessesCountOnlyIfThereAreAny(t *testing.T) {
	for name, c := range map[string]struct {
		tasks                     int
		runtime, mappings, others float64
	}{
		"a leak of heap":            {8, 100, 0, 0},
		"that, beside a shell":      {9, 100, 0, 0},
		"a leak in C":               {8, 20, 80, 0},
		"a leak in another process": {9, 20, 0, 80},
	} {
		root := containerRoot(t)
		writeFiles(t, root, map[string]string{"cg/pids.current": fmt.Sprintln(c.tasks)})
		s := New(Config{Speedup: 1, Target: under(t, root)})
		s.figures.Mapped = uint64(c.runtime * mib)
		if got, err := s.usage(0, 0); err != nil || got.Offheap.Mappings != c.mappings*mib || got.Offheap.OtherProcesses != c.others*mib {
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
