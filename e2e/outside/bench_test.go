//go:build e2e && linux

package outside

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/kernfile"
)

// BenchmarkInspect reports the command's processor time for one walk, over that of one of the process's own collections,
// and its peak of memory. The time includes the command's start and its censuses.
func BenchmarkInspect(b *testing.B) {
	for _, mib := range []int{100, 1024, 4096} {
		for _, shape := range []string{"pods", "strings", "tree"} {
			b.Run(fmt.Sprintf("%s/%dMiB", shape, mib), func(b *testing.B) {
				if mib > 100 && (!full() || (mib > 1024 && shape != "pods")) {
					b.Skip("a large heap; LEAKGUARD_E2E_FULL=1 runs some")
				}
				app := startApp(b, build{}.app(b, shape, strconv.Itoa(mib)))
				command := leakguardCommand(b, "inspect", "--for", "0", app.pid())
				var walking, collecting time.Duration
				var peak int64
				for b.Loop() {
					took, err := strconv.ParseInt(app.ask("collect"), 10, 64)
					check(b, err)
					look := start(b, command)
					if out, status := look.finish(); status != 0 || strings.Contains(out, "note:") {
						b.Fatal(out, &look.log)
					}
					state := look.ProcessState
					walking, collecting = walking+state.UserTime()+state.SystemTime(), collecting+time.Duration(took)
					peak = max(peak, state.SysUsage().(*syscall.Rusage).Maxrss)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(walking.Milliseconds())/float64(b.N), "walk-ms")
				b.ReportMetric(float64(walking)/float64(collecting), "walk/GC")
				b.ReportMetric(float64(peak)/1024, "MiB")
			})
		}
	}
}

// BenchmarkIdleWatch reports what watch takes in a minute of a healthy program, after its start.
func BenchmarkIdleWatch(b *testing.B) {
	w := start(b, leakguardCommand(b, "watch", "--dir", b.TempDir(), "--listen", "127.0.0.1:0", startApp(b, build{}.app(b, "pods", "16")).pid()))
	w.awaitLog("msg=watching", 1)
	used := func() (total time.Duration) {
		threads, err := os.ReadDir("/proc/" + w.pid() + "/task")
		check(b, err)
		for _, thread := range threads {
			text, err := os.ReadFile("/proc/" + w.pid() + "/task/" + thread.Name() + "/schedstat")
			check(b, err)
			n, _, _ := kernfile.CutNumber(text)
			total += time.Duration(n)
		}
		return total
	}
	time.Sleep(5 * time.Second)
	before := used()
	for b.Loop() {
		time.Sleep(time.Minute)
	}
	status, err := os.ReadFile("/proc/" + w.pid() + "/status")
	check(b, err)
	anonymous, _ := kernfile.Field(status, "RssAnon:")
	resident, _ := kernfile.Field(status, "VmRSS:")
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%core")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(anonymous)/1024, "anonymous-MiB")
	b.ReportMetric(float64(resident)/1024, "resident-MiB")
}
