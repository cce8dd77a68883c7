package detect

import "github.com/leakguard/go-leakguard/trend"

// pausePoints is how many buckets, at least, show that a floor is flat.
const pausePoints = 4

// A pause is a floor that has stopped rising, for longer than its own unevenness explains.
// It ends the forecast at once, and the verdict if it lasts.
type pause struct {
	on      bool
	since   float64
	level   float64 // the lowest floor since
	rose    float64 // what the floor had gained
	final   float64 // when it ends the verdict
	margin  float64 // what the floor gained in the longest pause that would have been no news
	tier    int
	ended   float64 // when the pause before it did
	byMeans bool
}

// watchPause begins or ends a pause, after buckets have closed in that many tiers.
func (d *Detector) watchPause(closed int) {
	p := &d.pause
	if p.on && closed > p.tier {
		floor := d.recentFloor(p.tier, p.byMeans)
		earlier, later := floor[len(floor)-2].Low, floor[len(floor)-1].Low
		p.level = min(p.level, max(earlier, later))
		if min(earlier, later) > p.level+p.margin || (d.current.found && d.current.start > p.since) {
			*p = pause{ended: d.now}
		}
	}
	if c := &d.current; c.found && !p.on {
		// A pause counts once the line has left the noise behind, and a bucket or a collection cannot hide it.
		chance := max(c.span()*leastClarity/c.clarity, longestDip, 2*d.gap)
		usual := max(chance, c.width)
		tier := firstTier
		for tier+1 < tiers && d.history.Width(tier+1)*pausePoints <= usual {
			tier++
		}
		if closed > tier {
			if found := c.pauseIn(d.recentFloor(tier, c.byMeans), usual); found.on && found.since > p.ended {
				*p, p.tier, p.final = found, tier, found.since+max(pausePoints*chance, 2*usual)
			}
		}
	}
}

func (d *Detector) recentFloor(tier int, byMeans bool) []trend.Bucket {
	buckets := d.history.Tier(d.fitter.buckets[:0], tier)
	if byMeans {
		useMeans(buckets)
	}
	return buckets
}

// pauseIn looks for a pause of the rise at the end of some finer buckets.
func (r *rise) pauseIn(floor []trend.Bucket, usual float64) pause {
	n := len(floor)
	if n < pausePoints {
		return pause{}
	}
	pace, last := r.growth/r.span(), floor[n-1].Time
	p := pause{level: max(floor[n-2].Low, floor[n-1].Low), margin: pace * usual, byMeans: r.byMeans}
	if p.level > r.from+pace*(last-r.start)-p.margin/2 {
		return pause{} // load that leaves only brings the floor back to its line
	}
	reached, top := last, n-1
	for i := n - 2; i >= 0 && (i == n-2 || floor[i].Low >= p.level-p.margin/2); i-- {
		reached = floor[i].Time + usual/2
		if floor[i].Low > floor[top].Low {
			top = i
		}
		if floor[i].Low > p.level+p.margin/2 {
			p.since = max(p.since, floor[i].Time) // it grew until it fell
		}
	}
	p.on, p.since = last-reached >= usual, max(p.since, reached)
	p.rose = max(floor[top].Low, r.last) - r.first
	return p
}

// stopped reports whether a pause has lasted long enough to end the verdict.
func (d *Detector) stopped() bool {
	return d.pause.on && d.now > d.pause.final
}
