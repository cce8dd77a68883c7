package evidence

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
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/wake"
)

// The reasons for a bundle, besides a finding's verdict.
const reasonRestart, reasonManual = "restart", "manual"

// These are real times under any Speedup, since a disk is no faster.
const (
	// slowDisk is far longer than any write to a working disk.
	slowDisk = 10 * time.Second
	// reopenAfter is the least time between attempts at a directory that could not be opened.
	reopenAfter = time.Second
)

// refreshGarbage is what writing a flight record allocates.
const refreshGarbage = 512 << 10

// ErrStopped is returned by [Writer.Dump] once the writer has stopped.
var ErrStopped = errors.New("the writer has stopped")

// Engine is what a [Writer] needs of the rest of the guard.
type Engine interface {
	Snapshot() *detect.Snapshot
	Status() model.Status
	History(model.Resource) []model.Point
	// RecentRestarts lists those within the window, this life's included.
	RecentRestarts() []time.Time

	// SetPast gives what the earlier lives left, and SetSkipped a note for each kind of work that was refused.
	SetPast(Past)
	SetSkipped(notes []string)
	// BundleWritten gives the event for a new bundle.
	BundleWritten(model.Event)

	Log(slog.Level, string, ...slog.Attr)
	// SetFailure reports a kind of failure, or with a nil error that it has ended.
	SetFailure(kind string, err error)
}

// A WriterConfig configures a [Writer].
type WriterConfig struct {
	Config
	Dir     string
	Speedup model.Speedup
	// HeapSites lists the heap's largest allocation sites, if the allowance permits.
	HeapSites func() ([]Site, error)
	// Descriptors takes their census. It is nil where there is no /proc.
	Descriptors func() ([]Count, error)
	// OOMKills is the cgroup's count of them, or nil if that is unknown.
	OOMKills func() *uint64
}

// A Writer does all of a guard's work in its directory, on one goroutine, so that
// a slow disk holds up nothing else. Its exported methods are for other goroutines.
type Writer struct {
	config WriterConfig
	engine Engine

	// due has a bit for each [Task] that is to be done.
	due  atomic.Uint32
	wake wake.Signal
	// A bundle has every finding, so one incident in the queue is enough.
	incidents, restarts, dumps chan job
	opened, stopped            chan struct{}
	// walking goes into the record. Each channel from walks gets the outcome of that.
	walking atomic.Bool
	walks   chan chan<- error
	// hasRecord is set once a record has been saved.
	hasRecord atomic.Bool
	// hung is set while the disk is not answering.
	hung atomic.Bool

	store     *Store
	openErr   error
	lastTried time.Time
	// leaving is a restart that has been decided, and leavingSaved is set once the record has it.
	leaving      *model.RestartDecision
	leavingSaved bool
	// sites are as of that many collections.
	sites      []Site
	sitesCycle uint64

	// refused are the tasks that wait for room, and skipped has a note for each kind of work that does.
	refused Task
	skipped map[string]string
	// pastRead is when the earlier lives were last read.
	pastRead time.Time
	// lacking are the prices of what was left out of the bundle for lackingFor's leak.
	lacking    []allowance.Price
	lackingFor model.Resource
}

// A job is a bundle to write.
type job struct {
	ctx     context.Context
	reason  string
	finding model.Finding
	restart *model.RestartDecision
	done    chan outcome
}

type outcome struct {
	dir string
	err error
}

func newJob(ctx context.Context, reason string, f model.Finding) job {
	return job{ctx: ctx, reason: reason, finding: f, done: make(chan outcome, 1)}
}

// NewWriter returns a Writer, which does nothing until it is run.
func NewWriter(config WriterConfig, engine Engine) *Writer {
	return &Writer{
		config: config, engine: engine, wake: wake.NewSignal(), skipped: map[string]string{},
		incidents: make(chan job, 1), restarts: make(chan job, 1), dumps: make(chan job), walks: make(chan chan<- error),
		opened: make(chan struct{}), stopped: make(chan struct{}),
	}
}

// Opened is closed once the earlier lives have been read, or the directory has failed.
func (w *Writer) Opened() <-chan struct{} { return w.opened }

// Request asks for the tasks of a [Schedule], and does not wait.
func (w *Writer) Request(tasks Task) {
	if tasks != 0 {
		w.due.Or(uint32(tasks))
		w.wake.Send()
	}
}

// RequestBundle asks for the bundle of a leak or a spike, and does not wait.
func (w *Writer) RequestBundle(f model.Finding) {
	select {
	case w.incidents <- newJob(context.Background(), string(f.Verdict), f):
	default:
	}
}

// WriteForRestart returns "" if ctx ends first, or the disk hangs. The bundle is still written.
func (w *Writer) WriteForRestart(ctx context.Context, d *model.RestartDecision, f model.Finding) (dir string) {
	j := newJob(context.Background(), reasonRestart, f)
	j.restart = d
	w.restarts <- j // there is one restart in a life, and room for it
	if w.hung.Load() {
		return ""
	}
	select {
	case got := <-j.done:
		return got.dir
	case <-ctx.Done():
		return ""
	}
}

// BeginWalk has the flight record say that the heap is being walked, and waits for that until ctx ends.
// After an error there is no such mark, and must be no walk. A directory that has failed
// without ever holding a record is like none, and holds up no walk.
func (w *Writer) BeginWalk(ctx context.Context) error {
	w.walking.Store(true)
	recorded := make(chan error, 1)
	err := errors.New("the directory did not answer in time")
	failed := w.hung.Load()
	select {
	case w.walks <- recorded:
		select {
		case err = <-recorded:
			failed = true
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	// ErrVanished says that the record was saved in a new directory.
	if err == nil || errors.Is(err, ErrVanished) || (failed && !w.hasRecord.Load()) {
		return nil
	}
	w.EndWalk()
	return fmt.Errorf("the flight record could not note the walk: %w", err)
}

// EndWalk takes that out of the record again, and does not wait.
func (w *Writer) EndWalk() {
	w.walking.Store(false)
	w.Request(TaskRecord)
}

// Dump writes a bundle, and returns its directory.
func (w *Writer) Dump(ctx context.Context) (dir string, err error) {
	j := newJob(ctx, reasonManual, model.Finding{})
	for queue := w.dumps; ctx.Err() == nil; queue = nil {
		select {
		case queue <- j:
		case got := <-j.done:
			return got.dir, got.err
		case <-w.stopped:
			return "", ErrStopped
		case <-ctx.Done():
		}
	}
	return "", context.Cause(ctx)
}

// Run works until ctx ends, and then writes the last record.
func (w *Writer) Run(ctx context.Context) {
	defer close(w.stopped)
	_ = w.withStore(w.saveRecord) // it reports its own failures
	close(w.opened)
	for ctx.Err() == nil {
		if len(w.restarts) > 0 {
			w.writeBundle(<-w.restarts)
		}
		select {
		case j := <-w.restarts:
			w.writeBundle(j)
		case j := <-w.incidents:
			w.writeBundle(j)
		case j := <-w.dumps:
			w.writeBundle(j)
		case recorded := <-w.walks:
			recorded <- w.withStore(w.saveRecord)
		case <-w.wake:
			w.doTasks(ctx)
		case <-ctx.Done():
		}
	}
	w.finish()
}

// doTasks does what is due, the most perishable first, and tries again what was refused.
func (w *Writer) doTasks(ctx context.Context) {
	tasks := Task(w.due.Swap(0)) | w.refused
	if tasks&TaskRecord != 0 {
		_ = w.withStore(w.saveRecord)
	} else if tasks&TaskRefresh != 0 {
		_ = w.config.Allowance.Do(allowance.Price{Garbage: refreshGarbage}, func() error { return w.withStore(w.saveRecord) })
	}
	w.refused = 0
	for _, p := range []struct {
		task    Task
		profile Profile
	}{{TaskPeakHeap, PeakHeap}, {TaskEarlyHeap, EarlyHeap}, {TaskEarlyGoroutines, EarlyGoroutines}} {
		if tasks&p.task != 0 && ctx.Err() == nil && w.noteRefusal(string(p.profile), w.withStore(func() error { return w.store.SaveProfile(p.profile) })) {
			w.refused |= p.task
		}
	}
	if w.skipped[pastWork] != "" && time.Since(w.pastRead) > w.config.Speedup.Scale(calmRecordGap) {
		_ = w.withStore(func() error { w.readPast(); return nil })
	}
	w.completeBundle()
}

// completeBundle writes a leak's bundle that lacked a profile again, once, when all that was left out would fit.
func (w *Writer) completeBundle() {
	if len(w.lacking) == 0 {
		return
	}
	if f := w.engine.Status().Finding(w.lackingFor); f.Verdict != model.Leak {
		w.lacking = nil
	} else if !slices.ContainsFunc(w.lacking, func(p allowance.Price) bool { return w.config.Allowance.Check(p) != nil }) {
		w.writeBundle(newJob(context.Background(), string(model.Leak), f))
		w.lacking = nil
	}
}

// noteRefusal reports whether err is a refusal for lack of memory, and keeps the status's note for that work true.
func (w *Writer) noteRefusal(work string, err error) (refused bool) {
	_, was := w.skipped[work]
	delete(w.skipped, work)
	if refused = errors.Is(err, allowance.ErrNoRoom); refused {
		w.skipped[work] = err.Error()
	}
	if was || refused {
		w.engine.SetSkipped(slices.Sorted(maps.Values(w.skipped)))
	}
	return refused
}

func (w *Writer) finish() {
	for _, queue := range []chan job{w.restarts, w.incidents} {
		if len(queue) > 0 {
			w.writeBundle(<-queue)
		}
	}
	if w.store == nil {
		return
	}
	if d := w.engine.Status().Restart; d == nil || d.State != model.RestartLeaving || !w.leavingSaved {
		w.leaving = nil
		ending := model.EndingStopped
		if fate := w.config.Target.Fate; fate != nil && fate.Abrupt() {
			ending = "" // as a guard that died with its process would have left it
		}
		_ = w.withStore(func() error { return w.store.SaveRecord(w.record(ending)) })
	}
	_ = w.withStore(w.store.Close)
}

// saveRecord leaves a restart's record as it is, since shutting down frees what leaked.
func (w *Writer) saveRecord() error {
	if w.leavingSaved {
		return nil
	}
	err := w.store.SaveRecord(w.record(""))
	w.leavingSaved = err == nil && w.leaving != nil
	if err == nil {
		w.hasRecord.Store(true)
	}
	return err
}

func (w *Writer) writeBundle(j job) {
	if j.restart != nil {
		w.leaving = j.restart
		_ = w.withStore(w.saveRecord)
	}
	var written Written
	var abandoned error
	err := w.withStore(func() (err error) {
		if written, err = w.store.WriteBundle(j.ctx, w.bundle(j.reason)); err != nil && j.ctx.Err() != nil {
			abandoned, err = err, nil // by the caller, which is no fault of the directory's
		}
		return err
	})
	if err = errors.Join(err, abandoned); err != nil {
		j.done <- outcome{err: err}
		return
	}
	message, skipped := fmt.Sprintf("wrote %s evidence to %s", j.reason, written.Dir), strings.Join(written.Skipped, "; ")
	if skipped != "" {
		message += "; skipped: " + skipped
	}
	if len(written.Refused) > 0 {
		err = fmt.Errorf("%w for all of the latest bundle; it lacks %s", allowance.ErrNoRoom, skipped)
	}
	w.noteRefusal("bundle", err)
	if j.reason == string(model.Leak) {
		if w.lacking = nil; written.LacksProfile {
			w.lacking, w.lackingFor = written.Refused, j.finding.Resource
		}
	}
	w.engine.BundleWritten(model.Event{Kind: model.EventEvidence, Message: message, Finding: j.finding, Bundle: written.Dir, Skipped: written.Skipped})
	j.done <- outcome{dir: written.Dir}
}

// withStore runs work on an open store, and reports what goes wrong with the directory.
func (w *Writer) withStore(work func() error) error {
	const failure = "dir"
	slow := time.AfterFunc(slowDisk, func() {
		w.hung.Store(true)
		w.engine.SetFailure(failure, fmt.Errorf("the evidence directory %s has not answered for %v", w.config.Dir, slowDisk))
	})
	defer w.hung.Store(false)
	defer slow.Stop()

	err := w.open()
	if err == nil {
		err = work()
	}
	if errors.Is(err, ErrVanished) {
		w.due.Or(uint32(TaskEarlyHeap | TaskEarlyGoroutines))
	}
	if errors.Is(err, allowance.ErrNoRoom) || errors.Is(err, target.ErrNoProfile) {
		w.engine.Log(slog.LevelDebug, "profile skipped", slog.String("reason", err.Error()))
	} else {
		w.engine.SetFailure(failure, err)
	}
	return err
}

func (w *Writer) open() error {
	if w.store != nil || time.Since(w.lastTried) < reopenAfter {
		return w.openErr
	}
	w.lastTried = time.Now()
	if w.store, w.openErr = Open(w.config.Dir, w.config.Config); w.openErr == nil {
		w.readPast()
	}
	return w.openErr
}
