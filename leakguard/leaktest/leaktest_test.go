package leaktest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/leakguard/leaktest"
)

// A spy keeps a failure instead of failing the test.
type spy struct {
	testing.TB
	failure string
}

func (s *spy) Error(args ...any)                 { s.failure += fmt.Sprint(args...) }
func (s *spy) Errorf(format string, args ...any) { s.failure += fmt.Sprintf(format, args...) }
func (s *spy) Failed() bool                      { return s.failure != "" }

// wantFailure checks that the first place in the failure is the line that ends in marker.
func wantFailure(t *testing.T, o leaktest.Options, f func(), marker string, words ...string) {
	t.Helper()
	s := &spy{TB: t}
	began := time.Now()
	o.OwnPackages = []string{reflect.TypeFor[spy]().PkgPath()} // it lies within the guard's own module
	o.Check(s, f)
	t.Logf("after %v:\n%s", time.Since(began).Round(time.Millisecond), s.failure)

	source, err := os.ReadFile("leaktest_test.go")
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(source), "// "+marker+"\n")
	place := fmt.Sprintf("leaktest_test.go:%d: ", strings.Count(before, "\n")+1)
	if lines := strings.Split(s.failure, "\n"); len(lines) < 3 || !strings.Contains(lines[2], place) {
		t.Errorf("the first place is not %s", place)
	}
	for _, word := range words {
		if !strings.Contains(s.failure, word) {
			t.Errorf("the failure lacks %q", word)
		}
	}
}

// repeat runs a test once, or a hundred times in the full suite.
func repeat(t *testing.T, test func(t *testing.T)) {
	runs := 1
	if os.Getenv("LEAKGUARD_E2E_FULL") == "1" {
		runs = 100
	}
	for i := range runs {
		t.Run(fmt.Sprint(i+1), test)
	}
}

func serve(t *testing.T) (*http.Client, string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	t.Cleanup(server.Close)
	return server.Client(), server.URL
}

func fetch(t *testing.T, client *http.Client, url string) {
	resp, err := client.Get(url)
	if err != nil {
		t.Error(err)
		return
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		t.Error(err)
	}
}

func TestProbeLeak(t *testing.T) {
	client, url := serve(t)
	var bodies []io.Closer
	t.Cleanup(func() {
		for _, body := range bodies {
			body.Close()
		}
	})
	words := []string{" goroutines", "close the response body"}
	if runtime.GOOS == "linux" {
		words = append(words, " descriptors", "TCP sockets to "+strings.TrimPrefix(url, "http://"))
	}
	wantFailure(t, leaktest.Options{}, func() {
		fetch(t, client, url)
		//nolint:bodyclose // The leak.
		resp, err := client.Get(url) // probe
		if err != nil {
			t.Fatal(err)
		}
		bodies = append(bodies, resp.Body)
		fetch(t, client, url)
	}, "probe", words...)
}

func TestFixedProbe(t *testing.T) {
	repeat(t, func(t *testing.T) {
		client, url := serve(t)
		leaktest.Check(t, func() { fetch(t, client, url) })
	})
}

func TestPoolThatFillsOnce(t *testing.T) {
	repeat(t, func(t *testing.T) {
		const size = 40
		var workers sync.WaitGroup
		var files []*os.File
		var buffers [][]byte
		stop := make(chan struct{})
		leaktest.Check(t, func() {
			if len(files) == size {
				return
			}
			f, err := os.Open(os.DevNull)
			if err != nil {
				t.Fatal(err)
			}
			files, buffers = append(files, f), append(buffers, make([]byte, 64<<10))
			workers.Go(func() { <-stop })
		})
		close(stop)
		workers.Wait()
		for _, f := range files {
			f.Close()
		}
	})
}

func TestConnectionPoolThatFillsOnce(t *testing.T) {
	repeat(t, func(t *testing.T) {
		client, url := serve(t)
		client.Transport.(*http.Transport).MaxIdleConnsPerHost = 16
		leaktest.Options{Calls: 200}.Check(t, func() {
			var requests sync.WaitGroup
			for range 8 {
				requests.Go(func() { fetch(t, client, url) })
			}
			requests.Wait()
		})
	})
}

func TestGoroutinesThatAreSlowToEnd(t *testing.T) {
	var sleepers sync.WaitGroup
	defer sleepers.Wait()
	leaktest.Options{Calls: 100}.Check(t, func() { sleepers.Go(func() { time.Sleep(500 * time.Millisecond) }) })
}

func TestRareGoroutineLeak(t *testing.T) {
	stop, calls := make(chan struct{}), 0
	defer close(stop)
	wantFailure(t, leaktest.Options{}, func() {
		if calls++; calls%50 == 0 {
			go func() {
				<-stop // rare
			}()
		}
	}, "rare", "each call leaves 0.0") // 0.02, give or take one goroutine in the calls that were measured
}

func TestSmallHeapLeak(t *testing.T) {
	rate := runtime.MemProfileRate
	type node struct {
		next *node
		_    [56]byte
	}
	var list *node
	cache, calls := make([][]byte, 500), 0
	wantFailure(t, leaktest.Options{}, func() {
		calls++
		cache[calls%len(cache)] = make([]byte, 4096)
		list = &node{next: list} // small
	}, "small", "of heap")
	if runtime.MemProfileRate != rate {
		t.Errorf("MemProfileRate was left at %d", runtime.MemProfileRate)
	}
}

// The tests with a slow function run in a bubble, so its delays take no real time.
func TestLeakThatGrowsInSteps(t *testing.T) {
	var m map[int][4]int
	var list [][4]int
	toMap := func() { m[len(m)] = [4]int{} }
	toSlice := func() { list = append(list, [4]int{}) }
	for name, tc := range map[string]struct {
		add   func()
		delay time.Duration
		calls int
	}{
		"slow map":   {toMap, 5 * time.Millisecond, 0},
		"flat map":   {toMap, 0, 3000}, // between two doublings at the last call
		"flat slice": {toSlice, 0, 1450},
	} {
		m, list = map[int][4]int{}, nil
		synctest.Test(t, func(t *testing.T) {
			s := &spy{TB: t}
			leaktest.Options{Calls: tc.calls}.Check(s, func() {
				time.Sleep(tc.delay)
				tc.add()
			})
			if !strings.Contains(s.failure, "of heap") {
				t.Errorf("%s: the failure is %q, want a heap leak", name, s.failure)
			}
		})
	}
}

// Churn makes a map of this size take a step long after it is full.
func TestBoundedMapThatStepsUpLate(t *testing.T) {
	m, next := map[int][4]int{}, 0
	leaktest.Check(t, func() {
		m[next] = [4]int{}
		delete(m, next-1500)
		next++
	})
}

// slowRing returns a slow function that fills a cache of a thousand entries.
func slowRing(delay time.Duration) func() {
	ring, next := make([][]byte, 1000), 0
	return func() {
		time.Sleep(delay)
		ring[next%len(ring)] = make([]byte, 256)
		next++
	}
}

func TestSlowFunctionGetsTimeToFillACache(t *testing.T) {
	for _, delay := range []time.Duration{3 * time.Millisecond, 25 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) { leaktest.Check(t, slowRing(delay)) })
	}
}

func TestSlowFunctionThatKeepsNothingGetsNoMoreTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		leaktest.Check(t, func() {
			time.Sleep(3 * time.Millisecond)
			calls++
		})
		if calls >= 4000 {
			t.Errorf("%d calls, want it to stop early", calls)
		}
	})
}

type spyWithDeadline struct {
	spy
	deadline time.Time
}

func (s *spyWithDeadline) Deadline() (time.Time, bool) { return s.deadline, true }

func TestSaysWhenTimeRanOut(t *testing.T) {
	for _, tc := range []struct{ delay, timeLeft time.Duration }{
		{100 * time.Millisecond, time.Hour},
		{10 * time.Millisecond, 8 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &spyWithDeadline{spy{TB: t}, time.Now().Add(tc.timeLeft)}
			leaktest.Check(s, slowRing(tc.delay))
			if late := time.Since(s.deadline); late > 0 || !strings.Contains(s.failure, "time ran out") {
				t.Errorf("%v: ended %v after the deadline, with the failure %q", tc, late, s.failure)
			}
		})
	}
}

func TestFileLeak(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("descriptors are watched only on Linux")
	}
	path := filepath.Join(t.TempDir(), "report.txt")
	wantFailure(t, leaktest.Options{Calls: 100}, func() {
		f, err := os.Create(path) // file
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
	}, "file", "leaves 1 descriptor", "report.txt")
}

func TestBadUse(t *testing.T) {
	for want, check := range map[string]func(testing.TB){
		"is nil":      func(t testing.TB) { leaktest.Check(t, nil) },
		"at least 10": func(t testing.TB) { leaktest.Options{Calls: -1}.Check(t, func() {}) },
	} {
		s := &spy{TB: t}
		if check(s); !strings.Contains(s.failure, want) {
			t.Errorf("the failure is %q, want %q", s.failure, want)
		}
	}
}

func TestStopsWhenTheFunctionFails(t *testing.T) {
	s, calls := &spy{TB: t}, 0
	leaktest.Check(s, func() {
		if calls++; calls == 3 {
			s.Error("broken")
		}
	})
	if calls != 3 || s.failure != "broken" {
		t.Errorf("%d calls and the failure %q, want 3 and only the function's own", calls, s.failure)
	}
}
