package leakguard

import (
	"bytes"
	"context"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/engine"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

const mib = 1 << 20

// A script is a sampler that starts from a healthy process, and changes each sample by its age.
type script func(age time.Duration, s *model.Sample)

func (play script) Take(t float64, s *model.Sample) {
	*s = model.Sample{Readings: [...]model.Reading{
		model.MemoryIndex:     model.NewReading(100*mib, 1024*mib),
		model.HeapIndex:       model.NewReading(30*mib, 480*mib),
		model.OffheapIndex:    model.NewReading(2*mib, 0),
		model.FDsIndex:        model.NewReading(24, 1024),
		model.GoroutinesIndex: model.NewReading(50, 0),
		model.ThreadsIndex:    model.NewReading(8, 10000),
		model.PIDsIndex:       model.NewReading(8, 0),
	}}
	play(model.Seconds(t), s)
}

func (script) Outlook() allowance.Outlook      { return allowance.Outlook{} }
func (script) SetKillLevel(model.KillLevel)    {}
func (script) WatchSlices([]model.SliceReader) {}

func healthy(time.Duration, *model.Sample) {}

// fdLife is how long fdLeak takes to fill the table.
const fdLife = 2 * time.Hour

func fdLeak(age time.Duration, s *model.Sample) {
	s.Readings[model.FDsIndex] = model.NewReading(24+math.Floor(1000*age.Seconds()/fdLife.Seconds()), 1024)
}

// A rig is a guard on a script, in a synctest bubble, with all that it said.
type rig struct {
	*Guard
	t *testing.T
	// cancel ends the guard's context.
	cancel context.CancelFunc

	mu        sync.Mutex
	events    []Event
	log       bytes.Buffer
	shutdowns []time.Duration
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

// newRig starts a guard. Its Shutdown only notes the time, unless it is a dry run.
func newRig(t *testing.T, opts Options, play script) *rig {
	t.Helper()
	return newRigOn(t, opts, play)
}

func newRigOn(t *testing.T, opts Options, play engine.Sampler) *rig {
	t.Helper()
	r, began := &rig{t: t}, time.Now()
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.NewTextHandler(r, nil))
	}
	shutdown := opts.Restart.Shutdown
	opts.Restart.Shutdown = func(cause error) {
		r.mu.Lock()
		r.shutdowns = append(r.shutdowns, time.Since(began))
		r.mu.Unlock()
		if shutdown != nil {
			shutdown(cause)
		}
	}
	opts.DisableTrace = true // the tracer runs on the real clock
	opts, err := opts.withDefaults()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	r.Guard, r.cancel = startOn(ctx, &opts, play), cancel
	r.Subscribe(func(_ context.Context, e Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	})
	t.Cleanup(r.Stop)
	return r
}

func startOn(ctx context.Context, opts *Options, sampler engine.Sampler) *Guard {
	config := opts.engineConfig()
	// A script has no descriptors or children for a census to find.
	_ = config.Target.Close()
	config.Sampler, config.Target.Kernel = sampler, target.Kernel{}
	return &Guard{engine.Start(ctx, config)}
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) kind(kind EventKind) []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e Event) bool { return e.Kind != kind })
}

// failures leaves out the report that the rig's process ignores Shutdown.
func (r *rig) failures() []Event {
	return slices.DeleteFunc(r.kind(EventFailure), func(e Event) bool { return strings.Contains(e.Message, "after Shutdown was called") })
}

// one returns the only event of a kind.
func (r *rig) one(kind EventKind) Event {
	r.t.Helper()
	events := r.kind(kind)
	if len(events) != 1 {
		r.t.Fatalf("got %d %s events, want 1; the log:\n%s", len(events), kind, r.lines(""))
	}
	return events[0]
}

func (r *rig) lines(containing string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(strings.Lines(r.log.String())), func(l string) bool { return !strings.Contains(l, containing) })
}

// warnings leaves out the reminders.
func (r *rig) warnings() []string {
	return slices.DeleteFunc(r.lines("level=WARN"), func(l string) bool { return strings.Contains(l, `msg="reminder: `) })
}

func (r *rig) finding(resource Resource) Finding {
	f, _ := r.Status().Finding(resource)
	return f
}

// restartedBy checks for one Shutdown, late in a life of the given length but in time, and returns its age.
func (r *rig) restartedBy(life time.Duration) time.Duration {
	r.t.Helper()
	r.mu.Lock()
	shutdowns := slices.Clone(r.shutdowns)
	r.mu.Unlock()
	if len(shutdowns) != 1 || shutdowns[0] < life*85/100 || shutdowns[0] > life-defaultShutdownTime {
		r.t.Fatalf("Shutdown at %v in a life of %v; the log:\n%s", shutdowns, life, r.lines(""))
	}
	return shutdowns[0]
}

func (r *rig) neverRestarted() {
	r.t.Helper()
	r.mu.Lock()
	shutdowns := slices.Clone(r.shutdowns)
	r.mu.Unlock()
	if len(shutdowns) > 0 || r.Err() != nil || r.Ready() != nil {
		r.t.Fatalf("Shutdown at %v, Err %v, Ready %v; want no restart", shutdowns, r.Err(), r.Ready())
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q lacks %q", got, part)
		}
	}
}
