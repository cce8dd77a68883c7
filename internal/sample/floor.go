package sample

// floorWindow is half of how long, in seconds before Speedup, a surge must last
// to raise a floor. A relist or a visitor's shell is over sooner.
const floorWindow = 180

// A floor is the least value of the last one to two windows.
type floor struct {
	began, earlier, lately float64
	started                bool
}

func (f *floor) add(t, value, window float64) float64 {
	switch {
	case !f.started:
		*f = floor{began: t, earlier: value, lately: value, started: true}
	case t-f.began >= window:
		f.began, f.earlier, f.lately = t, f.lately, value
	}
	f.lately = min(f.lately, value)
	return min(f.earlier, f.lately)
}

// A ceiling is the greatest value of the last one to two windows.
type ceiling struct{ negated floor }

func (c *ceiling) add(t, value, window float64) float64 { return -c.negated.add(t, -value, window) }
