package zoo

import (
	"context"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

// A Case is one program of the zoo.
type Case struct {
	Name string
	// About says in a line what it does.
	About string
	// Guest is set if it uses up something that the machine shares, and so runs only in the guest.
	Guest bool
	// Limits are the budgets that its operator would set.
	Limits map[leakguard.Resource]float64
	// Serve, if set, is the server that it talks to, which runs in another process.
	Serve func(net.Listener) error
	// Setup declares its work. The guard starts next, and then the work.
	Setup func(*Env) error
}

// A Task is some of a case's work. An error ends the program, as a failure.
type Task func(context.Context) error

// An Env is what a case has to work with.
type Env struct {
	// Peer is the loopback address of [Case.Serve].
	Peer string
	// Scratch is an empty directory, removed at the end.
	Scratch string
	// Size multiplies the memory of the cases that come in several sizes.
	Size float64

	speedup  float64
	started  time.Time
	tasks    []Task
	censuses []leakguard.Census
	gauges   []leakguard.Gauge
	guard    *leakguard.Guard // nil in an unguarded run
	out      *printer
	work     atomic.Int64
	finish   func()
}

// Go adds a task that runs once, on a goroutine of its own.
func (e *Env) Go(task Task) { e.tasks = append(e.tasks, task) }

// Every adds a task that runs once in each period of story time.
func (e *Env) Every(period time.Duration, task Task) {
	e.Go(func(ctx context.Context) error { return e.Repeat(ctx, period, task) })
}

// Repeat runs a task at a random moment in each period, until ctx ends. It
// makes up for lost time, so that a busy machine does not bend the story's slope.
func (e *Env) Repeat(ctx context.Context, period time.Duration, task Task) error {
	for due := e.Age(); ; due += period {
		if err := e.Sleep(ctx, due+rand.N(period)-e.Age()); err != nil {
			return err
		}
		if err := task(ctx); err != nil {
			return err
		}
		e.work.Add(1)
	}
}

// Sleep waits for a span of story time, or returns ctx's error.
func (e *Env) Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(e.Real(d)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Age is the story time since the work began.
func (e *Env) Age() time.Duration {
	return time.Duration(float64(time.Since(e.started)) * e.speedup)
}

// Real converts story time to the clock's.
func (e *Env) Real(d time.Duration) time.Duration { return time.Duration(float64(d) / e.speedup) }

// Garbage adds the short-lived allocations of ordinary work, in bytes a second.
// They keep the collector running, whose own two-minute timer is not sped up.
func (e *Env) Garbage(perSecond int) {
	const chunk = 16 << 10
	var last atomic.Pointer[[chunk]byte]
	e.Every(time.Second, func(context.Context) error {
		for range perSecond / chunk {
			buffer := new([chunk]byte)
			Touch(buffer[:])
			last.Store(buffer)
		}
		return nil
	})
}

// Touch writes to each page of b, so that the kernel has to provide it, and returns b.
func Touch(b []byte) []byte {
	for i := 0; i < len(b); i += 4096 {
		b[i] = 1
	}
	return b
}

// Census gives the guard one of the application's censuses.
func (e *Env) Census(c leakguard.Census) { e.censuses = append(e.censuses, c) }

// Gauge gives the guard one of the application's gauges.
func (e *Env) Gauge(g leakguard.Gauge) { e.gauges = append(e.gauges, g) }

// Dump asks the guard, if there is one, for evidence, and prints where it is.
func (e *Env) Dump(ctx context.Context) error {
	if e.guard == nil {
		return nil
	}
	dir, err := e.guard.Dump(ctx)
	if err == nil {
		e.out.print(Line{Dump: dir})
	}
	return err
}

// Finish ends the story early and well.
func (e *Env) Finish() { e.finish() }
