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

	// Blame may spend cpuBudget at once, which refills at refillRate of a core, and half of
	// which is kept for a leak. This bounds the long run; the allowance bounds each minute.
	cpuBudget  = 40 * time.Second
	refillRate = 0.0004
	// busiestDuty bounds the share of a core while the budget lasts, and
	// baselineDuty that of a stable process.
	busiestDuty, baselineDuty = 0.2, 0.00005
	// tracingDuty is charged for a running trace, for what it costs the host.
	tracingDuty = 0.01

	// A trace that names no line ends after firstTrace, and each next one is
	// twice as long, up to longestTrace. Neither is sped up, since calls that
	// leak come in real time.
	firstTrace, longestTrace = time.Minute, 8 * time.Minute
)

// A pace decides when to work, so that blame is quick at first and nearly free
// in the long run. It has no clock: times are since the first step.
type pace struct {
	speedup float64
	spent   time.Duration // of the budget
	earned  time.Duration // when the budget was last refilled

	rounds    int
	censusDue time.Duration
	fruitless int // traces in a row that left a line unfound
	traceDue  time.Duration
}

func (p *pace) scaled(d time.Duration) time.Duration {
	return max(shortestGap, time.Duration(float64(d)/p.speedup))
}

// duty multiplies a share of a core by the speedup, up to a bound.
func (p *pace) duty(share float64) float64 { return min(share*p.speedup, busiestDuty/4) }

func (p *pace) charge(now, cost time.Duration) {
	p.spent = max(0, p.spent-time.Duration(float64(now-p.earned)*p.duty(refillRate))) + cost
	p.earned = now
}

// hasBudget reports whether processor time is left. Half of it is kept for a leak.
func (p *pace) hasBudget(leak bool) bool {
	return p.spent < cpuBudget/2 || (leak && p.spent < cpuBudget)
}

// hasten brings the next census forward, since there is something new to explain.
func (p *pace) hasten(now time.Duration, leak bool) {
	p.rounds, p.fruitless, p.traceDue = 0, 0, 0
	if p.hasBudget(leak) {
		p.censusDue = min(p.censusDue, now)
	}
}

// tookCensus sets when the next is due.
func (p *pace) tookCensus(now, cost time.Duration, baseline, leak bool) {
	p.charge(now, cost)
	p.rounds++
	backoff := math.Pow(1.5, float64(max(0, p.rounds-quickRounds)))
	if baseline {
		backoff = math.Pow(2, float64(p.rounds-1))
	}
	gap := min(float64(p.scaled(firstGap))*backoff, float64(p.scaled(longestGap)))
	p.censusDue = now + max(time.Duration(gap), p.restAfter(cost, baseline, leak))
}

// restAfter returns the least time between two censuses of some cost.
func (p *pace) restAfter(cost time.Duration, baseline, leak bool) time.Duration {
	duty := busiestDuty
	switch {
	case baseline && p.rounds <= 2 && p.hasBudget(false):
		// The first, taken with cold caches during start-up, say little of the rest.
		duty = max(p.duty(baselineDuty), tracingDuty)
	case baseline:
		duty = p.duty(baselineDuty)
	case !p.hasBudget(leak):
		duty = p.duty(refillRate) / 2 // so that traces get their turn
	}
	return time.Duration(float64(cost) / duty)
}

func (p *pace) mayTrace(now time.Duration, leak bool) bool {
	return now >= p.traceDue && p.hasBudget(leak)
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
	p.traceDue = now + min(rest, max(p.scaled(longestRest), 4*lasted))
}
