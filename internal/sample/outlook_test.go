package sample

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
)

func TestTheOutlookGoesByTheTighterOfLimitAndBudget(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there are no cgroups")
	}
	root := t.TempDir()
	for name, text := range map[string]string{
		"proc/self/cgroup":    "0::/\n",
		"proc/self/mountinfo": "39 36 0:23 / /cg ro - cgroup2 cgroup rw\n",
		"cg/memory.current":   fmt.Sprintln(20 * mib),
		"cg/memory.max":       fmt.Sprintln(128 * mib),
		"cg/memory.stat":      fmt.Sprintf("anon %d\ninactive_file 0\nactive_file 0\n", 20*mib),
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"stat", "statm", "status", "limits", "fd", "task"} {
		if err := os.Symlink(filepath.Join("/proc/self", name), filepath.Join(root, "proc/self", name)); err != nil {
			t.Fatal(err)
		}
	}
	for budget, want := range map[float64]float64{0: 128 * mib, 96 * mib: 96 * mib, 256 * mib: 128 * mib} {
		s := New(Config{Speedup: 1, Target: under(t, root), Budgets: [model.BuiltinCount]float64{model.MemoryIndex: budget}})
		var got model.Sample
		s.Take(0, &got)
		if o := s.Outlook(); o.Limit != want || o.KernelLimit != 128*mib {
			t.Errorf("with a budget of %v: %+v; %v", budget, o, got.Readings[model.MemoryIndex].Err)
		}
	}
}
