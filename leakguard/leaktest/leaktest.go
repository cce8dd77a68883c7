// Package leaktest fails a test if calling a function again and again leaks
// descriptors, goroutines or heap, and names the line that leaks.
//
//	func TestProbeDoesNotLeak(t *testing.T) {
//		leaktest.Check(t, func() { checkWebhook(server.URL) })
//	}
//
// It asks whether use grows with the number of calls, not whether it is higher
// afterwards than before. So a connection pool or a cache that fills once needs
// no list of things to ignore, as long as it is full by about half of the calls.
//
// Some of the heap never counts: what package testing, Ginkgo and Gomega keep for
// their reports, a library's LRU cache that has a bound, client-go's Events, HTTP/2's
// header tables, a histogram's buckets, and the holders in [Options.Accept]. To tell
// those apart it walks the heap as package heapguard does. Where that cannot be done,
// or LEAKGUARD_HOLDERS is false, they count too. In Ginkgo, pass GinkgoTB().
//
// It measures the whole process, so do not use it in a parallel test. What the
// function hands to t.Cleanup is kept until the test ends, and counts as a leak.
//
// It forces garbage collections, so it does not report a dropped file that a
// finalizer closes. After it has found a heap leak it lowers
// [runtime.MemProfileRate] for a moment, to find the line. Descriptors are watched
// only on Linux.
package leaktest

import (
	"cmp"
	"testing"
	"time"
)

const (
	// defaultCalls lets a cache of a thousand entries fill and be seen to be full.
	defaultCalls = 4000
	// defaultDuration keeps a test short, but never below leastCalls.
	defaultDuration = 2 * time.Second
	leastCalls      = 100
	// longestDuration takes its place while only the heap grows.
	longestDuration = time.Minute
	// fewestCalls gives the checkpoints that a verdict needs.
	fewestCalls = 10
)

// Options adjust a check. The zero value is what [Check] uses.
type Options struct {
	// Calls is how many calls the verdict rests on, at least 10. Raise it for a
	// pool or cache that is slow to fill, or for a rare leak. By default it is
	// 4,000, or as many as fit in two seconds, but no fewer than 100. While only
	// the heap grows, the two seconds stretch to a minute.
	//
	// A map or slice grows in steps, so if the heap stepped up late, a check goes
	// on to about twice Calls, and to five times if it steps up again. Neither
	// extension goes past half of the time to the test's deadline.
	//
	// A check stops early if the process grows by 2,000 descriptors, 50,000
	// goroutines or 512 MiB, unless Calls is set. After finding a leak it makes
	// some more calls, to find the line.
	Calls int
	// OwnPackages are import-path prefixes that count as your own code, besides the
	// module under test.
	OwnPackages []string
	// Accept names the holders whose growth is no leak, as a failure names them, such
	// as "controller.Reconciler.recent". Any step of its "held through" path will do.
	Accept []string
}

// Check calls f many times, one call after another, and fails the test if
// descriptors, goroutines or live heap keep growing with the calls. The failure
// says what grows, by how much a call, and at which line.
//
// If f fails the test, Check stops calling it.
func Check(t testing.TB, f func()) {
	t.Helper()
	Options{}.Check(t, f)
}

// Check is like the function [Check], with these options.
func (o Options) Check(t testing.TB, f func()) {
	t.Helper()
	switch {
	case f == nil:
		t.Error("leaktest: the function is nil")
		return
	case o.Calls != 0 && o.Calls < fewestCalls:
		t.Errorf("leaktest: Options.Calls is %d, but a trend takes at least %d calls", o.Calls, fewestCalls)
		return
	}
	s := newSoak(t, f, o)
	defer s.close()
	if s.process == nil {
		t.Log("leaktest: descriptors are not watched, since there is no /proc")
	}
	leaks, err := s.run(cmp.Or(o.Calls, defaultCalls))
	switch {
	case err != nil:
		t.Errorf("leaktest: %v", err)
	case len(leaks) > 0:
		calls := s.calls
		t.Error(describe(calls, s.cutShort, leaks, s.explain(leaks, o.OwnPackages)))
	}
}
