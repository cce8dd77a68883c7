package detect

import "math"

const (
	// A rise matters once it has used this much headroom for each part that is
	// left: 28% of it. Caches are sized to take less.
	usedToLeft = 0.38
	// A young rise of memory needs more, up to this (38%): its drift passes for a line over minutes, but not over hours.
	youngUsedToLeft, youngFor = 0.6, 3 * hour
	// A few threads or descriptors are no leak, even under a low limit, until half the headroom has gone.
	leastOfGrain = 1.0 / 7

	// Far from any limit, a rise matters once it has added this many times its starting level.
	multiple = 1.25
	// Load can double between night and noon, so a rise of such a length needs twice as much.
	dailyLoadFrom, dailyLoadTo = 90 * minute, 16 * hour
	// Load also starts gently. A rise whose early pace is below this must have used over half the headroom.
	gentleStart, gentleUsedToLeft = 0.8, 1.15
	// longestRamp is how long memory can follow a ramp of load. With no limit near, there is time to wait it out.
	longestRamp = 20 * minute
	// Memory under a limit is mostly judged by that: a process that was given room is expected to use it.
	multipleUnderLimit = 3

	// oldAge is longer than warm-ups and expiry times, and than a weekend.
	oldAge = 4 * day
	// oldGrain is the share of a grain that is enough at that age.
	oldGrain = 0.25
	// oldShare is the share of its peaks that it must have gained too. Healthy jobs drift by a few percent a week.
	oldShare = 0.1

	// A process that has been calm must rise for this share of that time, up to
	// longestChange: an election or a rollout fills caches for minutes.
	shareOfCalm, longestChange = 0.5, 45 * minute
	// With this much headroom used for each part left (67%), there is no time to wait for that.
	urgentUsedToLeft = 2
	// shortestLeak is a little under settlingTime, since a window's ends are the middles of buckets.
	shortestLeak = 0.9 * settlingTime

	// A rise that only just matters may have lost this share of its slope. A
	// warm-up that will stop below the limit has by then lost more than 28%.
	slowingAllowed = 0.2
	// mostSlowing is allowed however large the rise.
	mostSlowing = 0.5
	// outlasts is how many times as long as a faster beginning the straight part must be.
	outlasts = 2
	// evenInAnHour is the evenness that a rise of an hour needs. The jobs of real machines seldom reach half of it.
	evenInAnHour = 160

	// diedBeforeShare is how much of the usual growth a leak needs when an earlier life died of it.
	diedBeforeShare = 0.5
)

// judge says why a rise is a leak, or why not.
func (d *Detector) judge(r *rise) reason {
	size, why := d.size(r)
	hurry := d.threatens(r) && r.growth*r.peaks.scale >= urgentUsedToLeft*(d.limit-r.top)
	switch {
	case r.stalled, r.slowing > clamp(slowingAllowed*math.Sqrt(size), slowingAllowed, mostSlowing), !hurry && d.isTail(r):
		return slowing
	case d.settling() || r.length < shortestLeak, !hurry && d.mayBeAChange(r), d.cfg.Bytes && r.length < longestRamp && size < diedBeforeShare:
		return brief
	case size < diedBeforeShare:
		return small
	case r.evenness() < d.evennessNeeded(r, size, why):
		return uneven
	case !d.near && d.recurs(r):
		return recurring
	case size >= 1:
		return why
	case d.cfg.DiedBefore:
		return repeated
	default:
		return small
	}
}

// evenness is the evidence that a rise is one line, and not a few jobs that overlap.
// It grows with the number of points, and only new ground counts.
func (r *rise) evenness() float64 {
	return float64(r.points) * r.clarity * r.steadiness * r.gained / r.growth
}

// evennessNeeded falls as a rise toward a limit lasts, since load that climbs for an hour is common, and for a day rare.
func (d *Detector) evennessNeeded(r *rise, size float64, why reason) float64 {
	if why != usesHeadroom {
		return evenInAnHour // no limit is pressing, so there is time to wait for the clearest evidence
	}
	needed := evenInAnHour / math.Cbrt(clamp(r.span(), hour, day)/hour)
	if r.afterJobs {
		return needed
	}
	// No job has come and gone, and the room is running out. A heap has only a point for each collection.
	needed = min(needed, evenInAnHour/2)
	if sinceTheStart := r.start-d.learnFrom < leadInShare*r.span(); sinceTheStart && r.slowing > -mostSlowing {
		return needed / max(1, size)
	}
	return needed
}

// size measures a rise against the least that matters, by the measure that makes it largest.
func (d *Detector) size(r *rise) (size float64, why reason) {
	span, grain := r.span(), d.cfg.Grain

	needed := multiple * math.Abs(r.from)
	dailyLoad := span > dailyLoadFrom && span < dailyLoadTo
	if dailyLoad {
		needed *= 2
	}
	needed = max(needed, grain)
	if d.cfg.Bytes && d.limit > 0 {
		needed *= multipleUnderLimit
	}
	if size, why = r.gained/needed, multiplied; d.cfg.Bytes && r.length < longestRamp {
		size = 0
	}

	if s := min(span/oldAge, r.gained/max(oldGrain*grain, oldShare*r.top)); s > size {
		size, why = s, old
	}

	if d.threatens(r) {
		left := max(0, d.limit-r.top)
		share := usedToLeft
		if d.cfg.Bytes {
			share += (youngUsedToLeft - usedToLeft) * clamp(math.Log(youngFor/span)/math.Log(youngFor/settlingTime), 0, 1)
		}
		if dailyLoad && r.earlyPace < gentleStart {
			share *= gentleUsedToLeft / usedToLeft
		}
		needed = max(share*left, min(leastOfGrain*grain, left))
		if s := r.gained * r.peaks.scale / max(needed, 1/huge); s > size {
			size, why = s, usesHeadroom
		}
	}
	return size / d.cfg.Caution, why
}

// threatens reports whether the limit bears on a rise. One that the process has
// lived above throughout is a budget set too low, and says nothing of a leak.
func (d *Detector) threatens(r *rise) bool { return d.limit > 0 && d.lastUnder > r.start }

// mayBeAChange reports whether a rise is short enough to be a change of load.
func (d *Detector) mayBeAChange(r *rise) bool {
	return r.length < min(shareOfCalm*(r.start-d.learnFrom), longestChange)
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
