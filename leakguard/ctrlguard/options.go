package ctrlguard

import (
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/leakguard/go-leakguard/leakguard"
)

// Options configure [Run]. The zero value observes, reports and finds holders,
// and never restarts.
type Options struct {
	// Restart has the manager stopped before a leak reaches its limit. Growth that
	// an informer's store holds is no cause, since a restart would only refill it.
	Restart bool

	// Guard is passed to [leakguard.Start]. A Logger, Dir, Holders or Restart.Permit
	// that is set here replaces the one that Run would supply. Censuses, OnEvent and
	// Restart.Shutdown are used as well as Run's own.
	Guard leakguard.Options

	// Report says where to serve the report page: a path on the manager's metrics
	// server, such as "/debug/leakguard", or a loopback address, such as
	// "127.0.0.1:8082". The page has no authentication of its own, so by default it
	// is not served. Give a path only if the metrics server authenticates. Its readers
	// then need a nonResourceURLs rule for it, as they do for /metrics.
	Report string

	// Without lists the parts to leave out.
	Without []Part

	// Registry is used by [Metrics] and [SeriesCensus]: [metrics.Registry] by default.
	Registry metrics.RegistererGatherer

	// Lease is the name of the Lease, in the pod's namespace, through which
	// [Turns] are taken: "leakguard-restart" by default. All the guarded
	// controllers of a namespace share it, unless they are given their own.
	Lease string

	// OnStart is given the guard before the manager starts, for otelguard.Register or a
	// use of your own. Its stop, which may be nil, is called after the manager has
	// stopped. Errors and panics are logged. Run waits 10 s at most for each, and for
	// OnStart only until its context ends. OnStart is not called if Guard is invalid
	// or LEAKGUARD_DISABLE has switched the guard off.
	OnStart func(*leakguard.Guard) (stop func() error, err error)
}

// A Part is one of the things that [Run] sets up. Later releases may add parts.
type Part string

// The parts.
const (
	// Metrics registers the guard's metrics.
	Metrics Part = "metrics"
	// SeriesCensus counts the registry's series, to name a metric whose labels leak.
	// It runs the registry's collectors as a scrape does, even if nothing scrapes.
	SeriesCensus Part = "series census"
	// Holders searches for what holds a growing heap. Without it, the growth of an
	// informer's store cannot be told from a leak.
	Holders Part = "holders"
	// Evidence finds a Dir: /var/run/leakguard, or else one in the temporary directory,
	// where it keeps 8 MiB by default.
	Evidence Part = "evidence"
	// Events puts the guard's warnings on the pod. One that stands is renewed every
	// 30 minutes, as a series. Without the right to patch, each renewal is a new Event.
	Events Part = "events"
	// Readiness fails the manager's readiness probe when a restart goes ahead.
	Readiness Part = "readiness"
	// Relearn takes the growth that follows an election for a warm-up.
	Relearn Part = "relearn"
	// Turns has replicas restart one at a time. A few minutes before its restart is
	// due, a replica notes its deadline on a Lease. It stays up until shortly before
	// that, unless a replica with a later deadline needs it to go first.
	//
	// The turn is kept until the pod's next process has been up for 15 s, or for 5
	// minutes at most. It is up once its informers have listed and the manager's
	// readiness checks pass, which Run calls itself. If the pod may get itself, its Ready
	// condition must be true as well. The kustomize component does not grant that right.
	Turns Part = "turns"
)

var parts = []Part{Metrics, SeriesCensus, Holders, Evidence, Events, Readiness, Relearn, Turns}
