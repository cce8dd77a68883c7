package blame_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// heapProcess samples finely, so that a few MiB stand for a few hundred.
func heapProcess(t *testing.T, config blame.Config) *process {
	rate := runtime.MemProfileRate
	runtime.MemProfileRate = 16 << 10
	t.Cleanup(func() { runtime.MemProfileRate = rate })
	runtime.GC()
	runtime.GC()
	s := newProcess(t, config)
	s.collect()
	return s
}

func (s *process) leakHeap() {
	var kept [][]byte
	s.every(10*ms, func() {
		kept = append(kept, make([]byte, 10<<10)) // guilty
	})
}

// churn updates a cache between collections. What is replaced during one outlives it, and at this speed that would be more than the leak.
func (s *process) churn(update func()) {
	s.every(10*ms, func() {
		s.collecting.Lock()
		defer s.collecting.Unlock()
		update()
	})
}

func TestMapBesideACacheThatIsFilledAndThenUpdated(t *testing.T) {
	s := heapProcess(t, blame.Config{})
	defer s.end()
	cache := make([][]byte, 4000)
	for i := range cache {
		cache[i] = make([]byte, 4<<10) // innocent
	}
	// The profile is two collections behind, and would otherwise show the filling as a rise.
	runtime.GC()
	runtime.GC()
	s.churn(func() {
		for range 10 { // four times the leak
			cache[rand.N(len(cache))] = make([]byte, 4<<10) // innocent
		}
	})
	s.leakHeap()
	s.wantGuilty(s.settle(heap).Found[heap].Suspects, "where the memory was made")
}

func TestMapBesideAChurningCacheOfLikeObjects(t *testing.T) {
	s := heapProcess(t, blame.Config{})
	defer s.end()
	cache := make([][]byte, 2000)
	var updates atomic.Int64
	s.churn(func() {
		for range 100 {
			cache[updates.Add(1)%int64(len(cache))] = make([]byte, 10<<10) // innocent
		}
	})
	for updates.Load() < 2*int64(len(cache)) {
		time.Sleep(ms)
	}
	runtime.GC()
	runtime.GC()
	s.leakHeap()
	s.wantGuilty(s.settle(heap).Found[heap].Suspects)
}

func TestAllocationDeepInsideALibrary(t *testing.T) {
	s := heapProcess(t, blame.Config{})
	defer s.end()
	const depth = 20
	document := []byte(strings.Repeat("[", depth) + `"` + strings.Repeat("x", 10<<10) + `"` + strings.Repeat("]", depth))
	var kept []any
	s.every(10*ms, func() {
		var value any
		_ = json.NewDecoder(bytes.NewReader(document)).Decode(&value) // guilty
		kept = append(kept, value)
	})
	r := s.until(func(r blame.Report) bool { return len(r.Found[heap].Suspects) > 0 && r.Settled }, heap)
	s.wantGuilty(r.Found[heap].Suspects, "json.(*Decoder).Decode")
}

func counting(name string, step float64, resources ...model.Resource) model.Census {
	var takes atomic.Int64
	return model.Census{Name: name, Resources: resources, Take: func(context.Context) ([]model.Tally, error) {
		return []model.Tally{
			{Group: "Pod", Amount: 90000},
			{Group: "Job", Amount: 1000 + step*float64(takes.Add(1)), Detail: "finished", Advice: "delete them"},
		}, nil
	}}
}

func TestUsersCensusesArePlacedByWhatTheyExplain(t *testing.T) {
	s := heapProcess(t, blame.Config{Censuses: []model.Census{
		counting("tenants", 0.1), counting("sessions", 3), counting("cached objects", 100), counting("nodes", 5, "app:nodes"),
	}})
	defer s.end()
	s.leakHeap()
	s.until(func(r blame.Report) bool {
		return slices.ContainsFunc(r.Found[heap].Suspects, func(s model.Suspect) bool { return strings.HasPrefix(s.What, "sessions") })
	}, heap, "app:nodes")
	r := s.settle(heap, "app:nodes")
	s.wantGuilty(r.Found[heap].Suspects)
	var whats []string
	for _, suspect := range slices.Concat(r.Found[heap].Suspects[1:], r.Found["app:nodes"].Suspects) {
		if !strings.HasPrefix(suspect.What, "heap") {
			whats = append(whats, suspect.What)
		}
	}
	if want := []string{"cached objects: Job (finished)", "sessions: Job (finished)", "nodes: Job (finished)"}; !slices.Equal(whats, want) {
		t.Errorf("got %q, want %q", whats, want)
	}
}

func TestBrokenCensusesHoldNothingUp(t *testing.T) {
	s := heapProcess(t, blame.Config{Censuses: []model.Census{
		{Name: "slow things", Take: func(ctx context.Context) ([]model.Tally, error) { <-ctx.Done(); return nil, ctx.Err() }},
		{Name: "broken things", Take: func(context.Context) ([]model.Tally, error) { return nil, errors.New("no cache") }},
	}})
	defer s.end()
	s.leakHeap()
	r := s.until(func(r blame.Report) bool { return len(r.Found[heap].Suspects) > 0 && !r.Found[heap].Suspects[0].Weak }, heap)
	s.wantGuilty(r.Found[heap].Suspects)
	if want := []string{"the census of broken things: no cache"}; !slices.Equal(r.Notes, want) {
		t.Errorf("the notes are %q, want %q", r.Notes, want)
	}
}

func TestLargestHeapSites(t *testing.T) {
	const size = 4 << 20 // eight times the sampling rate, so hardly scaled
	var kept [8][]byte
	for i := range kept {
		kept[i] = make([]byte, size) // guilty
	}
	runtime.GC()
	runtime.GC()
	list := source.LargestHeapSites(self.WithoutKernel(nil), []string{thisPackage}, 2)
	(&process{T: t}).wantGuilty(list)
	if got := list[0].Growth / size; got < 6.9 || got > 8.4 || len(list) > 2 {
		t.Errorf("%d sites, the first with %.2f objects; want at most 2, and 8", len(list), got)
	}
	runtime.KeepAlive(&kept)
}

func TestACacheWhoseEntriesMoveBetweenLinesDoesNotGrow(t *testing.T) {
	s := heapProcess(t, blame.Config{})
	defer s.end()
	cache := make([][]byte, 3000)
	for i := range cache {
		cache[i] = make([]byte, 3<<10+rand.N(2000)) // innocent
	}
	runtime.GC()
	runtime.GC()
	var updates atomic.Int64
	s.churn(func() {
		for range 20 {
			cache[int(updates.Add(1))%len(cache)] = bytes.Repeat([]byte("x"), 4<<10) // innocent
		}
	})
	s.leakHeap()
	s.until(func(r blame.Report) bool {
		list := r.Found[heap].Suspects
		// In the first few samples, a fall can fail to match its rise by chance.
		sure := len(list) > 0 && !list[0].Weak && list[0].Growth > 1<<20
		if sure {
			s.wantGuilty(list[:1])
		}
		return t.Failed() || (sure && int(updates.Load()) > 3*len(cache)/2)
	}, heap)
}
