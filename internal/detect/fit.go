package detect

import (
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/trend"
)

const (
	// confidence is that of the forecast's interval.
	confidence = 0.95
	// madToDeviation scales a median absolute deviation to that of normal noise.
	madToDeviation = 1.4826
	// outlier is where residuals are clipped, in deviations, so that a burst cannot bend a curve.
	outlier = 3
	// curved is never clipped: a true curve strays from its line by up to this share of the growth.
	curved = 0.2
	// finest is the least noise assumed, as a share of the growth, so that exact lines compare by length.
	// The lows of an exact line still scatter a little, since buckets do not end on samples.
	finest = 4e-3
	// jumps is how many steps a healthy process may take within one window.
	jumps = 4
	// slowingErrors is how many standard errors count against a rise when its slowing is judged.
	slowingErrors = 1
	// sureBend is how many standard errors a bend needs before the forecast follows it.
	sureBend = 5
	// driftError turns the wandering of a floor about its line into doubt of its pace, as for a random walk.
	driftError = 8
	// peakGrowth is how many times faster than the floor the peaks can grow, at the default GOGC.
	peakGrowth = 2.0
	// keptUp is the share of its pace that a rise must keep in its last buckets.
	keptUp = 1.0 / 3
)

// A fitter measures windows of buckets, in buffers that it keeps.
type fitter struct {
	estimator        trend.Estimator
	buckets, earlier [tierSize + 1]trend.Bucket
	x, y, residuals  [tierSize]float64
	scratch          [tierSize]float64

	// What fitFloor leaves for fitPeaks.
	floor trend.Fit
	whole parabola
	late  parabola
}

// steadiness returns the share of its pace that a window keeps outside its largest jumps.
func (f *fitter) steadiness(window []trend.Bucket) float64 {
	// Only what is never given back counts, so a burst is no jump.
	n := len(window)
	kept, took := f.y[:n-1], f.x[:n-1]
	low := window[n-1].Low
	for i := n - 2; i >= 0; i-- {
		kept[i], took[i] = max(0, low-window[i].Low), window[i+1].Time-window[i].Time
		low -= kept[i]
	}
	growth, span := window[n-1].Low-low, window[n-1].Time-window[0].Time
	if growth <= 0 {
		return 0
	}
	pace := growth / span

	// A jump may straddle two buckets, where there are enough to spare.
	pairs := n >= 2*fewestPoints
	for range min(jumps, (n+1)/3) {
		at, most, before := 0, math.Inf(-1), 0.0
		for i := range kept {
			excess := kept[i] - pace*took[i]
			if excess+before > most {
				at, most = i, excess+before
			}
			if pairs {
				before = excess
			}
		}
		for i := at; i == at || (pairs && i == at-1 && i >= 0); i-- {
			growth, span = growth-kept[i], span-took[i]
			kept[i], took[i] = 0, 0
		}
	}
	if span <= 0 {
		return 0
	}
	return growth / span / pace
}

// fitFloor fits the lows, and reports whether they rose in each third of the
// window and have not levelled off. least is the least growth that is noticed.
func (f *fitter) fitFloor(r *rise, window []trend.Bucket, least float64) bool {
	n := len(window)
	x, y, residuals := f.x[:n], f.y[:n], f.residuals[:n]
	for i, b := range window {
		x[i], y[i] = (b.Time-r.end)/r.span(), b.Low // from -1 to 0, so a slope is a growth
	}
	line, err := f.estimator.TheilSen(x, y, confidence)
	if err != nil || line.Slope <= 0 {
		return false
	}
	f.floor, r.growth, r.from = line, line.Slope, line.Intercept-line.Slope

	for i := range y {
		residuals[i] = y[i] - line.Intercept - line.Slope*x[i]
		f.scratch[i] = math.Abs(residuals[i])
	}
	clip := max(outlier*madToDeviation*median(f.scratch[:n]), curved*r.growth)
	for i := range y {
		y[i] = line.Slope*x[i] + min(residuals[i], clip)
	}
	var thirds [3]float64 // the growth at the pace of each
	for i := range thirds {
		from, to := i*(n-1)/3, (i+1)*(n-1)/3+1
		thirds[i] = slope(x[from:to], y[from:to])
		if thirds[i] < leastPart*r.growth {
			return false
		}
	}
	r.earlyPace = thirds[0] / thirds[1]

	f.whole, f.late = fitParabola(x, y), fitParabola(x[n/3:], y[n/3:])
	r.clarity = r.growth / max(f.whole.noise, finest*r.growth)
	// The later part is judged too, since an S-curve is straight on the whole.
	r.slowing = max(f.whole.slowing(slowingErrors), f.late.slowing(-slowingErrors))

	last := n - 1 - max(2, n/8)
	r.stalled = window[n-1].Low-window[last].Low < keptUp*r.growth*-x[last]
	if middle := slope(x[n/4:n-n/4], y[n/4:n-n/4]); middle > 0 {
		r.length = r.span() * min(1, (y[n-1]+y[n-2]-y[1]-y[0])/(x[n-1]+x[n-2]-x[1]-x[0])/middle)
	}
	faded := thirds[2]/3 < least && f.whole.slowing(-slowingErrors) > mostSlowing
	return !faded
}

// fitPeaks fits the highs of the window that fitFloor has just passed.
func (f *fitter) fitPeaks(r *rise, window []trend.Bucket, earlierPeak float64) {
	n := len(window)
	x, y := f.x[:n], f.y[:n]
	for i, b := range window {
		y[i], f.scratch[i] = b.High, b.High/max(b.Low, b.High/peakGrowth, 1/huge)
	}
	// Garbage grows with the floor, and bursts do not: the peaks must be both higher and steeper.
	scale := max(1, min(slope(x, y)/r.growth, median(f.scratch[:n])))

	// The shape is the floor's line, or its curve where that is sure.
	speed, bend := r.growth, 0.0
	switch {
	case f.whole.bend > sureBend*f.whole.bendError && f.late.bend > max(f.late.bendError, f.whole.bend/2):
		speed, bend = f.whole.slopeAt(0), f.whole.bend
	case f.whole.bend < -sureBend*f.whole.bendError:
		speed = max(f.late.slope, leastPart*r.growth)
	}
	shape := func(x float64) float64 { return (speed + bend*x) * x }

	for i, b := range window {
		y[i] = b.High - scale*shape(x[i])
	}
	_, second := twoHighest(y)
	peak := y[second]
	usual := median(y)

	// The floor may lag its line, or have stopped. The peaks then stand on it by what they have always given back.
	low := window[n-1].Low
	for i := n - 2; i >= 0; i-- {
		f.scratch[i], low = max(0, window[i].High-low), min(low, window[i].Low)
	}
	floor := min(window[n-1].Low, r.from+r.growth) // the last low may be inside a burst
	r.nextBurst = floor + nextBurst(window, f.scratch[:n-1], earlierPeak-r.from, floor)
	bursts := f.scratch[:n-1]
	bursts[slices.Index(bursts, slices.Max(bursts))] = 0
	r.top = min(peak, window[n-1].Low+slices.Max(bursts))
	lag := scale * speed / float64(2*n) // a low is read half a bucket before its time
	peak = min(peak, r.top+lag)

	for i, b := range window {
		y[i] = b.Mean - (1+scale)/2*shape(x[i])
	}
	span := r.span()
	r.rate, r.level = (1+scale)/2*speed/span, median(y[n/3:])
	r.peaks = peakTrend{
		level: peak, usual: min(usual, peak), speed: scale * speed / span, bend: scale * bend / span / span, scale: scale,
		speedError: (f.floor.High-f.floor.Low)/2/r.growth + driftError*(f.whole.correlation-1)/r.clarity,
	}
}

// twoHighest returns the places of the highest peak and of the next, which is the highest
// that recurs. A single event may straddle two buckets, so neighbours are passed over.
func twoHighest(peaks []float64) (highest, second int) {
	highest, second = slices.Index(peaks, slices.Max(peaks)), -1
	for i, p := range peaks {
		if (i < highest-1 || i > highest+1) && (second < 0 || p > peaks[second]) {
			second = i
		}
	}
	return highest, second
}

// nextBurst returns how far above the floor a burst would now reach, given how far
// those in the window did, and one before it. A burst that was seen only once does not count.
func nextBurst(window []trend.Bucket, bursts []float64, earlier, floor float64) float64 {
	a, b := twoHighest(bursts)
	next := bursts[b]
	if a > 0 { // in the first bucket, it may be the end of the earlier one
		next = max(next, min(bursts[a], earlier))
	}
	// A relist copies what is held, so bursts can grow with the floor, but no faster.
	floorA, floorB := window[a].High-bursts[a], window[b].High-bursts[b]
	if a > b && floorA > floorB && floorB > 0 {
		onTheLine := bursts[a] + (bursts[a]-bursts[b])*(floor-floorA)/(floorA-floorB)
		next = max(next, min(onTheLine, bursts[a]*floor/floorA, bursts[b]*floor/floorB))
	}
	return next
}
