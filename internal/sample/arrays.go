package sample

import (
	"cmp"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// largeObject is the size above which the runtime counts objects apart.
	largeObject = 32 << 10
	// leastArray is the share of the memory limit from which an allocation is remembered.
	leastArray = 1.0 / 256
	// append grows an array by a quarter, and bytes.Buffer doubles it.
	leastRatio, mostRatio = 1.18, 2.2
	// sameRatio allows for other large objects in the same sample.
	sameRatio = 0.08
	// arraySteps is how many steps make a progression.
	arraySteps = 4
	// A step at a pace this many times higher or lower than the last one's is of another episode, such as a start-up.
	otherPace = 3
	// keptShare of an array must stay in the live heap. One that replaces another adds a fifth of its size at least.
	keptShare = 1.0 / 16
	// settled is the collections after which a replaced array is out of the live heap. One more has swept it.
	settled = 2
)

// An allocation is a very large object that the live heap has kept room for.
type allocation struct {
	step
	cycle      uint64
	liveBefore float64
}

// An arrayFinder looks among the very large allocations for one array that is copied into ever larger ones.
type arrayFinder struct {
	found progression
	// cycle is the count of collections at its last step.
	cycle uint64
	// largest is the size of the largest allocation that is kept.
	largest float64
	// freed is the last array that was let go, and freedAfter how long after its last step.
	freed, freedAfter float64

	kept  [32]allocation // oldest first
	count int

	// bytes and objects are the runtime's counts of large objects at the last sample, and usual is their usual size.
	bytes, objects uint64
	usual          float64
	// live is the live heap at the last collections.
	live [3]float64
}

func (f *arrayFinder) observe(t float64, rt *procstat.Runtime, limit float64, collected bool) {
	size, live := f.newest(rt), float64(rt.LiveHeap)
	allocated := size >= leastArray*limit
	if allocated {
		f.remember(allocation{step{t, size}, rt.GCCycles, slices.Min(f.live[:])})
	}
	if collected {
		f.live = [...]float64{f.live[1], f.live[2], live}
		f.count = len(slices.DeleteFunc(f.kept[:f.count], func(a allocation) bool {
			gone := rt.GCCycles >= a.cycle+settled && live < max(a.liveBefore+keptShare*a.size, (1-sameRatio)*a.size)
			if gone && a.step == f.found.last {
				f.freed, f.freedAfter = a.size, t-a.at
			}
			return gone
		}))
	}
	if allocated || collected {
		f.search(t)
	}
}

// newest estimates the size of the largest object since the last sample, taking the others to be of the usual size.
func (f *arrayFinder) newest(rt *procstat.Runtime) float64 {
	bytes, objects, first := float64(rt.LargeAllocated-f.bytes), float64(rt.LargeAllocations-f.objects), f.usual == 0
	f.bytes, f.objects, f.usual = rt.LargeAllocated, rt.LargeAllocations, max(f.usual, largeObject)
	if first || objects == 0 {
		return 0
	}
	size := bytes - (objects-1)*f.usual
	if size < 2*f.usual || objects > 1 {
		f.usual += (min(bytes/objects, 2*f.usual) - f.usual) / 4
	}
	return size
}

func (f *arrayFinder) remember(a allocation) {
	if f.count == len(f.kept) {
		smallest := slices.MinFunc(f.kept[:], func(a, b allocation) int { return cmp.Compare(a.size, b.size) })
		f.count = len(slices.DeleteFunc(f.kept[:], func(a allocation) bool { return a == smallest }))
	}
	f.kept[f.count] = a
	f.count++
}

// search finds the largest array that ends a progression, and that no later allocation can have replaced.
func (f *arrayFinder) search(t float64) {
	f.found, f.largest = progression{}, 0
	for i := f.count - 1; i >= 0; i-- {
		a := &f.kept[i]
		if a.size <= f.largest {
			continue
		}
		f.largest = a.size
		// A batch that is flushed now and then has come this far before.
		familiar := a.size < leastRatio*f.freed && t-a.at < overdue*f.freedAfter
		if p := f.endingAt(i); p.goesOn(t) && !familiar {
			f.found, f.cycle = p, a.cycle
		}
	}
}

// endingAt follows an array back through those that it replaced.
func (f *arrayFinder) endingAt(last int) progression {
	var room [len(f.kept)]step
	steps, ratio := append(room[:0], f.kept[last].step), 0.0
	for _, a := range slices.Backward(f.kept[:last]) {
		r := steps[len(steps)-1].size / a.size
		if r > mostRatio || r < 1/leastRatio {
			continue // it is another's
		}
		if ratio = cmp.Or(ratio, r); r < leastRatio || math.Abs(r/ratio-1) > sameRatio {
			break
		}
		steps = append(steps, a.step)
	}
	return steadyProgression(steps)
}

// steadyProgression takes steps, newest first. It is zero if the recent ones are too few, uneven or slowing.
func steadyProgression(steps []step) progression {
	pace := func(i int) float64 { return steps[i].size / (steps[i].at - steps[i+1].at) }
	n := 1
	for n < len(steps) && pace(n-1) < otherPace*pace(0) && pace(n-1) > pace(0)/otherPace {
		n++
	}
	if n < arraySteps || pace(0) < keptPace*pace(arraySteps-2) {
		return progression{}
	}
	ratio := math.Pow(steps[0].size/steps[arraySteps-1].size, 1.0/(arraySteps-1))
	p := progression{steps: n, first: steps[n-1].at, last: steps[0], ratio: ratio}
	for i := range arraySteps - 1 {
		p.pace, p.fastestPace = p.pace+pace(i)/(arraySteps-1), max(p.fastestPace, pace(i))
	}
	return p
}

// mayHoldOld reports whether the array that was last replaced may still be in memory.
func (f *arrayFinder) mayHoldOld(rt *procstat.Runtime) bool { return rt.GCCycles <= f.cycle+settled }
