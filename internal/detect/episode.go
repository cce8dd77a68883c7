package detect

// An episode is a stretch in which the floor rose without a break.
type episode struct {
	start, end float64
	from, to   float64
	pace       float64 // the fastest that was reported
	top        float64 // the highest value, bursts aside: the last fit is a bucket behind
	held       float64 // when the value last kept a fair part of it
	freed      bool    // most of it has since been given back
}

func (e *episode) extend(r *rise) {
	e.end, e.to, e.pace = r.end, r.from+r.growth, max(e.pace, r.growth/r.span())
}

// rememberIfFreed keeps the highest recent episode that was given back, as a job's or a flushed buffer's is.
// The history cannot serve: after a day, its buckets are as wide as a job.
func (d *Detector) rememberIfFreed() {
	e, f := &d.episode, &d.freed
	switch {
	case e.pace == 0 || e.freed:
	case d.current.asFloor(d.value) >= e.from+remnantShare*(e.to-e.from):
		e.held, e.top = d.now, max(e.top, min(d.value, e.to+remnantShare*(e.to-e.from)))
	case d.now-e.held > longestDip+d.gap:
		if e.freed = true; e.top >= f.top || e.end > f.end+lookBack {
			*f = *e
		} else if alike(e.pace, f.pace) {
			f.end = e.end
		}
	}
}

// recurs reports whether a rise is so far no more than one that was given back, at a like pace.
func (d *Detector) recurs(r *rise) bool {
	f := &d.freed
	after := f.freed && r.start+r.width > f.held && r.end < f.end+lookBack // a rise that spans the fall had only a dip
	return after && alike(r.growth/r.span(), f.pace) && r.from+(1-remnantShare)*r.growth < f.top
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
