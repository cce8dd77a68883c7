package detect

import "math"

const (
	// climbTime is how long a series must have climbed for that to count without a verdict.
	// It spans two collections of the quietest heap, and most relists are over sooner.
	climbTime = 4 * minute
	// climbStep is the least time between two of its points.
	climbStep = 10
	// leastThird is the share of a climb that each third of its time must have.
	leastThird = 1.0 / 6
)

// A climb is the highs of a series over its last few minutes. It sees growth that is too fast for a trend to be fitted.
type climb struct {
	// points is a ring, of which last is still open. Each has the highest value from its time until the next one's.
	points [(climbTime+longestDip)/climbStep + 1]struct{ at, high float64 }
	last   int
	// now is the time of the latest sample, and steady that of the latest at which the climb was.
	now     float64
	steady  struct{ at, speed float64 }
	started bool
}

func (c *climb) observe(now, value float64) {
	if !c.started {
		c.started = true
		for i := range c.points {
			c.points[i].at = math.Inf(-1)
		}
	}
	if now-c.points[c.last].at >= climbStep {
		c.last = (c.last + 1) % len(c.points)
		c.points[c.last].at, c.points[c.last].high = now, value
	}
	c.now, c.points[c.last].high = now, max(c.points[c.last].high, value)
	if speed := c.speed(climbTime); c.isSteady(speed) {
		c.steady.at, c.steady.speed = now, speed
	}
}

// high returns the highest value as of that many seconds ago, or +Inf if there was no sample by then.
func (c *climb) high(ago float64) float64 {
	high := math.Inf(-1)
	for i := range c.points {
		if p := &c.points[i]; p.at <= c.now-ago && p.at >= c.now-climbTime-longestDip {
			high = max(high, p.high)
		}
	}
	return math.Abs(high)
}

// speed is that at which the highs have risen over the last seconds.
func (c *climb) speed(over float64) float64 { return max(0, c.high(0)-c.high(over)) / over }

// steadySpeed is the speed over climbTime when the highs last rose in each third of it, or 0 if
// that was longer ago than a collection can keep them flat.
func (c *climb) steadySpeed() float64 {
	if c.now-c.steady.at > longestDip {
		return 0
	}
	return c.steady.speed
}

func (c *climb) isSteady(speed float64) bool {
	for third := 0.0; third < 3 && speed > 0; third++ {
		if c.high(third*climbTime/3)-c.high((third+1)*climbTime/3) < leastThird*speed*climbTime {
			return false
		}
	}
	return speed > 0
}
