package leakguard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/evidence"
)

// The reasons for a bundle.
const (
	reasonLeak    = "leak"
	reasonSpike   = "spike"
	reasonRestart = "restart"
	reasonManual  = "manual"
)

// These are real times under any Speedup, since a disk is no faster.
const (
	// openWait is how long Start waits for the earlier lives to be read.
	openWait = time.Second
	// slowDisk is far longer than any write to a working disk.
	slowDisk = 10 * time.Second
	// reopenAfter is the least time between attempts at a Dir that could not be opened.
	reopenAfter = time.Second
)

// recordGarbage is what writing a flight record allocates.
const recordGarbage = 512 << 10

const dirTrouble = "dir"

// The keeper does all the work in Dir, so that a slow disk holds up nothing else.
type keeper struct {
	opts      *Options
	board     *board
	outlet    *outlet
	source    source
	historyOf func(Resource) []Point

	news bell
	// One leak's bundle serves for any other that is found before it is begun.
	incidents, restarts, dumps chan job
	opened, stopped            chan struct{}
	// stuck is set while the disk is not answering.
	stuck atomic.Bool

	// The sampling goroutine owns schedule, and sets the flags.
	schedule                                    schedule
	recordDue, refreshDue, peakDue, baselineDue atomic.Bool

	store        *evidence.Store
	openErr      error
	lastTried    time.Time
	build        string
	leaving      *RestartDecision
	leavingSaved bool
	sites        []evidence.Site
	sitesCycle   uint64
	// owed are the profiles still to be taken, and skipped has a note for each kind of work that was refused.
	owed     map[evidence.Profile]bool
	skipped  map[string]string
	recalled time.Time
	// refused are the prices of what the bundle of refusedFor's leak lacks.
	refused    []allowance.Price
	refusedFor Resource
}

// A job is a bundle to write.
type job struct {
	ctx     context.Context
	reason  string
	finding Finding
	restart *RestartDecision
	done    chan outcome
}

type outcome struct {
	dir string
	err error
}

func newJob(ctx context.Context, reason string, f Finding) job {
	return job{ctx: ctx, reason: reason, finding: f, done: make(chan outcome, 1)}
}

func newKeeper(opts *Options, b *board, out *outlet, src source, historyOf func(Resource) []Point) *keeper {
	return &keeper{
		opts: opts, board: b, outlet: out, source: src, historyOf: historyOf, news: newBell(),
		incidents: make(chan job, 1), restarts: make(chan job, 1), dumps: make(chan job),
		owed: map[evidence.Profile]bool{}, skipped: map[string]string{},
		opened: make(chan struct{}), stopped: make(chan struct{}),
	}
}

func (k *keeper) awaitOpen(ctx context.Context) {
	if k.opts.Dir != "" {
		await(ctx, k.opened, openWait)
	}
}

func (k *keeper) follow(before, now *snapshot) {
	if k.opts.Dir == "" {
		return
	}
	record, refresh, peak, baseline := k.schedule.due(k.opts, before, now)
	k.recordDue.CompareAndSwap(false, record)
	k.peakDue.CompareAndSwap(false, peak)
	k.baselineDue.CompareAndSwap(false, baseline)
	k.refreshDue.CompareAndSwap(false, refresh)
	if record || refresh || peak || baseline {
		k.news.ring()
	}
}

// request asks for an incident's bundle, and does not wait.
func (k *keeper) request(reason string, f Finding) {
	select {
	case k.incidents <- newJob(context.Background(), reason, f):
	default:
	}
}

// writeBeforeRestart returns "" if ctx ends first. The bundle is still written.
func (k *keeper) writeBeforeRestart(ctx context.Context, d *RestartDecision, f Finding) (dir string) {
	if k.opts.Dir == "" {
		return ""
	}
	j := newJob(context.Background(), reasonRestart, f)
	j.restart = d
	k.restarts <- j // there is one restart in a life, and room for it
	select {
	case got := <-j.done:
		return got.dir
	case <-ctx.Done():
		return ""
	}
}

func (k *keeper) dump(ctx context.Context) (dir string, err error) {
	if k.board.off {
		return "", fmt.Errorf("%w: it is switched off by %s", ErrStopped, envDisable)
	}
	if k.opts.Dir == "" {
		return "", ErrNoDir
	}
	j := newJob(ctx, reasonManual, Finding{})
	for queue := k.dumps; ctx.Err() == nil; queue = nil {
		select {
		case queue <- j:
		case got := <-j.done:
			return got.dir, got.err
		case <-k.stopped:
			return "", ErrStopped
		case <-ctx.Done():
		}
	}
	return "", fmt.Errorf("leakguard: dump: %w", context.Cause(ctx))
}

func (k *keeper) run(ctx context.Context) {
	defer close(k.stopped)
	if k.opts.Dir == "" {
		return
	}
	k.build = evidence.BuildID()
	_ = k.use(k.saveRecord) // use reports its own failures
	close(k.opened)
	for ctx.Err() == nil {
		if len(k.restarts) > 0 {
			k.do(<-k.restarts)
		}
		select {
		case j := <-k.restarts:
			k.do(j)
		case j := <-k.incidents:
			k.do(j)
		case j := <-k.dumps:
			k.do(j)
		case <-k.news:
			k.keepUp(ctx)
		case <-ctx.Done():
		}
	}
	k.finish()
}

// keepUp does what the schedule asks for, the most perishable first, and then what was skipped before.
func (k *keeper) keepUp(ctx context.Context) {
	if k.recordDue.Swap(false) {
		_ = k.use(k.saveRecord)
	} else if k.refreshDue.Swap(false) {
		_ = k.board.allowance.Do(allowance.Price{Other: recordGarbage}, func() error { return k.use(k.saveRecord) })
	}
	if k.peakDue.Swap(false) {
		k.owed[evidence.PeakHeap] = true
	}
	if k.baselineDue.Swap(false) {
		k.owed[evidence.EarlyHeap] = true
		k.owed[evidence.EarlyGoroutines] = true
	}
	for _, p := range []evidence.Profile{evidence.PeakHeap, evidence.EarlyHeap, evidence.EarlyGoroutines} {
		if k.owed[p] && ctx.Err() == nil {
			err := k.use(func() error { return k.store.SaveProfile(p) })
			k.owed[p] = errors.Is(err, allowance.ErrNoRoom)
			k.noteSkipped(string(p), "", err)
		}
	}
	if k.skipped["lives"] != "" && time.Since(k.recalled) > k.opts.scaled(calmRecordGap) {
		_ = k.use(func() error { k.recall(); return nil })
	}
	k.completeBundle()
}

// completeBundle writes a leak's bundle again, once, when what was left out of it would fit.
func (k *keeper) completeBundle() {
	if len(k.refused) == 0 {
		return
	}
	if f, _ := k.board.status().Finding(k.refusedFor); f.Verdict != Leak {
		k.refused = nil
	} else if !slices.ContainsFunc(k.refused, func(p allowance.Price) bool { return k.board.allowance.Check(p) != nil }) {
		k.do(newJob(context.Background(), reasonLeak, f))
		k.refused = nil
	}
}

// noteSkipped says in the status that some work was refused, or withdraws that.
func (k *keeper) noteSkipped(work, prefix string, err error) {
	if delete(k.skipped, work); errors.Is(err, allowance.ErrNoRoom) {
		k.skipped[work] = prefix + err.Error()
	}
	k.board.skipped.Store(new(slices.Sorted(maps.Values(k.skipped))))
}

func (k *keeper) finish() {
	for _, queue := range []chan job{k.restarts, k.incidents} {
		if len(queue) > 0 {
			k.do(<-queue)
		}
	}
	if k.store == nil {
		return
	}
	if d := k.board.restart.Load(); d == nil || d.State != RestartLeaving || !k.leavingSaved {
		k.leaving = nil
		_ = k.use(func() error { return k.store.SaveRecord(k.record(evidence.EndingStopped)) })
	}
	_ = k.use(k.store.Close)
}

// saveRecord leaves a restart's record as it is, since shutting down frees what leaked.
func (k *keeper) saveRecord() error {
	if k.leavingSaved {
		return nil
	}
	err := k.store.SaveRecord(k.record(""))
	k.leavingSaved = err == nil && k.leaving != nil
	return err
}

func (k *keeper) do(j job) {
	if j.restart != nil {
		k.leaving = j.restart
		_ = k.use(k.saveRecord)
	}
	var written evidence.Written
	var abandoned error
	err := k.use(func() (err error) {
		if written, err = k.store.WriteBundle(j.ctx, k.bundle(j.reason)); err != nil && j.ctx.Err() != nil {
			abandoned, err = err, nil // by the caller, which is no fault of the Dir's
		}
		return err
	})
	if err = errors.Join(err, abandoned); err != nil {
		j.done <- outcome{err: fmt.Errorf("leakguard: dump: %w", err)}
		return
	}
	var lacking error
	if len(written.Refused) > 0 {
		lacking = fmt.Errorf("%w for all of the latest bundle; it lacks %s", allowance.ErrNoRoom, strings.Join(written.Skipped, "; "))
	}
	k.noteSkipped("bundle", "", lacking)
	if j.reason == reasonLeak {
		k.refused, k.refusedFor = written.Refused, j.finding.Resource
	}
	k.board.bundles.Add(1)
	k.board.lastBundle.Store(&written.Dir)
	k.outlet.emit(slog.LevelInfo, Event{Kind: EventEvidence, Message: evidenceMessage(j.reason, written), Finding: j.finding, Bundle: written.Dir, Skipped: written.Skipped})
	j.done <- outcome{dir: written.Dir}
}

// use runs work on an open store, and reports what goes wrong with the Dir.
func (k *keeper) use(work func() error) error {
	slow := time.AfterFunc(slowDisk, func() {
		k.stuck.Store(true)
		k.outlet.fail(dirTrouble, fmt.Errorf("the evidence directory %s has not answered for %v", k.opts.Dir, slowDisk))
	})
	defer k.stuck.Store(false)
	defer slow.Stop()

	err := k.open()
	if err == nil {
		err = work()
	}
	switch {
	case err == nil:
		k.outlet.mend(dirTrouble)
	case errors.Is(err, allowance.ErrNoRoom):
		k.outlet.log(slog.LevelDebug, "profile skipped", slog.String("reason", err.Error()))
	default:
		k.baselineDue.CompareAndSwap(false, errors.Is(err, evidence.ErrVanished))
		k.outlet.fail(dirTrouble, err)
	}
	return err
}

func (k *keeper) open() error {
	if k.store != nil || time.Since(k.lastTried) < reopenAfter {
		return k.openErr
	}
	k.lastTried = time.Now()
	k.store, k.openErr = evidence.Open(k.opts.Dir, evidence.Config{MaxBundles: k.opts.MaxBundles, MaxBytes: k.opts.MaxEvidenceBytes, Allowance: k.board.allowance})
	if k.openErr == nil {
		k.recall()
	}
	return k.openErr
}
