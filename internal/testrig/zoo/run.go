package zoo

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
)

// linger is how long the story goes on after -until is met, so that a verdict or
// a suspect that does not hold is seen to change.
const linger = 10 * time.Minute

// A taskError is the failure of a case's work.
type taskError struct{ error }

// run plays a case as a controller's main would.
func run(c Case, s settings) error {
	scratch, err := os.MkdirTemp("", "zoo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	peer, stopPeer, err := startPeer(c)
	if err != nil {
		return err
	}
	defer stopPeer()

	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	e := &Env{
		Peer: peer, Scratch: scratch, Size: s.size, speedup: s.speedup,
		out: &printer{out: json.NewEncoder(os.Stdout)}, finish: func() { stop(nil) },
	}
	e.out.print(Line{Started: time.Now()})
	if peer != "" {
		e.out.print(Line{Peer: peer})
	}
	if err := c.Setup(e); err != nil {
		return err
	}
	for range s.spin {
		go func() {
			for { //nolint:revive,staticcheck // It stands for work that goes on until the process ends.
			}
		}()
	}
	if !s.guarded {
		return e.play(ctx, s)
	}

	options := leakguard.Options{
		Speedup:      s.speedup,
		Dir:          s.dir,
		Limits:       c.Limits,
		Gauges:       e.gauges,
		Censuses:     e.censuses,
		OwnPackages:  []string{reflect.TypeFor[Env]().PkgPath()},
		DisableTrace: !s.trace,
		Logger:       slog.New(slog.NewTextHandler(os.Stderr, nil)),
		OnEvent:      func(_ context.Context, event leakguard.Event) { e.out.print(Line{Event: &event}) },
	}
	if s.holders {
		options.Holders = heapguard.New()
	}
	if s.restart {
		options.Restart.Shutdown = stop
	}
	if e.guard, err = leakguard.Start(ctx, options); err != nil {
		return err
	}
	err = e.play(ctx, s)
	e.guard.Stop()
	e.out.print(Line{Status: new(e.guard.Status())})
	if err != nil {
		return err
	}
	return e.guard.Err()
}

// play runs the tasks until the story or ctx ends, and waits for them. It
// returns the first failure.
func (e *Env) play(ctx context.Context, s settings) error {
	var (
		running sync.WaitGroup
		first   sync.Once
		failure error
	)
	e.started = time.Now()
	for _, task := range e.tasks {
		running.Go(func() {
			if err := task(ctx); err != nil && ctx.Err() == nil {
				first.Do(func() { failure = taskError{err} })
				e.finish()
			}
		})
	}
	for minute, end := 1, s.length; e.Age() < end; minute++ {
		if e.Sleep(ctx, min(end, time.Duration(minute)*time.Minute)-e.Age()) != nil {
			break
		}
		e.printProgress()
		switch {
		case !e.leaking(s.until, s.named):
		case s.named:
			end = e.Age()
		default:
			end = min(end, e.Age()+linger)
		}
	}
	e.finish()
	running.Wait()
	e.printProgress()
	return failure
}

func (e *Env) printProgress() {
	e.out.print(Line{Progress: &Progress{Minute: int(e.Age() / time.Minute), Work: e.work.Load()}})
}

// leaking reports whether there are resources to wait for, and all are called leaks, with a firm line if named is set.
func (e *Env) leaking(resources []leakguard.Resource, named bool) bool {
	if e.guard == nil || len(resources) == 0 {
		return false
	}
	status := e.guard.Status()
	return !slices.ContainsFunc(resources, func(r leakguard.Resource) bool {
		f, _ := status.Finding(r)
		return f.Verdict != leakguard.Leak || (named && (len(f.Suspects) == 0 || f.Suspects[0].Weak || f.Suspects[0].Function == ""))
	})
}
