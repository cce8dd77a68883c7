package watch

import (
	"context"
	"errors"
	"log/slog"
	"syscall"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/target/remote"
	"github.com/leakguard/go-leakguard/internal/wake"
)

// settle is the time in which a script that only execs its program has done so.
const settle = 100 * time.Millisecond

// Run starts a program with the command's streams and environment, guards it, and returns the status to exit with.
// Nothing that goes wrong with the guard ends the program. Once ctx ends, it is asked to leave, and the status is 0.
func (w *Watcher) Run(ctx context.Context, command []string) (status int, err error) {
	tellInit := initPipe()
	c, err := startProgram(command)
	if err != nil {
		return 0, err
	}
	tellInit(c.pid)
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
	return shellStatus(c.status), nil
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
