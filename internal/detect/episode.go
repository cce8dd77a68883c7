package detect

// An episode is a stretch in which the floor rose without a break.
type episode struct {
	start, end float64
	from, to   float64
	pace       float64 // the fastest that was reported
}

func (e *episode) extend(r *rise) {
	e.end, e.to, e.pace = r.end, r.from+r.growth, max(e.pace, r.growth/r.span())
}

// burstShare returns the share of its time in which the floor rises, if the current rise
// repeats the episode before it and stands on what that left. Otherwise it returns 1.
func (d *Detector) burstShare() float64 {
	c, now, before := &d.current, &d.episode, &d.previous
	step := now.from - before.from
	if before.pace == 0 || c.start < before.end || !alike(step, before.to-before.from) || !alike(now.pace, before.pace) || now.to-now.from > 2*step {
		return 1
	}
	return min(1, step/(now.start-before.start)/(c.growth/c.span()))
}

// alike reports whether two positive amounts are within a factor of two.
func alike(a, b float64) bool { return a <= 2*b && b <= 2*a }
