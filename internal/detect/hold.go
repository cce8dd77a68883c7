package detect

// patience is the share of its length for which a rise, or a leak, stands
// unconfirmed. Growth in steps or by day pauses for less, so verdicts do not flap.
const patience, leakPatience = 0.2, 0.3

// A charge is what one window says against a series.
type charge struct {
	ground           ground
	start, end, rate float64
}

func (c charge) span() float64 { return c.end - c.start }

// weight is 2 for a leak by this life's own evidence, 1 for one by precedent, and else 0.
func (c charge) weight() int {
	switch c.ground {
	case usesHeadroom, multiplied, old:
		return 2
	case repeated:
		return 1
	default:
		return 0
	}
}

func (c charge) outweighs(other charge) bool {
	return c.weight() > other.weight() || c.weight() == other.weight() && c.span() > other.span()
}

// A conviction is the verdict Leak. It stands while the growth goes on, even if
// that would no longer convict, as when the limit is raised.
type conviction struct {
	charge // the latest
	stands bool
	proven bool // by this life's own evidence
	until  float64
}

// convict gives, renews or withdraws the verdict Leak.
func (d *Detector) convict() {
	l := &d.leak
	var gravest charge
	for tier, c := range &d.charges {
		if c.outweighs(gravest) {
			gravest = c
		}
		if r := &d.rises[tier]; l.stands && r.found && !r.stalled && r.span() >= l.span()/2 && r.rate >= l.rate/2 {
			l.until = max(l.until, r.end+leakPatience*r.span())
		}
	}
	if gravest.weight() > 0 {
		l.charge, l.stands, l.proven = gravest, true, l.proven || gravest.weight() > 1
		l.until = max(l.until, l.end+leakPatience*l.span())
	}
	if d.now > l.until {
		*l = conviction{}
	}
}

// dismissIfFreed ends a rise at once when most of it has been given back, since nothing is then left to wait for.
func (d *Detector) dismissIfFreed() {
	if c := &d.current; !c.found || d.value >= c.from+minor*c.growth {
		d.lastHeld = d.now
	} else if d.now-d.lastHeld > longestDip+d.gap {
		d.dismiss()
	}
}

func (d *Detector) dismiss() {
	d.rises, d.charges = [tiers]rise{}, [tiers]charge{}
	d.current, d.leak, d.near = rise{}, conviction{}, false
}

// follow chooses the rise to report and to forecast from.
func (d *Detector) follow() {
	best, c := &rise{}, &d.current
	for tier := range d.rises {
		if r := &d.rises[tier]; r.beats(best) {
			best = r
		}
	}
	lapsed := d.now > c.end+patience*c.span()
	switch {
	case best.found && (lapsed || best.span() >= minor*c.span() || charge{ground: best.ground}.weight() > 0):
		if !c.found {
			d.episode.start, d.episode.from = best.start, best.from
		}
		*c, d.lastRose = *best, best.end
	case lapsed && !d.leak.stands:
		*c = rise{}
	default:
		c.stalled = true
	}
}
