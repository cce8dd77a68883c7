package blame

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
)

// heapScene samples finely, so that a few MiB stand for a few hundred.
func heapScene(t *testing.T, config Config) *scene {
	rate := runtime.MemProfileRate
	runtime.MemProfileRate = 16 << 10
	t.Cleanup(func() { runtime.MemProfileRate = rate })
	runtime.GC()
	runtime.GC()
	s := newScene(t, config)
	s.collect()
	return s
}

func (s *scene) leakHeap() {
	var kept [][]byte
	s.every(10*ms, func() {
		kept = append(kept, make([]byte, 10<<10)) // guilty
	})
}

func TestMapBesideACacheThatIsFilledAndThenUpdated(t *testing.T) {
	s := heapScene(t, Config{})
	defer s.end()
	cache := make([][]byte, 4000)
	for i := range cache {
		cache[i] = make([]byte, 4<<10) // innocent
	}
	s.every(10*ms, func() {
		for range 10 { // four times the leak
			cache[rand.N(len(cache))] = make([]byte, 4<<10) // innocent
		}
	})
	s.leakHeap()
	s.wantGuilty(s.settle(heap).Suspects[heap], "where the memory was made")
}

func TestMapBesideAChurningCacheOfLikeObjects(t *testing.T) {
	s := heapScene(t, Config{})
	defer s.end()
	cache := make([][]byte, 2000)
	var updates atomic.Int64
	s.every(10*ms, func() {
		for range 100 {
			cache[updates.Add(1)%int64(len(cache))] = make([]byte, 10<<10) // innocent
		}
	})
	for updates.Load() < int64(len(cache)) {
		time.Sleep(ms)
	}
	runtime.GC()
	s.leakHeap()
	s.wantGuilty(s.settle(heap).Suspects[heap])
}

func TestAllocationDeepInsideALibrary(t *testing.T) {
	s := heapScene(t, Config{})
	defer s.end()
	const depth = 20
	document := []byte(strings.Repeat("[", depth) + `"` + strings.Repeat("x", 10<<10) + `"` + strings.Repeat("]", depth))
	var kept []any
	s.every(10*ms, func() {
		var value any
		_ = json.NewDecoder(bytes.NewReader(document)).Decode(&value) // guilty
		kept = append(kept, value)
	})
	r := s.until(func(r Report) bool { return len(r.Suspects[heap]) > 0 && r.Settled }, heap)
	s.wantGuilty(r.Suspects[heap], "json.(*Decoder).Decode")
}

func counting(name string, step float64, resources ...string) Census {
	var takes atomic.Int64
	return Census{Name: name, Resources: resources, Take: func(context.Context) ([]Tally, error) {
		return []Tally{
			{Group: "Pod", Amount: 90000},
			{Group: "Job", Amount: 1000 + step*float64(takes.Add(1)), Detail: "finished", Advice: "delete them"},
		}, nil
	}}
}

func TestUsersCensusesArePlacedByWhatTheyExplain(t *testing.T) {
	s := heapScene(t, Config{Censuses: []Census{
		counting("tenants", 0.1), counting("sessions", 3), counting("cached objects", 100), counting("nodes", 5, "app:nodes"),
	}})
	defer s.end()
	s.leakHeap()
	s.until(func(Report) bool {
		return len(s.v.custom[1].grown) > 0 && s.v.custom[1].grown[0].Amount >= notableItems
	}, heap, "app:nodes")
	r := s.settle(heap, "app:nodes")
	s.wantGuilty(r.Suspects[heap])
	var whats []string
	for _, suspect := range slices.Concat(r.Suspects[heap][1:], r.Suspects["app:nodes"]) {
		if !strings.HasPrefix(suspect.What, "heap") {
			whats = append(whats, suspect.What)
		}
	}
	if want := []string{"cached objects: Job (finished)", "sessions: Job (finished)", "nodes: Job (finished)"}; !slices.Equal(whats, want) {
		t.Errorf("got %q, want %q", whats, want)
	}
}

func TestWhichCensusGoesBeforeAnAllocationSite(t *testing.T) {
	site := func(foreign, series bool) *story {
		return &story{allocation: true, foreign: foreign, series: series, rate: 1 << 20}
	}
	for _, c := range []struct {
		name        string
		group, best *story
		want        bool
	}{
		{"series, and a site that makes them", &story{series: true, rate: 500}, site(false, true), true},
		{"too few series for the bytes", &story{series: true, rate: 1}, site(false, true), false},
		{"series, and another site", &story{series: true, rate: 500}, site(true, false), false},
		{"objects, and a library's decoder", &story{rate: 100}, site(true, false), true},
		{"objects, and the user's own line", &story{rate: 100}, site(false, false), false},
		{"objects, and goroutines", &story{rate: 100}, &story{foreign: true}, false},
	} {
		if got := accountsFor(c.group, c.best); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestBrokenCensusesHoldNothingUp(t *testing.T) {
	s := heapScene(t, Config{Censuses: []Census{
		{Name: "slow things", Take: func(ctx context.Context) ([]Tally, error) { <-ctx.Done(); return nil, ctx.Err() }},
		{Name: "broken things", Take: func(context.Context) ([]Tally, error) { return nil, errors.New("no cache") }},
	}})
	defer s.end()
	s.leakHeap()
	r := s.until(func(r Report) bool { return len(r.Suspects[heap]) > 0 && !r.Suspects[heap][0].Weak }, heap)
	s.wantGuilty(r.Suspects[heap])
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
	list := LargestHeapSites(nil, 2)
	(&scene{T: t}).wantGuilty(list)
	if got := list[0].Growth / size; got < 6.9 || got > 8.1 || len(list) > 2 {
		t.Errorf("%d sites, the first with %.2f objects; want at most 2, and 8", len(list), got)
	}
	runtime.KeepAlive(&kept)
}

func TestLargestHeapSitesIsPriced(t *testing.T) {
	kept, rate := make([]*[64]byte, 4000), runtime.MemProfileRate
	runtime.MemProfileRate = 1
	for i := range kept {
		kept[i] = allocateVia(i, 12)
	}
	runtime.MemProfileRate = rate
	runtime.GC()
	runtime.GC()
	price, before := LargestHeapSitesPrice().Heap, allocatedBytes()
	LargestHeapSites(nil, 5)
	if took := allocatedBytes() - before; took > price || took < price/8 {
		t.Errorf("it took %.0f bytes, and was priced at %.0f", took, price)
	}
	runtime.KeepAlive(kept)
}

func TestSmallObjectsAreScaledAsPprofDoes(t *testing.T) {
	// Ten samples of 64 bytes stand for ten times the sampling rate.
	got := scaled(nil, 640, 1280, 20)
	if want := 10 * float64(runtime.MemProfileRate); fit(got.live, want) < 0.999 || got.freed != got.live {
		t.Errorf("%v live and %v freed, want %v of each", got.live, got.freed, want)
	}
}

func TestWhatALineFreesBesideItsLeakIsNoChurn(t *testing.T) {
	for _, c := range []struct {
		live, freed int64 // sampled objects of the largest record
		share       float64
		want        bool
	}{{20, 0, 0.9, false}, {20, 10, 0.9, true}, {20, 0, 0.4, true}, {2, 0, 0.9, true}} {
		const size = 96
		r := scaled(nil, c.live*size, (c.live+c.freed)*size, c.live+c.freed)
		r.freed += r.live // by the line's other records
		if got := r.churns(r.live / c.share); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
