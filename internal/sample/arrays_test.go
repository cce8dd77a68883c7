package sample

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/leakguard/go-leakguard/procstat"
)

// A modelHeap stands in for the runtime, so that many hosts can be played, and always alike.
type modelHeap struct {
	rt     procstat.Runtime
	random *rand.Rand
	// kept is what is live, and noise the most that requests in flight add to it.
	kept, noise    float64
	inUse          float64
	now, collected float64
}

func (h *modelHeap) collect(inFlight float64) {
	h.inUse, h.collected = h.kept+inFlight+h.noise*h.random.Float64(), h.now
	h.rt.GCCycles, h.rt.LiveHeap = h.rt.GCCycles+1, uint64(h.inUse)
}

// small allocates small objects, of which some bytes are kept.
func (h *modelHeap) small(size, kept float64) {
	h.kept += kept
	if h.inUse += size; h.inUse > 2*float64(h.rt.LiveHeap) || h.now-h.collected >= forcedCollection {
		h.collect(0)
	}
}

// large allocates one object. A collection that it starts finds it live.
func (h *modelHeap) large(size float64) {
	if size > largeObject {
		h.rt.LargeAllocated, h.rt.LargeAllocations = h.rt.LargeAllocated+uint64(size), h.rt.LargeAllocations+1
	}
	if h.inUse += size; h.inUse > 2*float64(h.rt.LiveHeap) {
		h.collect(size)
	}
}

// array returns a function that grows an array by a ratio until it holds a length.
func (h *modelHeap) array(size, ratio float64) func(length float64) {
	h.kept += size
	return func(length float64) {
		for ; size < length; size *= ratio {
			h.large(ratio * size)
			h.kept += (ratio - 1) * size
		}
	}
}

// play calls a host each second, and returns the samples' findings that are large and long enough to be reported.
func (h *modelHeap) play(minutes, garbagePerSecond float64, host func()) (found []progression) {
	const limit = 128 * mib
	var f arrayFinder
	for ; h.now < 60*minutes; h.now++ {
		host()
		h.small(garbagePerSecond, 0)
		if int(h.now)%10 != 0 {
			continue
		}
		f.observe(h.now, &h.rt, limit)
		p := f.found
		if !p.goesOn(h.now) || p.last.size < leastStepwise*limit || p.last.at-p.first < leastSpan {
			p = progression{}
		}
		found = append(found, p)
	}
	return found
}

func TestSnapshotsOfAGrowingCacheAreNoArray(t *testing.T) {
	doubling := func(h *modelHeap, size float64) {
		for buffer := 64.0 * 1024; buffer < 2*size; buffer *= 2 {
			h.large(buffer)
		}
	}
	saves := map[string]func(h *modelHeap, size, last float64){
		"a temporary buffer":      func(h *modelHeap, size, _ float64) { h.large(size) },
		"a buffer that doubles":   func(h *modelHeap, size, _ float64) { doubling(h, size) },
		"that, and a copy":        func(h *modelHeap, size, _ float64) { doubling(h, size); h.large(size) },
		"one kept until the next": func(h *modelHeap, size, last float64) { h.large(size); h.kept += size - last },
	}
	// These give the share of the cache that is filled, by the share of its warm-up that is over.
	fills := map[string]func(float64) float64{
		"steadily":   func(x float64) float64 { return x },
		"in batches": func(x float64) float64 { return math.Floor(12*x) / 12 },
		"slowing":    math.Sqrt,
		"quickening": func(x float64) float64 { return x * x },
	}
	for through, save := range saves {
		for how, fill := range fills {
			for _, every := range []int{1, 2, 3, 5, 10, 15} {
				for _, c := range []struct{ share, noise, garbage float64 }{{1, 0, 0}, {0.4, mib, mib / 4}, {1.3, 3 * mib, 4 * mib}} {
					h := &modelHeap{random: rand.New(rand.NewPCG(1, 2)), noise: c.noise}
					cache, last := 0.0, 0.0
					found := h.play(100, c.garbage, func() {
						added := 2*mib + 46*mib*fill(min(1, h.now/3600)) - cache
						h.small(added, added)
						if cache += added; int(h.now)%(60*every) == 0 {
							save(h, c.share*cache, last)
							last = c.share * cache
						}
					})
					if i := slices.IndexFunc(found, func(p progression) bool { return p.steps > 0 }); i >= 0 {
						t.Errorf("filled %s, saved every %d minutes through %s, %+v: %+v", how, every, through, c, found[i])
					}
				}
			}
		}
	}
}

func TestAnArrayIsNotTakenForSnapshots(t *testing.T) {
	const rate = 40.0 * mib / 3600
	for name, beside := range map[string]func(h *modelHeap, second func(length float64)){
		"alone":                  func(*modelHeap, func(float64)) {},
		"beside one as fast":     func(h *modelHeap, second func(float64)) { second(rate * h.now) },
		"beside a growing cache": func(h *modelHeap, _ func(float64)) { h.small(2*rate, 2*rate) },
		"copied now and then": func(h *modelHeap, _ func(float64)) {
			if int(h.now)%300 == 0 {
				h.large(rate * h.now)
			}
		},
		"beside a buffer of one size": func(h *modelHeap, _ func(float64)) {
			if int(h.now)%180 == 0 {
				h.large(20 * mib)
			}
		},
	} {
		for _, ratio := range []float64{1.25, 2} {
			h := &modelHeap{random: rand.New(rand.NewPCG(1, 2)), kept: 4 * mib, noise: mib}
			first, second := h.array(4096, ratio), h.array(4096*math.Sqrt(ratio), ratio)
			found := h.play(60, mib/4, func() { first(rate * h.now); beside(h, second) })
			if last := found[len(found)-1]; last.ratio != ratio || last.last.size < 39*mib {
				t.Errorf("growing by %v, %s: %+v", ratio, name, last)
			}
		}
	}
}
