package detect

import "math"

const (
	// A rise matters once it has used this much headroom for each part that is
	// left: 28% of it. Caches are sized to take less.
	usedToLeft = 0.38
	// A young rise needs more, up to this (38%): noise passes for a line over minutes, but not over hours.
	youngUsedToLeft, youngFor = 0.6, 3 * hour
	// Next to the limit any drift is much of the headroom, so growth must also be this share of the limit.
	leastOfLimit = 0.05
	// A few threads or descriptors are no leak, even under a low limit, until half the headroom has gone.
	leastOfGrain = 1.0 / 7

	// Far from any limit, a rise matters once it has added this many times its starting level.
	multiple = 1.25
	// Load can double between night and noon, so a rise of such a length needs twice as much.
	tideFrom, tideTo = 90 * minute, 16 * hour
	// Memory under a limit is mostly judged by that: a process that was given room is expected to use it.
	roomy = 3

	// oldAge is longer than warm-ups and expiry times, and than a weekend.
	oldAge = 4 * day

	// A process that has been calm must rise for this share of that time, up to
	// longestChange: an election or a rollout fills caches for minutes.
	shareOfCalm, longestChange = 0.25, 45 * minute
	// urgent is the size at which there is no time to wait for that.
	urgent = 5

	// A rise that only just matters may have lost this share of its slope. A
	// warm-up that will stop below the limit has by then lost more than 28%.
	slowingAllowed = 0.2
	// mostSlowing is allowed however large the rise.
	mostSlowing = 0.5
	// outlasts is how many times as long as a faster beginning the straight part must be.
	outlasts = 2
	// steadyEnough is the steadiness of a dozen random steps; five equal ones have less.
	steadyEnough = 0.5

	// precedentShare is how much of the usual growth a leak needs when an earlier life died of it.
	precedentShare = 0.5
	// patience is the share of its length for which a rise stands unconfirmed, so that verdicts do not flap.
	patience = 0.2
)

// judge says why a rise is a leak, or why not.
func (d *Detector) judge(r *rise) ground {
	size, why := d.size(r)
	switch {
	case r.slowing > clamp(slowingAllowed*math.Sqrt(size), slowingAllowed, mostSlowing), d.isTail(r) && size < urgent:
		return slowing
	case !d.lasted(r, size):
		return brief
	case r.steadiness < steadyEnough/math.Sqrt(max(1, size)):
		return small
	case size >= 1:
		return why
	case d.cfg.Precedent && size >= precedentShare:
		return repeated
	default:
		return small
	}
}

// size measures a rise against the least that matters, by the measure that makes it largest.
func (d *Detector) size(r *rise) (size float64, why ground) {
	span, grain := r.span(), d.cfg.Grain

	needed := multiple * math.Abs(r.from)
	if span > tideFrom && span < tideTo {
		needed *= 2
	}
	needed = max(needed, grain)
	if d.cfg.Bytes && d.limit > 0 {
		needed *= roomy
	}
	size, why = r.gained/needed, multiplied

	if s := min(span/oldAge, r.gained/(grain/4)); s > size {
		size, why = s, old
	}

	if d.limit > 0 {
		left := max(0, d.limit-r.top)
		youth := clamp(math.Log(youngFor/span)/math.Log(youngFor/quietTime), 0, 1)
		needed = max((usedToLeft+youth*(youngUsedToLeft-usedToLeft))*left, min(leastOfGrain*grain, left))
		gained := r.gained * r.peaks.scale
		if s := gained / max(needed, 1/huge); s > size && gained >= leastOfLimit*d.limit {
			size, why = s, usesHeadroom
		}
	}
	return size / d.cfg.Caution, why
}

func (d *Detector) lasted(r *rise, size float64) bool {
	// A window's ends are the middles of buckets, so it is a little shorter than the time it covers.
	needed := 0.9 * quietTime
	if size < urgent {
		needed = max(needed, min(shareOfCalm*(r.start-d.learnFrom), longestChange))
	}
	return !d.quiet() && r.span() >= needed
}

// isTail reports whether a rise is only the end of a longer one that began
// faster. Any short piece of a curve looks straight.
func (d *Detector) isTail(r *rise) bool {
	before := r.start - d.episode.start
	if !d.current.found || before <= r.span()/outlasts {
		return false
	}
	return r.growth/r.span() < (1-slowingAllowed)*(r.from-d.episode.from)/before
}

// standing orders grounds: a leak by this life's evidence, one by precedent, and none.
func (g ground) standing() int {
	switch g {
	case usesHeadroom, multiplied, old:
		return 2
	case repeated:
		return 1
	default:
		return 0
	}
}

// A conviction is the verdict Leak. It stands while the growth goes on, even if
// that no longer would convict, as when the limit is raised.
type conviction struct {
	stands bool
	proven bool // by this life's own evidence
	ground ground
	onset  float64
	span   float64 // of the rise that last convicted
	rate   float64
	until  float64
}

// weigh chooses the rise to report, and gives, renews or withdraws the verdict Leak.
func (d *Detector) weigh() {
	best := &rise{}
	for i := range d.rises {
		r := &d.rises[i]
		if r.beats(best) {
			best = r
		}
		if l := &d.leak; l.stands && r.found && !r.stalled && r.span() >= l.span/2 && r.rate >= l.rate/2 {
			l.until = max(l.until, r.end+patience*r.span())
		}
	}

	c := &d.current
	switch {
	case best.found && (best.span() >= c.span()/4 || best.ground.standing() > 0 || d.now > c.end+patience*c.span()):
		if !c.found {
			d.episode.start, d.episode.from = best.start, best.from
		}
		*c, d.lastRose = *best, best.end
	case d.now > max(c.end+patience*c.span(), d.leak.until):
		*c = rise{}
	default:
		c.stalled = true
	}

	l := &d.leak
	if standing := best.ground.standing(); standing > 0 {
		if !l.stands {
			l.onset = best.start
		}
		l.stands, l.proven, l.ground = true, l.proven || standing > 1, best.ground
		l.onset, l.span, l.rate = min(l.onset, best.start), best.span(), best.rate
		l.until = max(l.until, best.end+patience*best.span())
	} else if d.now > l.until {
		*l = conviction{}
	}
}

func (d *Detector) onset() float64 {
	if d.leak.stands {
		return d.leak.onset
	}
	return d.current.start
}
