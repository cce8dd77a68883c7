package leakguard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
)

const (
	// workerWait is how long the last evidence gets at the end. Only a hung disk uses it up.
	workerWait = 3 * time.Second
	// listenerWait is how long listeners and the logger get for what is queued,
	// before a shutdown and at the end.
	listenerWait = 500 * time.Millisecond
)

// ErrNoDir is returned by [Guard.Dump] when [Options.Dir] is empty.
var ErrNoDir = errors.New("leakguard: there is nowhere to write evidence; set Options.Dir")

// ErrStopped is returned by [Guard.Dump] after the guard has stopped, or if it is switched off.
var ErrStopped = errors.New("leakguard: the guard is not running")

// A Guard watches the process. Its methods may be called from any goroutine,
// and from its own callbacks.
type Guard struct {
	parts
	cancel context.CancelFunc
	done   chan struct{}
}

// Start begins watching the process, until ctx ends or [Guard.Stop] is called.
// Call it early in main, so that it sees the start-up.
//
// It fails only on bad options. What cannot be read here is [Unavailable], and
// a Dir that cannot be written, or a bad LEAKGUARD_ variable, is logged.
func Start(ctx context.Context, opts Options) (*Guard, error) {
	if ctx == nil {
		return nil, errors.New("leakguard: the context is nil")
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	s := opts.withEnvironment(os.Environ())
	if s.disabled {
		return inert(ctx, &s.Options), nil
	}
	g := start(ctx, &s.Options, openSampler(&s.Options))
	for i, mistake := range s.mistakes {
		g.outlet.fail(fmt.Sprint("variable ", i), mistake)
	}
	return g, nil
}

// inert returns a guard that has no worker, and has opened nothing.
func inert(ctx context.Context, opts *Options) *Guard {
	g := &Guard{parts: assemble(ctx, opts, nil), cancel: func() {}, done: make(chan struct{})}
	g.board.off = true
	g.outlet.log(slog.LevelInfo, "switched off", slog.String("by", envDisable))
	g.outlet.close(false)
	close(g.done)
	return g
}

// parts are the guard's workers. Data flows one way: the watcher samples and
// judges, and the others read what it posts on the board.
type parts struct {
	board        *board
	outlet       *outlet
	watcher      *watcher
	keeper       *keeper
	announcer    *announcer
	investigator *investigator
	restarter    *restarter
}

func assemble(ctx context.Context, opts *Options, src source) (p parts) {
	p.board = newBoard(opts)
	p.board.allowance = allowance.New(func() allowance.Outlook { return src.Outlook() })
	p.outlet = newOutlet(ctx, opts, p.board)
	p.watcher = newWatcher(opts, p.board, p.outlet, src)
	p.keeper = newKeeper(opts, p.board, p.outlet, src, p.watcher.history)
	p.announcer = newAnnouncer(opts, p.board, p.outlet, p.keeper)
	p.investigator = newInvestigator(opts, p.board, p.outlet, src, p.announcer)
	p.restarter = newRestarter(opts, p.board, p.outlet, src, p.announcer, p.keeper)
	p.watcher.followers = []follower{p.announcer, p.investigator, p.keeper, p.restarter}
	return p
}

func start(ctx context.Context, opts *Options, src source) *Guard {
	ctx, cancel := context.WithCancel(ctx)
	g := &Guard{parts: assemble(ctx, opts, src), cancel: cancel, done: make(chan struct{})}
	g.outlet.survive(func() { g.watcher.tick(time.Now()) })
	g.outlet.logStart(g.Status(), &opts.Restart)

	var workers sync.WaitGroup
	g.watcher.startGauges(ctx, &workers)
	for _, run := range []func(context.Context){g.watcher.run, g.announcer.run, g.investigator.run, g.keeper.run, g.restarter.run} {
		workers.Go(func() { g.outlet.survive(func() { run(ctx) }) })
	}
	context.AfterFunc(ctx, func() { g.wrapUp(&workers) })
	g.keeper.awaitOpen(ctx)
	return g
}

// wrapUp runs once the context has ended. Each of its waits is bounded.
func (g *Guard) wrapUp(workers *sync.WaitGroup) {
	defer close(g.done)
	finished := make(chan struct{})
	go func() { workers.Wait(); close(finished) }()
	await(context.Background(), finished, workerWait)
	if err := g.watcher.source.Close(); err != nil {
		g.outlet.fail("close", err)
	}
	g.outlet.close(g.Err() != nil)
}

// Stop ends the guard's goroutines and closes its files, as the end of the
// context does. It waits a few seconds at most, and abandons a callback that has
// not returned. It may be called more than once. Call it before the process
// exits, or the next life may report this one's end as abrupt.
//
// After a restart, the timers for [RestartOptions.ExitAfter], and for logging a
// shutdown that does not finish, keep running.
func (g *Guard) Stop() {
	g.cancel()
	<-g.done
	g.outlet.dropListeners()
}

// Status returns the latest snapshot, which is the caller's to keep. It never
// waits for the sampler, and stays valid after Stop.
func (g *Guard) Status() Status { return g.board.status() }

// History returns a resource's whole life, oldest first, in at most a few
// hundred points. It stays valid after Stop.
func (g *Guard) History(r Resource) []Point { return g.watcher.history(r) }

// Err returns the cause of the restart, a [*RestartError], or nil if there has
// been none. It is set before Shutdown is called. Return it from main, so that
// the process exits with a failure and is started again.
func (g *Guard) Err() error {
	if cause := g.board.cause.Load(); cause != nil {
		return cause
	}
	return nil
}

// Ready returns nil until a restart goes ahead, and its reason from then on.
// It is meant for a readiness probe.
func (g *Guard) Ready() error {
	if r := g.board.restart.Load(); r != nil && r.State == RestartLeaving {
		return errors.New("leakguard: restarting: " + r.Reason)
	}
	return nil
}

// Relearn says that the workload has changed, as when a standby becomes the
// leader. Growth in the next ten minutes is taken for a warm-up. A leak that
// has been found, and goes on, stays one.
func (g *Guard) Relearn() { g.watcher.relearn() }

// Subscribe adds a listener for later events. Each listener gets them in order,
// on a goroutine of its own; one that falls far behind misses the oldest. Its
// context ends soon after the guard stops. After cancel, no new call begins.
func (g *Guard) Subscribe(fn func(context.Context, Event)) (cancel func()) {
	return g.outlet.subscribe(fn)
}

// Dump writes an evidence bundle now, and returns its directory. Profiles that
// would not fit in the memory that is left are skipped, and the bundle says so.
func (g *Guard) Dump(ctx context.Context) (dir string, err error) {
	return g.keeper.dump(ctx)
}
