package ctrlguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
	"github.com/leakguard/go-leakguard/leakguard/httpguard"
	"github.com/leakguard/go-leakguard/leakguard/promguard"
)

const (
	// gracefulShutdown is what a manager gives its runnables by default.
	gracefulShutdown = 30 * time.Second
	// shutdownMargin covers what it does after that, such as releasing its leadership.
	shutdownMargin = 15 * time.Second
)

// Run starts a guard and then the manager, and returns when the manager has stopped.
// After a restart the error includes a [*leakguard.RestartError]; exit with a
// failure then, as for any other error of the manager's.
//
// The guard never keeps the manager from starting, and does not wait for the API
// server. What cannot be set up is logged and left out. If [Options.Guard] is
// invalid, that is the whole guard.
//
// A manager whose caches cannot sync may never stop. So after a restart Run waits
// for it for 45 s, or for 15 s more than a Guard.Restart.ShutdownTime that is longer than 30 s.
func Run(ctx context.Context, mgr manager.Manager, opts Options) error {
	if ctx == nil || mgr == nil {
		return errors.New("ctrlguard: Run needs a context and a manager, not nil")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	r := newRun(mgr, opts)
	defer r.close()
	if err := r.startGuard(ctx, cancel); err != nil {
		r.log.Error("running without a guard", "error", err)
		return mgr.Start(ctx)
	}
	return r.runManager(ctx)
}

// A run is one call of [Run].
type run struct {
	Options
	mgr   manager.Manager
	log   *slog.Logger
	guard *leakguard.Guard
	// closers undo the set-up, the last first.
	closers []func()
}

func newRun(mgr manager.Manager, opts Options) *run {
	r := &run{Options: opts, mgr: mgr, log: opts.Guard.Logger}
	if r.log == nil {
		r.log = guardLogger(mgr.GetLogger())
	}
	if r.Registry == nil {
		r.Registry = metrics.Registry
	}
	for _, p := range r.Without {
		if !slices.Contains(parts, p) {
			r.log.Error(fmt.Sprintf("Options.Without has %q, which is ignored; the parts are %q", p, parts))
		}
	}
	return r
}

func (r *run) has(p Part) bool { return !slices.Contains(r.Without, p) }

func (r *run) onClose(fn func()) { r.closers = append(r.closers, fn) }

func (r *run) close() {
	for _, fn := range slices.Backward(r.closers) {
		fn()
	}
}

// check logs a part's failure to start.
func (r *run) check(part string, err error) {
	if err != nil {
		r.log.Error("running without "+part, "error", err)
	}
}

func (r *run) startGuard(ctx context.Context, stopManager context.CancelCauseFunc) error {
	opts := r.guardOptions(stopManager)
	var dirProblem error
	if r.has(Evidence) {
		dirProblem = findDir(&opts, volumePath)
	}
	api, err := newCluster(r.mgr, r.log)
	r.check("Events and turns", err)
	var turn *turns
	if api != nil && r.has(Turns) && opts.Restart.Shutdown != nil && opts.Restart.Permit == nil {
		lease := cmp.Or(r.Lease, defaultLease)
		err := checkLease(lease)
		if r.check("turns to restart", err); err == nil {
			turn = newTurns(api, lease, opts.Speedup, newStartup(r.mgr, api).progress)
			opts.Restart.Permit = turn.permit
		}
	}

	if r.guard, err = leakguard.Start(ctx, opts); err != nil {
		return err
	}
	select {
	case <-r.guard.Done(): // the operator has switched it off
		return nil
	default:
	}
	if dirProblem != nil {
		r.log.Warn(dirProblem.Error(), "add", volumeYAML)
	}
	if api != nil {
		r.useCluster(ctx, api, turn)
	}
	r.onClose(r.guard.Stop) // before the last Events are flushed
	r.useManager(ctx)
	r.callOnStart(ctx)
	if r.Report != "" { // last, so that it takes no path that OnStart wants
		r.check("the report page", r.serveReport())
	}
	return nil
}

// guardOptions fills in what needs neither the disk nor the API server.
func (r *run) guardOptions(stopManager context.CancelCauseFunc) leakguard.Options {
	opts := r.Guard
	opts.Logger, opts.Censuses = r.log, slices.Clone(opts.Censuses)
	if opts.Holders == nil && r.has(Holders) {
		opts.Holders = heapguard.New()
	}
	if counted, ok := r.mgr.GetCache().(*countedCache); ok {
		opts.Censuses = append(opts.Censuses, counted.census())
	}
	if r.has(SeriesCensus) {
		opts.Censuses = append(opts.Censuses, promguard.NewCensus(r.Registry))
	}
	if theirs := opts.Restart.Shutdown; r.Restart {
		opts.Restart.Shutdown = func(cause error) {
			stopManager(cause)
			if theirs != nil {
				theirs(cause)
			}
		}
	}
	return opts
}

// useCluster sets up the parts that call the API server. turn may be nil.
func (r *run) useCluster(ctx context.Context, api *cluster, turn *turns) {
	var needs []*permission
	if r.has(Events) {
		events := newPodEvents(api)
		r.guard.Subscribe(events.handle)
		r.onClose(events.flush)
		needs = append(needs, events.permission)
	}
	if turn != nil {
		r.check("an end to this pod's last turn", r.mgr.Add(turn))
		needs = append(needs, turn.permission)
	}
	if len(needs) > 0 {
		go api.discover(ctx, needs)
	}
}

// useManager ties the guard to the manager's metrics, readiness, election and servers.
func (r *run) useManager(ctx context.Context) {
	if r.has(Metrics) {
		collector := promguard.NewCollector(r.guard)
		err := r.Registry.Register(collector)
		if r.check("the guard's metrics", err); err == nil {
			r.onClose(func() { r.Registry.Unregister(collector) })
		}
	}
	if r.has(Readiness) {
		r.check("the guard's readiness check", r.mgr.AddReadyzCheck("leakguard", httpguard.Readiness(r.guard)))
	}
	if r.has(Relearn) {
		go func() {
			select {
			case <-r.mgr.Elected(): // a new leader fills its caches, which looks just like a leak
				r.guard.Relearn()
			case <-ctx.Done():
			}
		}()
	}
}

func (r *run) runManager(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() { stopped <- r.mgr.Start(ctx) }()

	var err error
	select {
	case err = <-stopped:
		return r.withRestart(err)
	case <-ctx.Done():
	}
	var overdue <-chan time.Time // after a signal, the kubelet bounds the wait
	patience := max(r.Guard.Restart.ShutdownTime, gracefulShutdown) + shutdownMargin
	if r.guard.Err() != nil {
		overdue = time.After(patience)
	}
	select {
	case err = <-stopped:
	case <-overdue:
		err = fmt.Errorf("ctrlguard: the manager has not stopped in %v", patience)
	}
	return r.withRestart(err)
}

// withRestart adds a restart's cause to the manager's error, which is otherwise left as mgr.Start gave it.
func (r *run) withRestart(err error) error {
	if cause := r.guard.Err(); cause != nil {
		return errors.Join(err, cause)
	}
	return err
}
