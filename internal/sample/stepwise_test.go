// Under the race detector a bytes.Buffer allocates each array twice, which no production build does.

//go:build !race

package sample

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	piece       = 4 << 10
	memoryLimit = 32 * mib
)

// A host is called each second, with its age. Its allocations are real, and its clock is not.
type host func(t float64)

// filling returns a host that adds 128 KiB a minute to a container.
func filling(add func()) host {
	filled := 0.0
	return func(t float64) {
		for ; filled < t/60*mib/8; filled += piece {
			add()
		}
	}
}

func oneSlice() host {
	var s [][64]byte
	return filling(func() {
		for range piece / 64 {
			s = append(s, [64]byte{})
		}
	})
}

func oneBuffer() host {
	var b bytes.Buffer
	line := make([]byte, piece)
	return filling(func() { b.Write(line) })
}

func oneMap() host {
	m := map[int][120]byte{}
	return filling(func() {
		for range piece / 128 {
			m[len(m)] = [120]byte{}
		}
	})
}

var garbage []byte

type moment struct {
	model.Stepwise
	live float64
}

// watch plays a host with a sample each 10 s and a collection each two minutes, and returns what was found in each sample.
func watch(t *testing.T, minutes float64, h host) (found []moment) {
	t.Helper()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	debug.FreeOSMemory()
	var reader procstat.RuntimeReader
	meter := stepMeter{speedup: 1}
	for now := 0; float64(now) < 60*minutes; now++ {
		h(float64(now))
		if now%120 == 0 {
			runtime.GC()
		}
		if now%10 != 0 {
			continue
		}
		rt, err := reader.Read()
		if err != nil {
			t.Fatal(err)
		}
		var s model.Sample
		s.Readings[model.MemoryIndex] = model.NewReading(float64(rt.HeapObjects+rt.HeapFree+6*mib), memoryLimit)
		s.Readings[model.HeapIndex] = model.NewReading(float64(rt.LiveHeap), 0.75*memoryLimit)
		s.Readings[model.HeapIndex].Fresh = now%120 == 0
		meter.observe(float64(now), &rt)
		found = append(found, moment{meter.read(float64(now), &rt, &s, true), float64(rt.LiveHeap)})
	}
	return found
}

func TestTheStepThatWouldNotFitIsForeseen(t *testing.T) {
	var kept []string
	for name, beside := range map[string]host{
		"alone":                 func(float64) {},
		"beside large garbage":  func(float64) { garbage = make([]byte, 40<<10) },
		"beside a slower creep": func(float64) { kept = append(kept, strings.Repeat("x", 60)) },
	} {
		for kind, newHost := range map[string]func() host{"slice": oneSlice, "buffer": oneBuffer, "map": oneMap} {
			kept = nil
			h := newHost()
			found := watch(t, 150, func(t float64) { h(t); beside(t) })
			fatal := slices.IndexFunc(found, func(m moment) bool { return m.FatalNext })
			if fatal < 0 {
				t.Errorf("a %s %s: nothing was foreseen", kind, name)
				continue
			}
			c := found[fatal]
			// The step is half made once the heap has gained half of what it should.
			made := slices.IndexFunc(found[fatal+settled*12:], func(m moment) bool { return m.live > found[fatal+settled*12].live+(c.FatalSize-c.Size)/2 })
			at := float64(10 * (fatal + settled*12 + made))
			if made < 0 || c.Array != (kind != "map") || c.Earliest > at || c.Earliest < at-0.45*(at-c.Last) {
				t.Errorf("a %s %s: the step came at %v s, after %+v", kind, name, at, c)
			}
		}
	}
}

func TestAnArrayIsFollowedAmongOtherLargeObjects(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for kind, c := range map[string]struct {
		newHost func() host
		ratio   float64
	}{"slice": {oneSlice, 1.25}, "buffer": {oneBuffer, 2}} {
		slower := c.newHost()
		for name, beside := range map[string]host{
			"a second one": func(t float64) { slower(0.6 * t) },
			"garbage of any size": func(t float64) {
				if int(t)%5 == 0 {
					garbage = make([]byte, random.IntN(mib/2))
				}
			},
		} {
			h := c.newHost()
			found := watch(t, 50, func(t float64) { h(t); beside(t) })
			// It holds 6.25 MiB by now.
			last := found[len(found)-1]
			if !last.Array || last.Size < 6*mib || last.Size > 6.5*mib*c.ratio || last.Rate < 0.7*mib/8/60/c.ratio {
				t.Errorf("a %s beside %s: %+v", kind, name, last)
			}
		}
	}
}

func TestAnUnevenPaceBringsTheEarliestStepForward(t *testing.T) {
	earliest := func(waits ...float64) float64 { // newest first, for an array of one unit
		steps := []step{{at: 0, size: 1}}
		for i, wait := range waits {
			steps = append(steps, step{steps[i].at - wait*steps[i].size, steps[i].size / 1.25})
		}
		p := steadyProgression(steps, growths[0])
		if p.steps == 0 {
			return 0
		}
		return p.forecast(func(_, _ float64) bool { return false }).Earliest
	}
	even, uneven := earliest(100, 100, 100, 100), earliest(130, 30, 140, 100, 80, 140)
	if even < 90 || even > 125 || uneven == 0 || uneven > 0.75*even {
		t.Errorf("the earliest step is at %v for an even pace, and at %v for an uneven one", even, uneven)
	}
	if slowing := earliest(170, 130, 100, 80, 65, 50); slowing != 0 {
		t.Errorf("a warm-up that slows is expected to step at %v", slowing)
	}
}

func TestASliceWithAMissedStepIsNoBuffer(t *testing.T) {
	var f arrayFinder
	for n, size := 0, 4.0*mib; n < 10; n, size = n+1, 1.25*size {
		if n != 7 {
			f.remember(allocation{step: step{at: 60 * size / mib, size: size}})
		}
	}
	if p := f.endingAt(f.count - 1); p.ratio != 1.25 || p.steps != 10 || p.fastestPace > 1.01*p.pace {
		t.Errorf("got %+v", p)
	}
}

func TestAFastMapIsFoundWhereverTheCollectionsFall(t *testing.T) {
	// It gains 4.5 MiB around minute 3.75, and then twice as much at twice the age.
	live := func(minute float64) float64 {
		size := 16.0
		for at, gain := 3.75, 4.5; at < 60; at, gain = 2*at, 2*gain {
			size += gain * min(1, max(0, 0.5+(minute-at)/(at/8)))
		}
		return size * mib
	}
	for first := 0.1; first < 2.2; first += 0.1 {
		var f mapFinder
		for minute := first; minute < 50; minute += 2.2 {
			f.observe(60*minute, live(minute), 128*mib)
		}
		if size := f.found.last.size; size < 64*mib || size > 80*mib {
			t.Errorf("with the first collection in minute %.1f: %+v", first, f.found)
		}
	}
}

func TestAMapsStepThatBeginsSlowlyIsOneStep(t *testing.T) {
	// The live heap of a real map, in levels, at each collection. A few tables split well before the rest.
	live := slices.Concat([]float64{1, 5, 10, 10, 18, 18, 18, 24}, slices.Repeat([]float64{35}, 6), []float64{49},
		slices.Repeat([]float64{69}, 10), []float64{70, 72, 74, 106, 130, 134}, slices.Repeat([]float64{137}, 9))
	const height = memoryLimit / levels
	var f mapFinder
	for i, level := range live {
		f.observe(120*float64(i), level*height, memoryLimit)
	}
	if last := f.found.last; last.at != 3360 || last.size != 2*(137-69)*height {
		t.Errorf("got %+v", f.found)
	}
}

func TestAMapsStepBeginsAtThePauseBeforeItsFirstTables(t *testing.T) {
	// Here the first tables to split take three collections, and make more than an eighth of the step.
	live := slices.Concat([]float64{1, 6, 10, 10, 19, 19, 19, 28}, slices.Repeat([]float64{36}, 5), []float64{37, 53},
		slices.Repeat([]float64{71}, 10), []float64{72, 74, 79, 103, 132, 138}, slices.Repeat([]float64{140}, 9))
	const height = memoryLimit / levels
	var f mapFinder
	for i, level := range live {
		f.observe(120*float64(i), level*height, memoryLimit)
	}
	if last := f.found.last; last.at != 3480 || last.size != 2*(140-71)*height {
		t.Errorf("got %+v", f.found)
	}
}

func TestOtherGrowthIsNoContainer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var kept [][]byte
	every := func(seconds int, do func(t float64)) host {
		return func(t float64) {
			if int(t)%seconds == 0 {
				do(t)
			}
		}
	}
	for name, h := range map[string]host{
		"small objects":  filling(func() { kept = append(kept, make([]byte, piece)) }),
		"equal steps":    every(600, func(float64) { kept = append(kept, make([]byte, 2*mib)) }),
		"large garbage":  every(20, func(float64) { garbage = make([]byte, random.IntN(6*mib)) }),
		"a large reload": every(300, func(float64) { kept = [][]byte{make([]byte, 5*mib+random.IntN(mib))} }),
		"a start-up that appends, and much later a relist": func(t float64) {
			if sizes := map[float64]int{10: 1, 20: 2, 30: 4, 3000: 8}; sizes[t] > 0 {
				kept = [][]byte{make([]byte, sizes[t]*mib)}
			}
		},
	} {
		kept, garbage = nil, nil
		for _, c := range watch(t, 60, h) {
			if c.Steps > 0 {
				t.Errorf("%s: %+v", name, c)
				break
			}
		}
	}
	kept, garbage = nil, nil
}

func TestAContainerThatStopsIsForgotten(t *testing.T) {
	h := oneSlice()
	found := watch(t, 70, func(t float64) { h(min(t, 40*60)) })
	if filling, last := found[40*6], found[len(found)-1]; filling.Steps == 0 || last.Steps != 0 {
		t.Errorf("while it filled: %+v; 30 minutes later: %+v", filling, last)
	}
}

func TestAnArraysStepMakesNoHostBusy(t *testing.T) {
	for array, quiet := range map[float64]bool{32 * mib: true, 0: false} {
		m := garbageMeter{speedup: 1}
		rt := procstat.Runtime{LiveHeap: 26 * mib, HeapGoal: 52 * mib}
		for minute := 0.0; minute <= 10; minute += 2 {
			rt.GCCycles, rt.Allocated = rt.GCCycles+1, rt.Allocated+mib
			m.observe(60*minute, &rt, 0)
		}
		rt.Allocated += 32 * mib
		if m.observe(610, &rt, array); m.quiet != quiet {
			t.Errorf("with %.0f bytes of 32 MiB in a growing array, quiet is %t", array, m.quiet)
		}
	}
}
