package watch

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/wake"
)

// A child is a process that the command has started.
type child struct {
	pid int
	// heir, if set, is the child's own child, which takes its place if it outlives it. inherited is then called.
	heir      int
	inherited func(syscall.WaitStatus)
	// onTerminal says that it shares the command's place in a terminal's foreground, and so gets its keys' signals too.
	onTerminal bool
	signals    chan os.Signal
	// status is set once done is closed.
	status syscall.WaitStatus
	done   chan struct{}
}

func startProgram(command []string) (*child, error) {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return nil, err
	}
	return startChild(path, command)
}

func startChild(path string, command []string) (*child, error) {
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
		case pid <= 0:
			return exited
		case exited:
		case pid == c.pid && isChild(c.heir):
			c.pid, c.heir = c.heir, 0
			c.inherited(status)
		case pid == c.pid, pid == c.heir:
			c.status, exited = status, true
		}
	}
}

// isChild reports whether a process is the command's to reap.
func isChild(pid int) bool {
	return pid > 0 && unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

func shellStatus(s syscall.WaitStatus) int {
	if s.Signaled() {
		return 128 + int(s.Signal())
	}
	return s.ExitStatus()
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
