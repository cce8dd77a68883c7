package watch

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"syscall"
)

// The end of PID 1 ends its whole container, and a Go program cannot survive every fault of its own. So as PID 1 the
// command only passes on signals and reaps. The guard is a second copy of it, and the program is that one's child, as Yama asks.

// guardName is the first argument of the second copy. It has the descriptor on which to write the program's PID.
const guardName = "leakguard-guard-%d"

// RunAsInit runs the command again, with the same arguments, and returns the status to exit with.
// After an error nothing has been started. ctx stops only a program that has lost its guard.
func (w *Watcher) RunAsInit(ctx context.Context) (status int, err error) {
	var pipe [2]int
	if err := syscall.Pipe(pipe[:]); err != nil {
		return 0, err
	}
	syscall.CloseOnExec(pipe[0])
	in := os.NewFile(uintptr(pipe[0]), "guard")
	defer in.Close()
	c, err := startChild("/proc/self/exe", append([]string{fmt.Sprintf(guardName, pipe[1])}, os.Args[1:]...))
	if _ = syscall.Close(pipe[1]); err != nil {
		return 0, err
	}
	_, _ = fmt.Fscan(in, &c.heir) // there is none if the program did not start
	c.inherited = func(guard syscall.WaitStatus) {
		w.log(slog.LevelError, "the program goes on without a guard", "guard_status", shellStatus(guard))
		context.AfterFunc(ctx, c.stop)
	}
	releaseCode()
	c.serve()
	return shellStatus(c.status), nil
}

// initPipe returns a function that gives PID 1 the program's PID, if this is the second copy.
func initPipe() func(pid int) {
	var fd int
	if _, err := fmt.Sscanf(os.Args[0], guardName, &fd); err != nil {
		return func(int) {}
	}
	syscall.CloseOnExec(fd)
	pipe := os.NewFile(uintptr(fd), "init")
	return func(pid int) {
		_, _ = fmt.Fprintln(pipe, pid) // PID 1 is there for as long as this process is
		_ = pipe.Close()
	}
}
