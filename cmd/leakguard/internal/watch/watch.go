// Package watch runs a guard on another process, from one of its lives to the next.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/remote"
	"github.com/leakguard/go-leakguard/internal/wake"
	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	// grace is how long a program has between SIGTERM and SIGKILL, as the kubelet gives it by default.
	grace = 30 * time.Second
	// The search for a process begins often, and slows down while there is none.
	firstSearch, longestSearch = 50 * time.Millisecond, 2 * time.Second
)

// A Watcher guards one life at a time.
type Watcher struct {
	// Options are those of each life's guard, but for what concerns its process.
	Options leakguard.Options
	Restart bool
	// Log receives the lines.
	Log io.Writer

	current atomic.Pointer[Life]
}

// A Life is one guard, and the process that it is for.
type Life struct {
	*leakguard.Guard
	Name string
	// End says how the process ended. It is nil until then.
	End atomic.Pointer[remote.Exit]
}

// Latest returns the present life, or else the last one. It is nil before the first.
func (w *Watcher) Latest() *Life { return w.current.Load() }

func (w *Watcher) logger(level slog.Leveler) *slog.Logger {
	return slog.New(slog.NewTextHandler(w.Log, &slog.HandlerOptions{Level: level}))
}

func (w *Watcher) log(level slog.Level, message string, attrs ...any) {
	w.logger(nil).Log(context.Background(), level, message, append(attrs, "component", "leakguard")...)
}

// Follow guards a process and its later lives, until ctx ends. With a PID of 0 it waits for the one other Go process.
func (w *Watcher) Follow(ctx context.Context, pid int) (err error) {
	if pid == 0 {
		if pid, err = w.awaitOnly(ctx); err != nil {
			return err
		}
	}
	p, err := remote.Open(pid)
	if err != nil {
		return err
	}
	for p != nil {
		exit, ended, err := w.guard(ctx, p, nil)
		if err != nil || !ended {
			return err
		}
		next := p.Successors()
		if exit.Exec {
			if p, err = remote.Open(p.PID); err == nil {
				continue
			}
		}
		p = awaitProcess(ctx, next)
	}
	return nil
}

func (w *Watcher) awaitOnly(ctx context.Context) (int, error) {
	for wait := firstSearch; ; wait = min(2*wait, longestSearch) {
		pid, err := remote.Find()
		if !errors.Is(err, remote.ErrNotFound) {
			return pid, err
		}
		if wait == firstSearch {
			w.log(slog.LevelInfo, "waiting for a process", "reason", err)
		}
		if !wake.Wait(ctx, nil, wait) {
			return 0, err
		}
	}
}

// awaitProcess returns the first that is found and lasts until it is open, or nil if ctx ends.
func awaitProcess(ctx context.Context, find func() (pid int)) *remote.Process {
	for wait := firstSearch; wake.Wait(ctx, nil, wait); wait = min(2*wait, longestSearch) {
		if pid := find(); pid != 0 {
			if p, err := remote.Open(pid); err == nil {
				return p
			}
		}
	}
	return nil
}

// guard runs a guard until the life or ctx ends, and closes the process. reaped is nil unless that is the command's child.
func (w *Watcher) guard(ctx context.Context, p *remote.Process, reaped func() syscall.WaitStatus) (exit remote.Exit, ended bool, err error) {
	defer p.Close()
	// A restart's timers outlast its guard, and must not speak of a process that has left.
	var level slog.LevelVar
	defer level.Set(math.MaxInt)
	options := w.Options
	options.Logger, options.OwnPackages = w.logger(&level).With("pid", p.PID), p.OwnPackages()
	if w.Restart {
		if err := p.MaySignal(); err != nil {
			return exit, false, fmt.Errorf("--restart: process %d may not be signalled; run this as its user: %w", p.PID, err)
		}
		// The process's readiness is its own, so there is nothing to drain.
		options.Restart = leakguard.RestartOptions{Drain: -1, ExitAfter: grace, Shutdown: func(error) {
			if err := p.Terminate(); err != nil {
				w.log(slog.LevelError, "cannot send SIGTERM", "pid", p.PID, "error", err)
			}
		}}
	}
	if reaped == nil {
		options.Restart.TerminationLog = os.DevNull // the one here is another container's
	}
	t := p.Target()
	options.Holders = t.Holders
	for _, note := range t.Notes {
		w.log(slog.LevelWarn, "limited view", "pid", p.PID, "reason", note)
	}
	life := &Life{Name: p.Name}
	if life.Guard, err = leakguard.Start(target.NewContext(context.Background(), t), options); err != nil {
		return exit, false, errors.Join(err, t.Close())
	}
	defer t.Close() // a guard that is switched off does not
	w.current.Store(life)
	exit, ended = p.Await(ctx, reaped)
	life.Stop()
	if ended {
		life.End.Store(&exit)
		w.logEnd(p, exit, life.Err())
	}
	return exit, ended, nil
}

func (w *Watcher) logEnd(p *remote.Process, exit remote.Exit, restart error) {
	level, attrs := slog.LevelWarn, []any{"pid", p.PID, "program", p.Name, "how", exit.String()}
	if restart != nil {
		attrs = append(attrs, "after", "a restart by the guard")
	}
	if exit.Clean() {
		level = slog.LevelInfo
	}
	w.log(level, "process ended", attrs...)
}
