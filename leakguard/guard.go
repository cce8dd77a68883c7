package leakguard

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/leakguard/go-leakguard/internal/convert"
	"github.com/leakguard/go-leakguard/internal/engine"
	"github.com/leakguard/go-leakguard/internal/model"
)

// ErrNoDir is returned by [Guard.Dump] when [Options.Dir] is empty.
var ErrNoDir = errors.New("leakguard: there is nowhere to write evidence; set Options.Dir")

// ErrStopped is returned by [Guard.Dump] after the guard has stopped, or if it is switched off.
var ErrStopped = errors.New("leakguard: the guard is not running")

// A Guard watches the process. Its methods may be called from any goroutine,
// and from its own callbacks.
type Guard struct {
	// engine is nil if the operator has switched the guard off.
	engine *engine.Engine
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
		engine.LogSwitchedOff(ctx, s.Logger, envDisable)
		return &Guard{}, nil
	}
	g := &Guard{engine.Start(ctx, s.engineConfigIn(ctx))}
	for i, mistake := range s.mistakes {
		g.engine.SetFailure(fmt.Sprint("variable ", i), mistake)
	}
	return g, nil
}

// Stop ends the guard's goroutines and closes its files, as the end of the
// context does. It waits a few seconds at most, and abandons a callback that has
// not returned. It may be called more than once. Call it before the process
// exits, or the next life may report this one's end as abrupt.
//
// After a restart, the timers for [RestartOptions.ExitAfter], and for logging a
// shutdown that does not finish, keep running.
func (g *Guard) Stop() {
	if g.engine != nil {
		g.engine.Stop()
	}
}

// Done returns a channel that is closed when the guard has stopped: after Stop or the
// end of its context, once its last evidence is written and its files are closed.
// For a guard that is switched off, it is closed from the start.
func (g *Guard) Done() <-chan struct{} {
	if g.engine == nil {
		done := make(chan struct{})
		close(done)
		return done
	}
	return g.engine.Done()
}

// Status returns the latest snapshot, which is the caller's to keep. It never
// waits for the sampler, and stays valid after Stop.
func (g *Guard) Status() Status {
	if g.engine == nil {
		return Status{Findings: []Finding{}, Notes: []string{"switched off by " + envDisable}}
	}
	return convert.To[Status](g.engine.Status())
}

// History returns a resource's whole life, oldest first, in at most a few
// hundred points. It stays valid after Stop.
func (g *Guard) History(r Resource) []Point {
	if g.engine == nil {
		return nil
	}
	return convert.To[[]Point](g.engine.History(model.Resource(r)))
}

// Err returns the cause of the restart, a [*RestartError], or nil if there has
// been none. It is set before Shutdown is called. Return it from main, so that
// the process exits with a failure and is started again.
func (g *Guard) Err() error {
	if g.engine == nil {
		return nil
	}
	return g.engine.Err()
}

// Ready returns nil until a restart goes ahead, and its reason from then on.
// It is meant for a readiness probe.
func (g *Guard) Ready() error {
	if g.engine == nil || g.engine.Leaving() == nil {
		return nil
	}
	return errors.New("leakguard: restarting: " + g.engine.Leaving().Reason)
}

// Relearn says that the workload has changed, as when a standby becomes the
// leader. Growth in the next ten minutes is taken for a warm-up. A leak that
// has been found, and goes on, stays one.
func (g *Guard) Relearn() {
	if g.engine != nil {
		g.engine.Relearn()
	}
}

// Subscribe adds a listener for later events. Each listener gets them in order,
// on a goroutine of its own; one that falls far behind misses the oldest. Its
// context ends soon after the guard stops. After cancel, no new call begins.
func (g *Guard) Subscribe(fn func(context.Context, Event)) (cancel func()) {
	if g.engine == nil {
		return func() {}
	}
	return g.engine.Subscribe(listener(fn))
}

// Dir returns where evidence goes: LEAKGUARD_DIR, or else [Options.Dir]. It is
// empty if neither is set, or if the guard is switched off.
func (g *Guard) Dir() string {
	if g.engine == nil {
		return ""
	}
	return g.engine.Dir()
}

// Dump writes an evidence bundle now, and returns its directory. Profiles that
// would not fit in the memory that is left are skipped, and the bundle says so.
func (g *Guard) Dump(ctx context.Context) (dir string, err error) {
	if g.engine == nil {
		return "", fmt.Errorf("%w: it is switched off by %s", ErrStopped, envDisable)
	}
	switch dir, err = g.engine.Dump(ctx); {
	case errors.Is(err, engine.ErrNoDir):
		return "", ErrNoDir
	case errors.Is(err, engine.ErrStopped):
		return "", ErrStopped
	case err != nil:
		return "", fmt.Errorf("leakguard: dump: %w", err)
	}
	return dir, nil
}
