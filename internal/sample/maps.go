package sample

const (
	// levels is how finely the live heap is divided, from nothing to the memory limit.
	levels = 256
	// leastStep is the levels that a step must climb.
	leastStep = 4
	// mapSteps is how many steps make a progression.
	mapSteps = 3
	// A step doubles the one before if it is between these times as large.
	leastDoubling, mostDoubling = 1.6, 2.5
	// pauseRatio is how many times longer than a step the pause before it is, at least.
	pauseRatio = 2
	// leastGaps is how many collections the last wait must span to be timed.
	leastGaps = 4
)

// A mapFinder looks in the live heap for steps that double. A map's tables are
// small, but they fill at the same pace, and so all split at about the same time.
//
// It sees only collections. Without GOMEMLIMIT a quiet process has one every two minutes, which is too
// seldom for a map that reaches the limit within about 40 minutes, and for some that take an hour.
type mapFinder struct {
	found progression
	// level is the live heap after its last step.
	level float64

	// passed[i] is when the live heap rose above level i+1, not to return. height is a level's bytes.
	passed [levels]float64
	count  int
	height float64
	// collected is the time of the last collection, and gap the longest of the last ten or so waits for one.
	collected, gap float64
}

// observe takes the live heap after a collection.
func (f *mapFinder) observe(t, live, limit float64) {
	if height := limit / levels; height > 2*f.height || height < f.height/2 {
		f.height, f.count = height, 0
	}
	f.collected, f.gap = t, max(0.95*f.gap, t-f.collected)
	reached := min(levels, int(live/f.height))
	for ; f.count < reached; f.count++ {
		f.passed[f.count] = t
	}
	f.count = reached

	p := &f.found
	givenBack := live < f.level-p.last.size/4
	early := live > f.level+p.last.size/2 && t < p.last.at+keptPace*p.wait()
	if givenBack || early {
		*p = progression{}
	}
	// While a step is under way, the search may find the last one again, with a part of the new one.
	if next := f.search(t); next.steps > 0 && (!p.goesOn(t) || next.last.size > leastDoubling*p.last.size) {
		*p, f.level = next, live
	}
}

// search looks at the top of the climb for a step that doubles the one before, after twice the wait.
func (f *mapFinder) search(t float64) progression {
	var steps [mapSteps]step
	top := f.count - 1
	for n := range steps {
		bottom := f.stepUpTo(top)
		if n == len(steps)-1 {
			// The oldest may be too small to be told from those before it.
			bottom = top + 1 - int(steps[n-1].size/4/f.height)
		}
		if bottom <= 0 {
			return progression{}
		}
		// What doubles gains half of its new size.
		steps[n] = step{at: f.passed[(bottom+top+1)/2], size: 2 * float64(top-bottom+1) * f.height}
		if n > 0 && (steps[n-1].size < leastDoubling*steps[n].size || steps[n-1].size > mostDoubling*steps[n].size) {
			return progression{}
		}
		top = bottom - 1
	}
	wait, before := steps[0].at-steps[1].at, steps[1].at-steps[2].at
	if wait < leastDoubling*(before-f.gap) || wait > mostDoubling*(before+f.gap) || wait < leastGaps*f.gap || t-steps[0].at < wait/2 {
		return progression{}
	}
	// The sizes are rough, so the pace is that of the last wait alone.
	pace := steps[0].size / wait
	return progression{steps: mapSteps, first: steps[2].at, last: steps[0], ratio: 2, pace: pace, fastestPace: pace}
}

// stepUpTo returns the first level of the step that ends at top, or 0 if there is none.
// A step begins after a pause that is far longer than the step, and longer than the wait for a collection.
func (f *mapFinder) stepUpTo(top int) int {
	// The rest of the heap, or the first tables to split, may have climbed a few levels during the pause.
	below := func(bottom int) int { return max(0, bottom-1-(top-bottom)/8) }
	for bottom := top - leastStep + 1; bottom > 0; bottom-- {
		if f.passed[bottom]-f.passed[below(bottom)] <= pauseRatio*f.duration(bottom, top)+1.25*f.gap {
			continue
		}
		longest := bottom
		for i := bottom; i > below(longest); i-- {
			if f.passed[i]-f.passed[i-1] > f.passed[longest]-f.passed[longest-1] {
				longest = i
			}
		}
		// If the first tables split at each collection, the pause is a little further down.
		paused := func(i int) bool { return f.passed[i]-f.passed[i-1] > pauseRatio*f.gap }
		for i := longest; i > max(0, longest-(top-longest)/4); i-- {
			if paused(i) {
				return i
			}
		}
		return longest
	}
	return 0
}

// duration is how long the middle half of a step took. Its ends may be another's growth,
// and one that spans two collections may have taken no time at all.
func (f *mapFinder) duration(bottom, top int) float64 {
	quarter := (top - bottom + 1) / 4
	return max(0, f.passed[top-quarter]-f.passed[bottom+quarter]-f.gap)
}
