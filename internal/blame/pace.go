package blame

import (
	"math"
	"time"
)

// Times are at a Speedup of 1.
const (
	// Censuses begin firstGap apart, and after quickRounds of them each gap is
	// half as long again, up to longestGap. Baselines back off from the start.
	firstGap    = 10 * time.Second
	longestGap  = time.Hour
	quickRounds = 6
	// shortestGap holds at any Speedup: less shows no growth worth counting.
	shortestGap = 50 * time.Millisecond

	// Growth with no known cause gets at least urgentRounds of censuses in the time that it has left.
	urgentRounds = 16

	// Censuses are far enough apart to take at most busiestDuty of a core. Baselines take
	// baselineDuty, but for the first, which are taken with cold caches and say little of the rest.
	busiestDuty, baselineDuty, firstBaselineDuty = 0.2, 0.00005, 0.01

	// A trace that names no line ends after firstTrace, and each next one is
	// twice as long, up to longestTrace. Neither is sped up, since calls that
	// leak come in real time.
	firstTrace, longestTrace = time.Minute, 8 * time.Minute
)

// A pace decides when to work, so that blame is quick at first and nearly free
// in the long run. The allowance may hold the work up further. It has no clock: times are since the first step.
type pace struct {
	speedup float64
	// timeLeft is that of the most urgent growth with no known cause, or 0.
	timeLeft time.Duration

	rounds    int
	censusDue time.Duration
	fruitless int // traces in a row that left a line unfound
	traceDue  time.Duration
}

func (p *pace) scaled(d time.Duration) time.Duration {
	return max(shortestGap, time.Duration(float64(d)/p.speedup))
}

// hasten brings the next census forward, since there is something new to explain.
func (p *pace) hasten(now time.Duration) {
	p.rounds, p.fruitless, p.traceDue, p.censusDue = 0, 0, 0, min(p.censusDue, now)
}

// tookCensus sets when the next is due.
func (p *pace) tookCensus(now, cost time.Duration, baseline bool) {
	p.rounds++
	backoff := math.Pow(1.5, float64(max(0, p.rounds-quickRounds)))
	if baseline {
		backoff = math.Pow(2, float64(p.rounds-1))
	}
	gap := time.Duration(min(float64(p.scaled(firstGap))*backoff, float64(p.scaled(longestGap))))
	p.censusDue = now + max(p.urgently(gap), p.restAfter(cost, baseline))
}

// urgently shortens a back-off that the time left does not allow.
func (p *pace) urgently(gap time.Duration) time.Duration {
	if p.timeLeft == 0 {
		return gap
	}
	return min(gap, max(p.scaled(firstGap), p.timeLeft/urgentRounds))
}

// restAfter returns the least time between two censuses of some cost.
func (p *pace) restAfter(cost time.Duration, baseline bool) time.Duration {
	duty := busiestDuty
	if baseline {
		duty = min(baselineDuty*p.speedup, busiestDuty/4)
	}
	if baseline && p.rounds <= 2 {
		duty = max(duty, firstBaselineDuty)
	}
	return time.Duration(float64(cost) / duty)
}

// traceLimit returns how long a trace may run, given the slowest growth that it
// is to explain, in items a second; 0 if that is not a count.
func (p *pace) traceLimit(rate float64) time.Duration {
	// The first trace ends once plenty of items have leaked. Each one that finds no line
	// is followed by a longer one, which may tell the leak from what is slow to end.
	const plenty, least = 60, 3 * time.Second
	limit := p.scaled(firstTrace)
	if rate > 0 {
		limit = time.Duration(min(plenty/rate, firstTrace.Seconds()) * float64(time.Second))
	}
	return min(max(limit, least)<<min(p.fruitless, 8), longestTrace)
}

// traced sets when the next trace may begin.
func (p *pace) traced(now, lasted time.Duration, fruitful bool) {
	rest := max(lasted, p.scaled(firstGap))
	if fruitful {
		p.fruitless = 0
	} else {
		rest <<= min(p.fruitless, 12)
		p.fruitless++
	}
	const longestRest = 6 * longestGap
	p.traceDue = now + p.urgently(min(rest, max(p.scaled(longestRest), 4*lasted)))
}
