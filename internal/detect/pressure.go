package detect

import "math"

const (
	// spikeTime is the stretch over which a spike is measured, and how long the verdict Spike outlasts it.
	spikeTime = minute
	// spikeAbove is the share of the limit that most healthy start-ups stay under.
	spikeAbove = 0.6
	// A spike must pass the earlier peak by this share of the room above it, so that garbage and routine bursts are none.
	spikeBeyond = 0.25

	// Tight begins where peaks recur above the first share of the limit, and ends below the second.
	tightAbove, tightUntil = 0.85, 0.8
	// tightMinutes is how many minutes must have such a peak, which is more than one relist takes.
	tightMinutes = 5
	// Tight outlasts its last peak by this many times as long as it had lasted, up to the next day's peak.
	tightPatience, tightLongest = 4, 26 * hour
	// comfortable is the share of a suggested limit that the peaks would take.
	comfortable = 0.7
)

// A spikeDetector watches for a series that gained more in the last minute than it has left.
type spikeDetector struct {
	on                  bool
	until               float64
	gained, took, limit float64

	halves      [2]stretch // of the last spikeTime, older first
	peak        float64    // before them
	settledPeak float64    // the same, start-up aside
}

type stretch struct{ from, low, lowAt, high float64 }

func (r *spikeDetector) start(value float64) {
	first := stretch{low: value, high: value}
	r.halves, r.peak, r.settledPeak = [2]stretch{first, first}, value, math.Inf(-1)
}

func (r *spikeDetector) observe(now, value, limit float64) {
	sample := stretch{from: now, low: value, lowAt: now, high: value}
	older, newer := &r.halves[0], &r.halves[1]
	if now-newer.from >= spikeTime/2 {
		r.peak = max(r.peak, older.high)
		if older.from >= startUp {
			r.settledPeak = max(r.settledPeak, older.high)
		}
		if now >= settlingTime && !math.IsInf(r.settledPeak, 0) {
			r.peak = r.settledPeak
		}
		*older, *newer = *newer, sample
	}
	if value <= newer.low {
		newer.low, newer.lowAt = value, now
	}
	newer.high = max(newer.high, value)

	from := newer
	if older.low < newer.low && now-older.lowAt <= 2*spikeTime {
		from = older
	}
	gained := value - from.low
	newHigh := value > r.peak+spikeBeyond*math.Abs(limit-r.peak)
	if limit > 0 && newHigh && value >= spikeAbove*limit && gained > max(limit-value, restartMargin*limit) {
		r.until, r.gained, r.took, r.limit = now+spikeTime, gained, now-from.lowAt, limit
	}
	r.on = now < r.until
}

// A tightnessDetector watches for peaks that keep coming close to the limit.
type tightnessDetector struct {
	on          bool
	peak        float64
	minutes     int
	first, last float64 // peaks
	counted     float64
}

func (c *tightnessDetector) observe(now, value, limit float64) {
	patience := clamp(tightPatience*(c.last-c.first), settlingTime, tightLongest)
	if !c.on {
		patience = tightLongest
	}
	if limit == 0 || c.peak < tightUntil*limit || now > c.last+patience {
		*c = tightnessDetector{}
	}
	if limit == 0 || now < startUp || value < tightUntil*limit || (!c.on && value < tightAbove*limit) {
		return
	}
	if c.minutes == 0 {
		c.first = now
	}
	if c.minutes == 0 || now-c.counted >= minute {
		c.minutes, c.counted = min(c.minutes+1, tightMinutes), now
	}
	c.peak, c.last, c.on = max(c.peak, value), now, c.on || c.minutes == tightMinutes || value > limit
}

// suggestLimit returns a round limit that leaves room above the peak.
func suggestLimit(peak float64) float64 {
	needed := peak / comfortable
	_, exponent := math.Frexp(needed)
	step := math.Ldexp(1, exponent-4)
	return math.Ceil(needed/step) * step
}
