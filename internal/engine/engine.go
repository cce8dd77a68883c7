// Package engine runs a guard. It makes the parts, starts their goroutines, and
// routes between them in one loop, which is in loop.go. No part holds or calls another.
package engine

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/notify"
	"github.com/leakguard/go-leakguard/internal/restart"
	"github.com/leakguard/go-leakguard/internal/sample"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/wake"
)

// These are real times under any Speedup.
const (
	// openWait is how long Start waits for the earlier lives to be read.
	openWait = time.Second
	// workerWait is how long the last evidence gets at the end. Only a hung disk uses it up.
	workerWait = 3 * time.Second
)

// Config is the guard's options, checked and with their defaults filled in.
type Config struct {
	// Target is closed when the guard ends.
	Target target.Target

	Interval time.Duration
	Speedup  model.Speedup
	Caution  float64
	Limits   map[model.Resource]float64
	Gauges   []sample.Gauge

	Censuses     []model.Census
	OwnPackages  []string
	DisableTrace bool

	Dir      string
	Evidence evidence.Config

	Logger  *slog.Logger
	OnEvent func(context.Context, model.Event)

	Restart restart.Options
	// NewCause returns the error for a restart that a finding calls for.
	NewCause func(model.Finding) error

	// Sampler stands in for the process's own in tests.
	Sampler Sampler
}

// An Engine is a running guard. Its exported methods may be called from any goroutine.
type Engine struct {
	config  Config
	started time.Time
	cancel  context.CancelFunc
	done    chan struct{}

	// The parts. writer is nil without a directory, and restarter without restarts.
	allowance *allowance.Allowance
	sampling  *sampling
	wakeBlame wake.Signal
	lastLook  atomic.Pointer[lastLook]
	lastKills *uint64 // the writer's
	writer    *evidence.Writer
	restarter *restart.Restarter
	// The Dispatcher is embedded, since its methods are what the parts and the guard log and report through.
	*notify.Dispatcher

	loop
}

// Start begins watching the process, until ctx ends or Stop is called.
func Start(ctx context.Context, config Config) *Engine {
	e := assemble(ctx, config)
	ctx, e.cancel = context.WithCancel(ctx)
	gap := e.config.Interval
	e.recoverPanic(func() { gap = e.tick(time.Now(), 0) })
	e.LogStart(e.Status(), config.Restart.Enabled(), config.Restart.DryRun)

	// The writer outlasts ctx for a moment, to take the bundles of the last announcements.
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	work := []func(context.Context){func(ctx context.Context) { e.runLoop(ctx, gap) }, e.runBlame}
	for _, g := range e.sampling.gauges {
		work = append(work, g.Run)
	}
	if e.writer != nil {
		work = append(work, func(context.Context) { e.writer.Run(writing) })
	}
	if e.restarter != nil {
		work = append(work, e.restarter.Run)
	}
	var workers sync.WaitGroup
	for _, run := range work {
		workers.Go(func() { e.recoverPanic(func() { run(ctx) }) })
	}
	context.AfterFunc(ctx, func() { e.finish(&workers, stopWriting) })
	if e.writer != nil {
		wake.Wait(ctx, e.writer.Opened(), openWait)
	}
	return e
}

// LogSwitchedOff is all that is done for a guard that a variable has switched off.
func LogSwitchedOff(ctx context.Context, logger *slog.Logger, variable string) {
	d := notify.NewDispatcher(ctx, logger)
	d.Log(slog.LevelInfo, "switched off", slog.String("by", variable))
	d.Flush(notify.DeliveryWait)
}

// assemble makes the parts, and starts none.
func assemble(ctx context.Context, config Config) *Engine {
	e := &Engine{config: config, started: time.Now(), done: make(chan struct{}), wakeBlame: wake.NewSignal()}
	e.Dispatcher = notify.NewDispatcher(ctx, config.Logger)
	e.Subscribe(config.OnEvent)
	e.sampling = newSampling(&config, e.started)
	outlook := config.Target.Outlook
	if outlook == nil {
		outlook = e.sampling.sampler.Outlook
	}
	e.allowance = allowance.New(outlook)
	e.allowance.HostTime = config.Target.ProcessorTime
	if config.Dir != "" {
		e.writer = evidence.NewWriter(e.writerConfig(), e)
	}
	if config.Restart.Enabled() {
		e.restarter = restart.New(restart.Policy{Options: config.Restart, Speedup: config.Speedup}, config.Target.Ending, e)
	}
	e.initLoop(e.sampling.detectors.Last())
	return e
}

// finish runs once the context has ended. Each of its waits is bounded.
func (e *Engine) finish(workers *sync.WaitGroup, stopWriting func()) {
	defer close(e.done)
	e.inLoop(e.announceAll)
	stopWriting()
	finished := make(chan struct{})
	go func() { workers.Wait(); close(finished) }()
	wake.Wait(context.Background(), finished, workerWait)
	e.endLoop() // a last sample may have come meanwhile
	if err := e.config.Target.Close(); err != nil {
		e.SetFailure("close", err)
	}
	// During a restart the listeners stay, since they are to be told if the shutdown does not finish.
	e.Flush(notify.DeliveryWait)
	if e.Err() == nil {
		e.DropListeners()
	}
}

// recoverPanic runs a part of the guard, so that a bug in it ends that part and not the host.
func (e *Engine) recoverPanic(part func()) {
	contain.Run(part, func(crash error) {
		if crash != nil {
			e.SetFailure("bug "+crash.Error(), fmt.Errorf("a part of the guard has stopped, which is a bug in leakguard: it %w", crash))
		}
	})
}

// Stop ends the guard, and waits until it has ended.
func (e *Engine) Stop() {
	e.cancel()
	<-e.done
	e.DropListeners()
}

// Done is closed once the guard has ended.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Now is the present on the snapshots' axis.
func (e *Engine) Now() float64 { return time.Since(e.started).Seconds() }

// Relearn says that the workload has changed.
func (e *Engine) Relearn() { e.sampling.relearns.Add(1) }

// History returns a resource's whole life, oldest first.
func (e *Engine) History(r model.Resource) []model.Point { return e.sampling.history(r) }

// Snapshot returns the latest one.
func (e *Engine) Snapshot() *detect.Snapshot { return e.read().snapshot }
