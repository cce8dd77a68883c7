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
)

// A mapFinder looks in the live heap for steps that double. A map's tables are
// small, but they fill at the same pace, and so all split at about the same time.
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
	if live < f.level-f.found.last.size/4 {
		f.found = progression{} // half of the last step was given back
	}
	if p := f.search(t); p.steps > 0 && p.last.at > f.found.last.at && p.last.size > f.sameStep(t) {
		f.found, f.level = p, live
	}
}

// sameStep is the size up to which a progression is the known one, with some of its next step.
func (f *mapFinder) sameStep(t float64) float64 {
	if !f.found.goesOn(t) {
		return 0
	}
	return leastDoubling * f.found.last.size
}

// search divides the climb into steps, from the top down. A step begins after a pause
// that is longer than the step, and than the wait for a collection.
func (f *mapFinder) search(t float64) progression {
	var steps [mapSteps]step
	top := f.count - 1
	for n := range steps {
		bottom := top - leastStep + 1
		for bottom > 0 && f.passed[bottom]-f.passed[bottom-1] <= f.passed[top]-f.passed[bottom]+1.25*f.gap {
			bottom--
		}
		if bottom <= 0 || (n == 0 && t-f.passed[top] <= (f.passed[top]-f.passed[bottom]+f.gap)/2) {
			return progression{} // there is no step, or it is not over
		}
		// What doubles gains half of its new size.
		steps[n] = step{at: f.passed[(bottom+top)/2], size: 2 * float64(top-bottom+1) * f.height}
		if n > 0 && (steps[n-1].size < leastDoubling*steps[n].size || steps[n-1].size > mostDoubling*steps[n].size) {
			return progression{}
		}
		top = bottom - 1
	}
	return newProgression(steps[:], mapSteps, 2)
}
