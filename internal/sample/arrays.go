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
	// sameSize is the share by which rounding, or a large append, may change a size.
	sameSize = 0.06
	// A step at a pace this many times higher or lower than the last one's is of another episode, such as a start-up.
	otherPace = 3
	// keptShare of what an array adds to the one it replaces must stay in the live heap.
	keptShare = 1.0 / 3
	// settled is the collections after which a replaced array is out of the live heap. One more has swept it.
	settled = 2
)

// A growth is a ratio by which arrays grow.
type growth struct {
	ratio float64
	// perDoubling is about how many such steps double an array, and leastSteps how many make a progression.
	perDoubling, leastSteps int
}

// growths are append's, a common one in other code, and bytes.Buffer's.
var growths = [...]growth{{1.25, 3, 5}, {1.5, 2, 5}, {2, 1, 3}}

// An allocation is a very large object that the live heap has kept room for.
type allocation struct {
	step
	// sizeError is how far off its size may be, for the other large objects in the same sample.
	sizeError float64
	cycle     uint64
	// liveBefore is the live heap before it, and liveAfter the least since it settled, or 0.
	liveBefore, liveAfter float64
}

// mayHaveGrownBy reports whether the live heap has gained enough for an array that grew by a ratio, as far as is known.
func (a *allocation) mayHaveGrownBy(ratio float64) bool {
	return a.liveAfter == 0 || a.liveAfter >= max(a.liveBefore+keptShare*(1-1/ratio)*a.size, (1-sameSize)*a.size-a.sizeError)
}

// An arrayFinder looks among the very large allocations for one array that is copied into ever larger ones.
// Snapshots of a growing cache are ever larger allocations too, so each step must keep its ratio
// closely, the live heap must gain by it, and the waits must not be a timer's.
//
// It misses an array while temporary buffers of about its size grow along with it, or while two more
// such arrays do. A slice of 1 KiB elements keeps its ratio closely enough only from about 24 MiB.
type arrayFinder struct {
	found progression
	// cycle is the count of collections at its last step, and liveBefore the live heap before that.
	cycle      uint64
	liveBefore float64
	// latest is the size of the very large allocation in the last sample, or 0.
	latest float64
	// oldSwept is set a sample after a collection has found the array before it dead.
	oldSwept bool
	// largest is the size of the largest allocation that is kept.
	largest float64
	// freed is the last array that was let go, and freedAfter how long after its last step.
	freed, freedAfter float64

	kept  [32]allocation // oldest first
	count int
	// dropped has the latest of each size of those that were let go.
	dropped [64]allocation

	// bytes and objects are the runtime's counts of large objects at the last sample, and usual is their usual size.
	bytes, objects uint64
	usual          float64
	// live is the live heap at the last collections, and collections counts them all.
	live        [3]float64
	collections uint64
	// previous and now are the times of the last two samples.
	previous, now float64
}

// observe takes the runtime's figures, and the memory limit or 0.
func (f *arrayFinder) observe(t float64, rt *procstat.Runtime, limit float64) {
	if p := &f.found; p.steps > 0 {
		f.oldSwept = f.collections > f.cycle && f.live[2] < f.liveBefore+p.last.size-p.last.size/p.ratio/2
	}
	collected := rt.GCCycles != f.collections
	f.collections = rt.GCCycles
	size, sizeError := f.newest(rt)
	live, allocated := float64(rt.LiveHeap), limit > 0 && size >= max(leastArray*limit, sizeError)
	f.previous, f.now, f.latest = f.now, t, 0
	if allocated {
		f.latest = size
		// A long copy can hold the sample up, so the step is put at the one before.
		f.remember(allocation{step: step{f.previous, size}, sizeError: sizeError, cycle: rt.GCCycles, liveBefore: slices.Min(f.live[:])})
	}
	if collected {
		f.live = [...]float64{f.live[1], f.live[2], live}
		f.settle(t, live)
	}
	if allocated || collected {
		f.search(t)
	}
}

// settle takes the live heap after a collection, and drops the allocations that it has no room for.
func (f *arrayFinder) settle(t, live float64) {
	for i := range f.count {
		if a := &f.kept[i]; f.collections >= a.cycle+settled {
			a.liveAfter = min(cmp.Or(a.liveAfter, live), live)
		}
	}
	f.count = len(slices.DeleteFunc(f.kept[:f.count], func(a allocation) bool {
		if a.mayHaveGrownBy(growths[0].ratio) {
			return false
		}
		if a.step == f.found.last {
			f.freed, f.freedAfter = a.size, t-a.at
		}
		f.drop(a)
		return true
	}))
}

// drop notes an allocation that was let go, in place of one of its size or else of the oldest.
func (f *arrayFinder) drop(a allocation) {
	i := slices.IndexFunc(f.dropped[:], func(d allocation) bool { return math.Abs(d.size-a.size) <= exactSize*a.size })
	if i < 0 {
		i = slices.Index(f.dropped[:], slices.MinFunc(f.dropped[:], func(a, b allocation) int { return cmp.Compare(a.at, b.at) }))
	}
	if a.at > f.dropped[i].at {
		f.dropped[i] = a
	}
}

// newest estimates the size of the largest object since the last sample, taking the others to be of the usual size.
func (f *arrayFinder) newest(rt *procstat.Runtime) (size, sizeError float64) {
	bytes, objects, first := float64(rt.LargeAllocated-f.bytes), float64(rt.LargeAllocations-f.objects), f.usual == 0
	f.bytes, f.objects, f.usual = rt.LargeAllocated, rt.LargeAllocations, max(f.usual, largeObject)
	if first || objects == 0 {
		return 0, 0
	}
	size, sizeError = bytes-(objects-1)*f.usual, 2*math.Sqrt(objects-1)*f.usual
	if size < 2*f.usual || objects > 1 {
		f.usual += (min(bytes/objects, 2*f.usual) - f.usual) / 4
	}
	return size, sizeError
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
		familiar := a.size < (1-sameSize)*growths[0].ratio*f.freed && t-a.at < overdue*f.freedAfter
		if p := f.endingAt(i); p.goesOn(t) && !familiar {
			f.found, f.cycle, f.liveBefore = p, a.cycle, a.liveBefore
		}
	}
}

// endingAt returns the most even progression that ends with an allocation, by the least ratio that has one.
func (f *arrayFinder) endingAt(last int) (best progression) {
	head := &f.kept[last]
	for _, g := range growths {
		// Another array of the same kind passes through the same sizes, so each allocation that fits is tried.
		for i := range last {
			if !f.kept[i].mayBe(head, 1/g.ratio, g) || !head.mayHaveGrownBy(g.ratio) {
				continue
			}
			if p := f.follow(last, i, g); p.steps > 0 && (best.steps == 0 || p.fastestPace/p.pace < best.fastestPace/best.pace) {
				best = p
			}
		}
		if best.steps > 0 {
			break
		}
	}
	return best
}

// follow goes back from an array's last two allocations, each time to the one that best keeps its pace.
// One of append's many small steps may be missing, as when two fell into one sample.
func (f *arrayFinder) follow(last, i int, g growth) progression {
	var room [len(f.kept) + 1]step
	head, share := &f.kept[last], 1/g.ratio
	steps, bridged := append(room[:0], head.step, step{f.kept[i].at, share * head.size}), false
	var indexes [len(f.kept)]int
	picked := append(indexes[:0], last, i)
	for {
		at := f.kept[i].at
		expected := at - (steps[len(steps)-2].at-at)/g.ratio
		share /= g.ratio
		next := nearest(f.kept[:i], head, share, expected, g)
		if next < 0 && !bridged && g.perDoubling > 2 {
			if next, bridged = nearest(f.kept[:i], head, share/g.ratio, expected, g), true; next >= 0 {
				steps = append(steps, step{(at + g.ratio*f.kept[next].at) / (1 + g.ratio), share * head.size})
				share /= g.ratio
			}
		}
		if i = next; i < 0 {
			if len(picked) < g.leastSteps || !f.oneArray(picked[:g.leastSteps], g) {
				return progression{}
			}
			return steadyProgression(steps, g)
		}
		steps, picked = append(steps, step{f.kept[i].at, share * head.size}), append(picked, i)
	}
}

// nearest returns the index of the allocation nearest to a time that may have been a share of head, or -1.
func nearest(all []allocation, head *allocation, share, at float64, g growth) int {
	best := -1
	for i := range all {
		if all[i].mayBe(head, share, g) && (best < 0 || math.Abs(all[i].at-at) < math.Abs(all[best].at-at)) {
			best = i
		}
	}
	return best
}

// mayBe reports whether a may have been that share of a later allocation's size.
func (a *allocation) mayBe(later *allocation, share float64, g growth) bool {
	return a.mayHaveGrownBy(g.ratio) && math.Abs(a.size-share*later.size) <= a.sizeError+share*(sameSize*later.size+later.sizeError)
}

// steadyProgression takes steps, newest first. It is zero if the recent ones are too few, uneven or slowing.
// That is judged over whole doublings, since a load that comes in bursts moves a small step far.
func steadyProgression(steps []step, g growth) progression {
	// pace is that of n steps, from step i back.
	pace := func(i, n int) (sum float64) {
		for _, s := range steps[i : i+n] {
			sum += s.size
		}
		return sum / (steps[i].at - steps[i+n].at)
	}
	n, recent := g.perDoubling, max(2, g.perDoubling)
	if len(steps) < g.leastSteps {
		return progression{}
	}
	latest, oldest, slowest := pace(0, n), 0, true
	for i := 1; i+n < len(steps) && pace(i, n) < otherPace*latest && pace(i, n) > latest/otherPace; i++ {
		oldest, slowest = i, slowest && latest <= pace(i, n)
	}
	// A warm-up that slows is at its slowest now. An uneven load has been as slow before.
	if oldest+n+1 < g.leastSteps || (slowest && latest < keptPace*pace(min(oldest, recent), n)) {
		return progression{}
	}
	p := progression{steps: oldest + n + 1, first: steps[oldest+n].at, last: steps[0], ratio: g.ratio, pace: pace(0, recent)}
	for i := range recent {
		p.fastestPace = max(p.fastestPace, pace(i, 1))
	}
	p.fastestPace *= p.fastestPace / p.pace // the next may pass the fastest by as much as that passed the mean
	return p
}

// mayHoldOld reports whether the array that was last replaced may still be in memory.
func (f *arrayFinder) mayHoldOld(rt *procstat.Runtime) bool {
	return f.grown() > 0 || (!f.oldSwept && rt.GCCycles <= f.cycle+settled)
}

// grown returns the array's new size if it has grown since the previous sample, and else 0.
func (f *arrayFinder) grown() float64 {
	if f.found.last.at != f.previous {
		return 0
	}
	return f.found.last.size
}
