package leaktest_test

import (
	"context"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/leakguard/leaktest"
)

func needWalk(t *testing.T) {
	if err := heapwalk.Supported(); err != nil {
		t.Skip(err)
	}
}

// failureOf makes 100 calls, and counts this package as a library unless o says otherwise.
func failureOf(t testing.TB, o leaktest.Options, f func()) string {
	s := &spy{TB: t}
	o.Calls = 100
	o.Check(s, f)
	return s.failure
}

func ownPackage() []string { return []string{reflect.TypeFor[spy]().PkgPath()} }

// quietly runs a test whose log is kept in memory even with -v.
func quietly(test func(testing.TB)) {
	testing.Benchmark(func(b *testing.B) {
		test(b)
		b.SkipNow()
	})
}

// A service is reached through an interface, so that the walk knows its type.
type service struct {
	recent, forgotten map[int]*[1024]byte
	cache             *lruCache
}

var current interface{ handle() }

func start(t testing.TB, s *service) {
	current = s
	t.Cleanup(func() { current = nil })
}

func (s *service) handle() {
	if s.recent != nil {
		s.recent[len(s.recent)] = new([1024]byte)
	}
	if s.forgotten != nil {
		s.forgotten[len(s.forgotten)] = new([1024]byte)
	}
	if c := s.cache; c != nil {
		c.entries[len(c.entries)] = make([]byte, 8<<10)
	}
}

type lruCache struct {
	MaxEntries int
	entries    map[int][]byte
}

func TestTheTestsLogIsNoLeak(t *testing.T) {
	needWalk(t)
	line := strings.Repeat("x", 4<<10)
	check := func() (failure string) {
		quietly(func(tb testing.TB) { failure = failureOf(tb, leaktest.Options{}, func() { tb.Log(line) }) })
		return failure
	}
	if failure := check(); failure != "" {
		t.Error(failure)
	}
	t.Setenv("LEAKGUARD_HOLDERS", "false")
	if failure := check(); !strings.Contains(failure, "as the heap was not walked") {
		t.Errorf("without a walk, the failure is %q", failure)
	}
}

func TestWhatTheFrameworkOnlyLeadsToStillCounts(t *testing.T) {
	var failure string
	quietly(func(tb testing.TB) {
		failure = failureOf(tb, leaktest.Options{}, func() {
			context.AfterFunc(context.WithValue(tb.Context(), spy{}, new([1024]byte)), func() {})
		})
	})
	if !strings.Contains(failure, "of heap") {
		t.Errorf("the failure is %q", failure)
	}
}

func TestOnlyALibrarysCacheWithABoundIsNoLeak(t *testing.T) {
	needWalk(t)
	for name, tc := range map[string]struct {
		bound int
		own   []string
		leaks bool
	}{
		"bounded":    {bound: 4096},
		"no bound":   {leaks: true},
		"a vast one": {bound: math.MaxInt32, leaks: true},
		"the user's": {bound: 4096, own: ownPackage(), leaks: true},
	} {
		t.Run(name, func(t *testing.T) {
			// The accepted holder makes the failure come from the survey, which is quick.
			start(t, &service{cache: &lruCache{tc.bound, map[int][]byte{}}, recent: map[int]*[1024]byte{}})
			failure := failureOf(t, leaktest.Options{OwnPackages: tc.own, Accept: []string{"leaktest_test.service.recent"}}, current.handle)
			if (failure != "") != tc.leaks || strings.Contains(failure, "lruCache.entries") != tc.leaks {
				t.Errorf("the failure is %q", failure)
			}
		})
	}
}

func TestALeakIsNamedBesideLargerGrowthThatIsAccepted(t *testing.T) {
	needWalk(t)
	start(t, &service{cache: &lruCache{entries: map[int][]byte{}}, forgotten: map[int]*[1024]byte{}})
	failure := failureOf(t, leaktest.Options{OwnPackages: ownPackage(), Accept: []string{"leaktest_test.service.cache"}}, current.handle)
	t.Log(failure)
	for word, want := range map[string]bool{
		"each call leaves 1": true, "leaktest_test.service.forgotten holds": true, "(*service).handle": true, "lruCache": false,
	} {
		if strings.Contains(failure, word) != want {
			t.Errorf("the failure has %q: %t", word, !want)
		}
	}
}

var history [][]byte

func TestAVariableIsAcceptedByTheNameInItsFailure(t *testing.T) {
	needWalk(t)
	t.Cleanup(func() { history = nil })
	remember := func() { history = append(history, make([]byte, 4<<10)) }
	failure := failureOf(t, leaktest.Options{OwnPackages: ownPackage()}, remember)
	_, name, _ := strings.Cut(failure, "held through ")
	name, _, _ = strings.Cut(name, "\n")
	history = nil
	if again := failureOf(t, leaktest.Options{OwnPackages: ownPackage(), Accept: []string{name}}, remember); name == "" || again != "" {
		t.Errorf("after %q it fails with %q", failure, again)
	}
}

// An oldGinkgoTB is like GinkgoTB() of Ginkgo 2.22: any method that it lacks panics.
type oldGinkgoTB struct{ spy }

func (*oldGinkgoTB) Helper()    {}
func (*oldGinkgoTB) Log(...any) {}

func TestATBWithoutContext(t *testing.T) {
	tb, stop := new(oldGinkgoTB), make(chan struct{})
	defer close(stop)
	leaktest.Options{Calls: 100}.Check(tb, func() { go func() { <-stop }() })
	if !strings.Contains(tb.failure, "goroutine") {
		t.Errorf("the failure is %q", tb.failure)
	}
}
