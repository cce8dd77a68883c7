package sample

import (
	"math"
	"slices"
)

const (
	// exactSize is the share by which rounding alone may change a size.
	exactSize = 0.02
	// mostDoubt is the share of an array's last size that may be in doubt. With more, any ratio fits.
	mostDoubt = 0.2
	// leastSlowing is how many times longer the later waits are than the earlier, at least, when two arrays grow side by side.
	leastSlowing = 1.15
	// sameWait is the share by which the waits for a timer may seem to differ.
	sameWait = 0.06
)

// oneArray reports whether some kept allocations, newest first, are the steps of one array. Any series that
// rises smoothly, such as the snapshots of a growing cache, also has members that are about a ratio apart.
//
// An array keeps its ratio exactly, and follows no timer. Only a second array may lie between its steps.
func (f *arrayFinder) oneArray(picked []int, g growth) bool {
	if head := &f.kept[picked[0]]; head.sizeError > mostDoubt*head.size {
		return false
	}
	var room [len(f.kept)]float64
	times := room[:0] // of the steps and of what lies between them, oldest first
	for n, i := range slices.Backward(picked) {
		older := &f.kept[i]
		newer := &allocation{step: step{math.Inf(1), g.ratio * older.size}}
		if n > 0 {
			newer = &f.kept[picked[n-1]]
		}
		if !f.mayBeStep(older, newer, g.ratio) {
			return false
		}
		times = append(times, older.at)
		for _, a := range f.kept[i+1 : f.count] {
			if n > 0 && a.between(older, newer) {
				times = append(times, a.at)
			}
		}
	}
	if len(times) == len(picked) {
		return !onTimer(times)
	}
	return len(times) <= 2*len(picked) && slows(times)
}

// mayBeStep reports whether one allocation may have replaced another, with nothing temporary of a size in between.
func (f *arrayFinder) mayBeStep(older, newer *allocation, ratio float64) bool {
	skips := !newer.follows(older, ratio)
	if skips && !newer.follows(older, ratio*ratio) {
		return false
	}
	temporary := func(a allocation) bool {
		// A noisy live heap can hide the step that was skipped.
		hidden := skips && a.follows(older, ratio)
		return a.between(older, newer) && !a.mayHaveGrownBy(ratio) && !hidden
	}
	return !slices.ContainsFunc(f.dropped[:], temporary) && !slices.ContainsFunc(f.kept[:f.count], temporary)
}

// follows reports whether a is exactly a ratio larger than another allocation.
func (a *allocation) follows(older *allocation, ratio float64) bool {
	return math.Abs(a.size-ratio*older.size) <= exactSize*a.size+a.sizeError+ratio*older.sizeError
}

// between reports whether a lies between two allocations, both in time and in size.
// A copy of an array's contents does not, being smaller than the array.
func (a *allocation) between(older, newer *allocation) bool {
	return older.at < a.at && a.at < newer.at && older.size-older.sizeError <= a.size+a.sizeError && a.size-a.sizeError <= newer.size+newer.sizeError
}

// onTimer reports whether the waits between some times are all the same.
func onTimer(times []float64) bool {
	mean := (times[len(times)-1] - times[0]) / float64(len(times)-1)
	for i := range len(times) - 1 {
		if math.Abs(times[i+1]-times[i]-mean) > sameWait*mean {
			return false
		}
	}
	return true
}

// slows reports whether the later half of the waits between some times are longer than the earlier half.
func slows(times []float64) bool {
	last := len(times) - 1
	return times[last]-times[last-last/2] >= leastSlowing*(times[last/2]-times[0])
}
