package leakguard

import (
	"context"
	"log/slog"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// Options configure a [Guard]. The zero value observes and logs: it writes no
// file and never restarts.
//
// Every function in Options is called off the sampling goroutine. One that
// blocks or panics stops neither sampling nor a restart. A panic, and a gauge or
// census that takes too long, is reported in an [EventFailure].
//
// Operators can override some options without recompiling:
//
//	LEAKGUARD_DISABLE=true   Start returns an inert guard
//	LEAKGUARD_DRY_RUN=true   Restart.DryRun
//	LEAKGUARD_HOLDERS=false  Holders is ignored
//	LEAKGUARD_DIR=/evidence  Dir
//	LEAKGUARD_INTERVAL=30s   Interval
//	LEAKGUARD_LIMITS=memory=512Mi,fds=1000
//
// An amount is a number or a quantity, such as 512Mi, 512MiB or 1G. An empty variable
// counts as unset. A bad value, or a misspelt name such as LEAKGUARD_DRYRUN, is logged
// and ignored, and makes restarts a dry run.
type Options struct {
	// Interval is the time between samples: 10 s by default, and at least 1 ms.
	// It changes no other time. In the first minutes, and when headroom is
	// short or shrinking fast, memory is also checked between samples.
	Interval time.Duration

	// Speedup is for demos and tests. It divides every default time, the default
	// Interval included, so at 500 the same verdicts come at 20 ms a sample. Times
	// that you set, and all rates and forecasts, stay in real time. It is 1 by
	// default, and at least that. Slow set-up work looks like a long rise, so
	// finish it before Start, or call [Guard.Relearn] after it.
	Speedup float64

	// Caution trades earliness against certainty, from 0.5 to 4. The default is 1;
	// more makes the guard wait for more growth before it says [Leak].
	Caution float64

	// Dir is where evidence and the flight record go. It is created if needed.
	// An emptyDir suits it, as that outlives the container. If Dir is empty,
	// no file is written.
	Dir string

	// MaxBundles caps the number of evidence bundles in Dir: 10 by default, and
	// at least 2, since the first and the latest are kept.
	MaxBundles int

	// MaxEvidenceBytes caps the bundles' total size: 64 MiB by default.
	MaxEvidenceBytes int64

	// Logger receives the guard's lines. If it is nil, [slog.Default] does.
	// For logr, klog or zap, use logr.ToSlogHandler; warnings may then appear as info.
	Logger *slog.Logger

	// OnEvent is called with each [Event], in order. [Guard.Subscribe] adds
	// more listeners.
	OnEvent func(context.Context, Event)

	// Limits are budgets, in bytes or counts. The tighter of a budget and a
	// discovered limit applies, to restarts too: a leak is restarted before its budget.
	// A budget that the process was above throughout a rise does not make that a leak.
	Limits map[Resource]float64

	// Gauges are the application's own numbers to watch.
	Gauges []Gauge

	// Censuses are the application's own tallies, for finding what grows.
	Censuses []Census

	// Holders switches on the search for what holds a growing heap. Set it to heapguard.New().
	Holders HolderSearch

	// OwnPackages lists import path prefixes that count as your own code when
	// a line is named, besides the main module and package main.
	OwnPackages []string

	// DisableTrace stops the guard from using the execution tracer, which it
	// otherwise does for short spells while a resource grows. It uses the
	// runtime's one flight recorder, so /debug/pprof/trace keeps working, but
	// starting another recorder during a spell fails. Set this if your program
	// has a flight recorder of its own.
	DisableTrace bool

	// Restart switches graceful restarts on.
	Restart RestartOptions
}

// RestartOptions say whether and how the guard restarts the process before a
// leak reaches its limit.
//
// The steps are: jitter, Permit, a last look for the cause, evidence, readiness
// off and Drain, the termination message, Shutdown. Each is cut short if it would
// use up the time that is left.
type RestartOptions struct {
	// Shutdown begins the application's graceful shutdown, and switches restarts
	// on. The cancel function of [context.WithCancelCause] fits. It is called
	// at most once, with a [*RestartError].
	Shutdown func(cause error)

	// Permit is asked before a restart, for example so that replicas take turns.
	// Nil means go. An error means not yet, and it is asked again. It delays and
	// cannot veto: at the context's deadline, the last safe moment, the restart
	// goes ahead and the event says so. A restart that is foreseen asks a few
	// minutes before that, which leaves time for one other replica's turn.
	Permit func(context.Context) error

	// DryRun only says when the guard would have restarted. It needs no
	// Shutdown, and calls neither that nor Permit.
	DryRun bool

	// Jitter is the longest random wait before a restart, which keeps replicas
	// that leak alike apart: 1 minute by default. A negative value means none.
	Jitter time.Duration

	// Drain is how long to stay up after readiness goes off, so that traffic
	// moves away first: 5 s by default. A negative value means none.
	Drain time.Duration

	// ShutdownTime is how long the application needs to shut down. The guard
	// leaves that much time before the limit: 30 s by default.
	ShutdownTime time.Duration

	// ExitAfter, if set, ends the process with status 1 when it is still running
	// this long after Shutdown was called. The timer outlives [Guard.Stop]. Without
	// it, a process that outlives ShutdownTime is only reported, in an [EventFailure].
	ExitAfter time.Duration

	// TerminationLog is the file that receives the cause, for kubectl describe.
	// By default it is /dev/termination-log, if that exists.
	TerminationLog string

	// MaxRestarts is how many restarts are allowed within Window, over all the
	// lives recorded in Dir: 3 by default. Further ones are refused.
	MaxRestarts int

	// Window is the span of MaxRestarts: 1 hour by default.
	Window time.Duration
}

// A HolderSearch finds what holds a growing heap. Only package heapguard provides one.
type HolderSearch interface{ model.HolderSearch }

// A Gauge is one of the application's own numbers, such as nodes launched. It
// gets verdicts like any resource, but never causes a restart. Give a small
// count a budget: without one, it must grow by about 200 to be a leak.
type Gauge struct {
	// Name makes the resource "app:<Name>". Its budget goes in [Options.Limits].
	Name string
	// Unit is [Count] by default.
	Unit Unit
	// Read is called once an interval, and never concurrently with itself.
	// It gets the interval, or 2 s if that is longer. While it fails, the resource is [Unavailable].
	Read func(context.Context) (float64, error)
}

// A Census counts something of the application's by group, such as cached
// objects by kind. The guard takes it early, and again while a resource grows,
// and reports the groups that grew throughout as suspects.
type Census struct {
	// Name says what is counted, in the plural: "cached objects".
	Name string
	// Resources are those whose growth it may explain: [Heap] and [Memory] by default.
	Resources []Resource
	// Take counts the groups. It is never called concurrently with itself.
	Take func(context.Context) ([]Tally, error)
	// Cost is set by promguard and ctrlguard, whose censuses count without copying. Without
	// it, the guard allows for a Take that copies all that the heap has gained since the
	// last. Set it to nil if you replace their Take with one that does more.
	Cost CensusCost
}

// A CensusCost tells the guard how much memory a [Census] needs. Only this module's packages provide one.
type CensusCost interface{ model.Quoter }

// A Tally is one group of a [Census].
type Tally struct {
	// Group identifies the group from one census to the next: "batch/v1 Job".
	Group string
	// Amount is its size now.
	Amount float64
	// Detail, if set, is shown after the group's name. It may change over time.
	Detail string
	// Advice, if set, is one sentence on what to do if this group keeps growing.
	Advice string
}
