package detect

// patience is the share of its length for which a rise, or a leak, stands
// unconfirmed. Growth in steps or by day pauses for less, so verdicts do not flap.
const patience = 0.3

// A leakTest is the outcome of the rules for a leak on one window.
type leakTest struct {
	reason           reason
	start, end, rate float64
}

func (c leakTest) span() float64 { return c.end - c.start }

// weight is 2 for a leak by this life's own evidence, 1 for one that an earlier life died of, and else 0.
func (c leakTest) weight() int {
	switch c.reason {
	case usesHeadroom, multiplied, old:
		return 2
	case repeated:
		return 1
	default:
		return 0
	}
}

func (c leakTest) outweighs(other leakTest) bool {
	return c.weight() > other.weight() || (c.weight() == other.weight() && c.span() > other.span())
}

// A standingLeak is the verdict Leak. It stands while the growth goes on, even if
// that would no longer make it a leak, as when the limit is raised.
type standingLeak struct {
	leakTest // the latest
	stands   bool
	proven   bool // by this life's own evidence
	until    float64
}

// updateLeak gives, renews or withdraws the verdict Leak.
func (d *Detector) updateLeak() {
	l := &d.leak
	var strongest leakTest
	for tier := range d.rises {
		r := &d.rises[tier]
		if !r.found {
			continue
		}
		if c := d.leakTests[tier]; c.outweighs(strongest) {
			strongest = c
		}
		if l.stands && !r.stalled && r.span() >= l.span()/2 && r.rate >= l.rate/2 {
			l.until = max(l.until, r.end+patience*r.span())
		}
	}
	if strongest.weight() > 0 && (l.stands || !d.pause.on) {
		l.leakTest, l.stands, l.proven = strongest, true, l.proven || strongest.weight() > 1
		l.until = max(l.until, l.end+patience*l.span())
	}
	if d.now > l.until {
		*l = standingLeak{}
	}
}

// clearIfFreed ends a rise at once when most of it has been given back, since nothing is then left to wait for.
func (d *Detector) clearIfFreed() {
	if c := &d.current; !c.found || c.asFloor(d.value) >= c.from+remnantShare*c.growth {
		d.lastHeld = d.now
	} else if d.now-d.lastHeld > longestDip+d.gap {
		d.clearRises()
	}
}

func (d *Detector) clearRises() {
	d.rises, d.leakTests = [tiers]rise{}, [tiers]leakTest{}
	d.current, d.leak, d.pause, d.speed, d.near = rise{}, standingLeak{}, pause{}, 0, false
}

// follow chooses the rise to report and to forecast from.
func (d *Detector) follow() {
	best, c := &rise{}, &d.current
	d.speed = 0
	for tier := range d.rises {
		if r := &d.rises[tier]; r.found {
			if d.speed = max(d.speed, r.peaks.speed); r.beats(best) {
				best = r
			}
		}
	}
	lapsed := d.now > c.end+patience*c.span()
	switch {
	case best.found && (lapsed || best.span() >= newRiseShare*c.span() || leakTest{reason: best.reason}.weight() > 0):
		if !c.found {
			d.previous, d.episode = d.episode, episode{start: best.start, from: best.from}
		}
		d.episode.extend(best)
		*c, d.lastRose = *best, best.end
	case lapsed && !d.leak.stands:
		*c = rise{}
	default:
		c.stalled = true
	}
	d.speed = max(d.speed, c.peaks.speed)
	for tier := range d.rises {
		// Finer buckets of much the same stretch place its bursts better.
		if r := &d.rises[tier]; r.found && r.span() >= c.span()/2 && r.width < c.width {
			c.nextBurst = max(c.nextBurst, r.nextBurst)
		}
	}
}
