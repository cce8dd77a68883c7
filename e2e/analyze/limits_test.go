//go:build e2e && linux

package analyze

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// TestEndlessInputIsRefused feeds the command for ever, and reads its peak memory from the kernel.
func TestEndlessInputIsRefused(t *testing.T) {
	bin := build(t)
	type feed struct {
		header  string
		line    func(i int) string
		says    string
		mostMiB int64
	}
	at := func(i int) string { return strconv.Itoa(start + i) }
	values := strings.Repeat(",300", 100) + "\n"
	feeds := []feed{
		{"", func(int) string { return "no end of line " }, "MiB long", 256},
		{"time,pod,fds\n", func(i int) string { return at(0) + ",pod-" + at(i) + ",1\n" }, "10000 series", 256},
		{"time,fds\n" + at(0) + ",1\n", func(int) string { return "\n" }, "without a sample", 256},
		{"time" + strings.Repeat(",fds", 100) + "\n", func(i int) string { return at(i) + values }, "25000000 points", 1024},
	}
	if os.Getenv("LEAKGUARD_E2E_FULL") != "" {
		feeds = append(feeds,
			feed{"time,fds\n", func(i int) string { return at(i) + ",1\n" }, "25000000 points", 1024},
			feed{`[{"metric":{},"values":[`, func(int) string { return `[1,"1"],` }, "MiB long", 1024})
	}
	for _, f := range feeds {
		var errs strings.Builder
		cmd := exec.CommandContext(t.Context(), bin, "analyze", "-")
		cmd.Stderr = &errs
		stdin, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		// The write fails once the command has gone.
		for i, buf := 0, []byte(f.header); err == nil; i++ {
			if buf = append(buf, f.line(i)...); len(buf) > 1<<16 {
				_, err = stdin.Write(buf)
				buf = buf[:0]
			}
		}
		_ = cmd.Wait() // the exit code is checked below
		state := cmd.ProcessState
		peak := int64(state.SysUsage().(*syscall.Rusage).Maxrss) >> 10 //nolint:unconvert // int32 on 386
		t.Logf("%v of CPU, %d MiB: %s", state.UserTime()+state.SystemTime(), peak, &errs)
		if state.ExitCode() != 2 || !strings.Contains(errs.String(), f.says) || peak > f.mostMiB {
			t.Errorf("exit %d at %d MiB; want 2, under %d MiB, and %q", state.ExitCode(), peak, f.mostMiB, f.says)
		}
	}
}
