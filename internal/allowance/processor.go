package allowance

import "time"

const (
	// The guard earns busyShare of the processor time that the host uses.
	busyShare = 0.01
	// leastLoad, in cores, keeps the search going in a host that does nothing.
	leastLoad = 0.1
	// A host that uses less than idleLoad of a core, and is not starved, does not
	// miss the rest. The guard earns idleShare of that.
	idleLoad, idleShare = 0.25, 0.4

	// Work may run ahead by what is earned in advanceTime, and by mostAdvance for each core. A host that
	// is saturated then loses under 2% of its worst minute, and the piece of work that overdraws.
	advanceTime, mostAdvance = 40 * time.Second, 1500 * time.Millisecond
	// An account may always run ahead by ownAdvance of that, so that costly work starves no other.
	ownAdvance = 0.25

	// Growth is worth growthWorth of processor time, and a leak leakWorth. Once that has
	// been spent the guard earns only lastingRate of a core, and spending is forgotten as fast.
	growthWorth, leakWorth, lastingRate = 20 * time.Second, 40 * time.Second, 0.0004
	// A leak with no known cause is also worth urgentWorth, spread over the time that is left, up
	// to mostRate of a core. Growth that may be nothing gets growingShare of that, while its worth lasts.
	urgentWorth, mostRate, growingShare = 15 * time.Second, 0.25, 0.2
	// Work that paces itself must end while its result is still true, so it may use pacedShare of each core that there is.
	pacedShare = 0.1
)

// A processorBudget is the one budget of processor time. It counts in real time under any Speedup.
type processorBudget struct {
	// debts are what each account has spent and not yet earned back.
	debts []time.Duration
	// spent is all that has been spent and not yet forgotten.
	spent time.Duration
	// timeLeft is that of the most urgent growth with no known cause, or 0.
	timeLeft time.Duration

	// load is the host's use of the processor, in cores, and cores how many the guard can count on.
	load, cores float64
	// rate is what is being earned, in cores.
	rate float64

	read time.Time
	// used is the process's total at that time, and own the guard's part of what has come since.
	used, own time.Duration
}

// earn pays off debt for the time since the last call.
func (b *processorBudget) earn(now time.Time, used time.Duration, c Conditions) {
	// The kernel's count moves in ticks of up to 10 ms.
	const shortestSpan = 100 * time.Millisecond
	if span := now.Sub(b.read); span >= shortestSpan {
		load := max(0, (used-b.used-b.own).Seconds()/span.Seconds())
		// The guard's work displaces a busy host's, which must not look idle for it.
		if b.own > span/10 {
			load = max(load, b.load)
		}
		b.load = load
		b.read, b.used, b.own = now, used, 0
		b.spent = max(0, b.spent-time.Duration(lastingRate*float64(span)))
		b.setRate(c)
		b.repay(time.Duration(b.rate * float64(span)))
	}
	b.setRate(c)
}

func (b *processorBudget) setRate(c Conditions) {
	b.cores = max(b.load, leastLoad)
	b.rate = busyShare * b.cores
	if !c.Starved && b.load < idleLoad {
		b.cores, b.rate = 1, b.rate+idleShare*(idleLoad-b.load)
	}
	var urgent float64
	if b.timeLeft > 0 {
		urgent = min(float64(urgentWorth)/float64(b.timeLeft), mostRate)
	}
	switch {
	case b.spent >= 2*leakWorth: // a forecast that stays near, and never comes true, must not keep the search going
		b.rate = lastingRate
	case c.Leak && b.spent >= leakWorth:
		b.rate = max(lastingRate, urgent)
	case c.Leak:
		b.rate = max(b.rate, urgent)
	case b.spent >= growthWorth:
		b.rate = lastingRate
	default:
		b.rate = max(b.rate, growingShare*urgent)
	}
}

// repay shares earnings equally among the accounts in debt.
func (b *processorBudget) repay(earned time.Duration) {
	for n := b.debtors(); n > 0 && earned >= n; n = b.debtors() {
		each := earned / n
		for i, debt := range b.debts {
			b.debts[i], earned = debt-min(debt, each), earned-min(debt, each)
		}
	}
}

func (b *processorBudget) debtors() (n time.Duration) {
	for _, debt := range b.debts {
		if debt > 0 {
			n++
		}
	}
	return n
}

// charge records work that was spread over some time, in which it has earned a part of its cost.
func (b *processorBudget) charge(account int, cost, over time.Duration) {
	b.spent += cost
	b.debts[account] += max(0, cost-time.Duration(b.rate*float64(over)))
}

// rest returns about how long an account must wait until the debts are at most a part of the advance.
func (b *processorBudget) rest(account int, part float64) time.Duration {
	advance := part * min(b.rate*float64(advanceTime), float64(mostAdvance)*max(1, b.cores))
	var total float64
	for _, debt := range b.debts {
		total += float64(debt)
	}
	own := (float64(b.debts[account]) - ownAdvance*advance) * float64(b.debtors())
	return time.Duration(max(0, min(total-advance, own)) / b.rate)
}

// An Account is one kind of work's part of the processor time. A nil Account never has to wait.
type Account struct {
	allowance *Allowance
	index     int
}

// NewAccount returns one that lasts as long as the allowance.
func (a *Allowance) NewAccount() *Account {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.processor.debts = append(a.processor.debts, 0)
	return &Account{a, len(a.processor.debts) - 1}
}

// Charge records processor time that work has just cost the host.
func (c *Account) Charge(cost time.Duration) { c.ChargeOver(cost, 0) }

// ChargeOver is Charge for work that was spread over a longer time.
func (c *Account) ChargeOver(cost, lasted time.Duration) {
	if c == nil {
		return
	}
	c.allowance.mu.Lock()
	defer c.allowance.mu.Unlock()
	c.allowance.processor.own += cost
	c.allowance.earn().charge(c.index, cost, lasted)
}

// Overdrawn reports whether the work has used up its processor time, and must pause.
func (c *Account) Overdrawn() bool { return c.rest(1) > 0 }

// Rest returns how long to wait before work of some length is worth starting. The wait may turn out shorter.
func (c *Account) Rest() time.Duration { return c.rest(0.5) }

func (c *Account) rest(part float64) time.Duration {
	if c == nil {
		return 0
	}
	c.allowance.mu.Lock()
	defer c.allowance.mu.Unlock()
	return c.allowance.earn().rest(c.index, part)
}

// Hurry says how long the most urgent growth with no known cause has until its limit. 0 says that there is none.
func (a *Allowance) Hurry(timeLeft time.Duration) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.earn().timeLeft = timeLeft
}

// Rate returns the share of a core that all the guard's work may use now, and paced what work that paces itself may.
func (a *Allowance) Rate() (rate, paced float64) {
	if a == nil {
		return 1, 1
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	b := a.earn()
	return b.rate, max(b.rate, pacedShare*min(1, b.cores))
}

func (a *Allowance) earn() *processorBudget {
	used, _ := processTime() // where it is unknown, the host counts as idle
	if a.HostTime != nil {
		used += a.HostTime()
	}
	a.processor.earn(time.Now(), used, *a.conditions.Load())
	return &a.processor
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
