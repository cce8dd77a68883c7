package watch

import (
	"fmt"
	"log/slog"
	"os"
	"syscall"
)

// The end of PID 1 ends its whole container, and a Go program cannot survive every fault of its own. So as PID 1 the
// command only passes on signals and reaps. The guard is a second copy of it, and the program is that one's child, as Yama asks.
const (
	// guardName is the first argument of the second copy.
	guardName = "leakguard-guard"
	// pipeToInit is its descriptor on which to write the program's PID.
	pipeToInit = 3
)

// RunAsInit runs the command again, with the same arguments, and returns the status to exit with.
func (w *Watcher) RunAsInit() (status int, err error) {
	in, out, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer in.Close()
	c, err := startChild("/proc/self/exe", append([]string{guardName}, os.Args[1:]...), out.Fd())
	if _ = out.Close(); err != nil {
		return 0, err
	}
	_, _ = fmt.Fscan(in, &c.heir) // there is none if the program did not start
	c.inherited = func(guard syscall.WaitStatus) {
		w.log(slog.LevelError, "the program goes on without a guard", "guard_status", shellStatus(guard))
	}
	c.serve()
	return c.exitStatus(), nil
}

// initPipe returns a function that gives PID 1 the program's PID, if this is the second copy.
func initPipe() func(pid int) {
	if os.Args[0] != guardName {
		return func(int) {}
	}
	syscall.CloseOnExec(pipeToInit)
	pipe := os.NewFile(pipeToInit, "init")
	return func(pid int) {
		_, _ = fmt.Fprintln(pipe, pid) // PID 1 is there for as long as this process is
		_ = pipe.Close()
	}
}
