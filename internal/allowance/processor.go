package allowance

import "time"

const (
	// The guard earns busyShare of the processor time that the host uses, and may
	// save up burst for each core in use, or for one if it has time to spare. A host that is saturated then loses
	// under 2% of its worst minute, and the piece of work that overdraws.
	busyShare = 0.01
	burst     = 500 * time.Millisecond
	// leastLoad, in cores, keeps the search going in a host that does nothing.
	leastLoad = 0.1
	// A host that uses less than idleLoad of a core, and is not starved, does not
	// miss the rest. The guard earns idleShare of that.
	idleLoad, idleShare = 0.25, 0.4
)

// A processorBudget is a token bucket of processor time. It counts in real time under any Speedup.
type processorBudget struct {
	// debt is what has been spent and not yet earned back.
	debt time.Duration
	// load is the host's use of the processor in cores, up to the time read.
	load float64
	// cores is how many the guard may save up for.
	cores float64
	read  time.Time
	// used is the process's total at that time, and spent the guard's part of what has come since.
	used, spent time.Duration
}

// earn pays off debt for the time since the last call, and returns the rate of earning.
func (b *processorBudget) earn(now time.Time, used time.Duration, starved bool) float64 {
	// The kernel's count moves in ticks of up to 10 ms.
	const shortestSpan = 100 * time.Millisecond
	span := now.Sub(b.read)
	if span >= shortestSpan {
		b.load = max(0, (used-b.used-b.spent).Seconds()/span.Seconds())
	}
	b.cores = max(b.load, leastLoad)
	rate := busyShare * b.cores
	if !starved && b.load < idleLoad {
		b.cores, rate = 1, rate+idleShare*(idleLoad-b.load)
	}
	if span >= shortestSpan {
		b.debt = max(0, b.debt-time.Duration(rate*float64(span)))
		b.read, b.used, b.spent = now, used, 0
	}
	return rate
}

// rest returns how long to wait, at a rate of earning, until debt is at most a share of what may be saved up.
func (b *processorBudget) rest(rate, share float64) time.Duration {
	return time.Duration(max(0, float64(b.debt)-share*float64(burst)*b.cores) / rate)
}

// Charge records processor time that optional work has cost the host.
func (a *Allowance) Charge(cost time.Duration) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.processor.spent += cost
	a.earn()
	a.processor.debt += cost
}

// Overdrawn reports whether optional work has used up its processor time, and must pause.
func (a *Allowance) Overdrawn() bool { return a.rest(1) > 0 }

// Rest returns how long to wait before work of some length is worth starting.
func (a *Allowance) Rest() time.Duration { return a.rest(0.5) }

// Repayment returns how long it takes to earn some processor time. It paces work that may only
// have been waiting, and that must not be charged, since that would hold up all other work.
func (a *Allowance) Repayment(cost time.Duration) time.Duration {
	if a == nil {
		return 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Duration(float64(cost) / a.earn())
}

func (a *Allowance) rest(share float64) time.Duration {
	if a == nil {
		return 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.processor.rest(a.earn(), share)
}

func (a *Allowance) earn() float64 {
	used, _ := processTime() // where it is unknown, the host counts as idle
	return a.processor.earn(time.Now(), used, a.conditions.Load().Starved)
}

// Stopwatch returns a function that gives the most processor time that the work
// since can have cost. The clock alone overstates it on a starved machine, and
// the process's use alone in a busy process.
func Stopwatch() func() time.Duration {
	began := time.Now()
	before, known := processTime()
	return func() time.Duration {
		cost := time.Since(began)
		if after, ok := processTime(); known && ok {
			cost = min(cost, after-before)
		}
		return cost
	}
}
