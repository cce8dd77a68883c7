package watch

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/target/remote"
	"github.com/leakguard/go-leakguard/internal/wake"
)

// settle is the time in which a script that only execs its program has done so.
const settle = 100 * time.Millisecond

// A child is the program that the command has started.
type child struct {
	pid int
	// onTerminal says that it shares the command's place in a terminal's foreground, and so gets its keys' signals too.
	onTerminal bool
	signals    chan os.Signal
	// status is set once done is closed.
	status syscall.WaitStatus
	done   chan struct{}
}

// Run starts a program with the command's streams and environment, guards it, and returns the status to exit with.
// Nothing that goes wrong with the guard ends the program. Once ctx ends, it is asked to leave, and the status is 0.
func (w *Watcher) Run(ctx context.Context, command []string) (status int, err error) {
	c, err := startChild(command)
	if err != nil {
		return 0, err
	}
	go c.serve()
	contain.Run(func() { err = w.guardChild(ctx, c) }, func(crash error) { err = errors.Join(err, crash) })
	if err != nil {
		w.log(slog.LevelError, "the program goes on without a guard", "error", err)
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		c.stop()
		return 0, nil
	}
	// A supervisor that starts a program again only after a failure must see one.
	if life := w.Latest(); life != nil && life.Err() != nil && c.status.ExitStatus() == 0 {
		return 1, nil
	}
	if c.status.Signaled() {
		return 128 + int(c.status.Signal()), nil
	}
	return c.status.ExitStatus(), nil
}

func (w *Watcher) guardChild(ctx context.Context, c *child) error {
	reaped := func() syscall.WaitStatus { <-c.done; return c.status }
	for wake.Wait(ctx, c.done, settle) && !c.hasExited() {
		p, err := remote.Open(c.pid)
		if errors.Is(err, remote.ErrEnded) || (err != nil && c.hasExited()) {
			continue
		} else if err != nil {
			return err
		}
		if exit, _, err := w.guard(ctx, p, reaped); err != nil || !exit.Exec {
			return err
		}
	}
	return nil
}

func startChild(command []string) (*child, error) {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return nil, err
	}
	foreground, err := unix.IoctlGetUint32(syscall.Stdin, unix.TIOCGPGRP)
	c := &child{onTerminal: err == nil && int(foreground) == syscall.Getpgrp(), signals: make(chan os.Signal, 64), done: make(chan struct{})}
	// One that is ignored, as under nohup, stays so for the child. A broken pipe is caught so that it ends nothing.
	for _, s := range []syscall.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGTERM,
		unix.SIGCONT, unix.SIGWINCH, unix.SIGPWR, unix.SIGPIPE, unix.SIGCHLD,
	} {
		if !signal.Ignored(s) {
			signal.Notify(c.signals, s)
		}
	}
	// In a group of its own, it does not get twice what is sent to the command's group. A second SIGTERM ends a controller at once.
	c.pid, err = syscall.ForkExec(path, command, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: !c.onTerminal},
	})
	if err != nil {
		signal.Stop(c.signals)
		return nil, &os.PathError{Op: "start", Path: path, Err: err}
	}
	return c, nil
}

// serve passes signals on and reaps, until the child has exited. One goroutine does both, so no signal goes to a PID that has been reused.
func (c *child) serve() {
	defer close(c.done)
	for !c.reap() {
		switch s := (<-c.signals).(syscall.Signal); {
		case s == unix.SIGCHLD, s == unix.SIGPIPE:
		case c.onTerminal && (s == unix.SIGINT || s == unix.SIGQUIT || s == unix.SIGWINCH):
		default:
			_ = syscall.Kill(c.pid, s) // it fails only for a program that has become another user
		}
	}
}

// reap collects the processes that have ended, and reports whether the child is one. PID 1 inherits every orphan.
func (c *child) reap() (exited bool) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.EINTR):
		case pid == c.pid:
			c.status, exited = status, true
		case pid <= 0:
			return exited
		}
	}
}

func (c *child) hasExited() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// stop ends the child as the kubelet would.
func (c *child) stop() {
	for _, s := range []syscall.Signal{unix.SIGTERM, unix.SIGKILL} {
		select {
		case c.signals <- s:
		case <-c.done:
		}
		wake.Wait(context.Background(), c.done, grace)
	}
}
