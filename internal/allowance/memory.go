package allowance

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
)

const (
	// healthyShare of the room goes to optional work. With the guard's fixed
	// cost, a healthy host's peak then rises by under a quarter of its room.
	healthyShare = 0.15
	// leakShare applies while a leak stands: the room will be lost anyway, and the cause is wanted.
	leakShare = 0.6
	// While something grows, work may also take the process up to safeShare of its limit.
	safeShare = 0.55
	// essentialShare of the memory that is free now goes to essential work, however short the room.
	essentialShare = 0.5
	// A host whose expected peak is under hopelessPeak times its limit may yet fit.
	hopelessPeak = 1.15
	// Essential work waits up to collectionWait for other work to end, or for a collection if it could push the host over.
	collectionWait, collectionPoll = time.Second, 10 * time.Millisecond
)

// ErrNoRoom is wrapped by every refusal for lack of memory.
var ErrNoRoom = errors.New("not enough memory")

// A memoryBudget is what the guard's work has taken.
type memoryBudget struct {
	// running is the cost of the work in progress.
	running float64
	// raised is the most that some work can have added to the heap's goal, since the last collection and in
	// the cycle before. If it was live at one collection, the goal stays higher until the next.
	raised [2]float64
	// garbage is what the work has left since the last collection, in a host that does not reach its goal.
	garbage     float64
	collections uint64
}

// Ask grants memory for a piece of work, or says why not in an error that wraps
// [ErrNoRoom]. Call done when the work has ended; later calls do nothing. For
// essential work, Ask may wait a moment for a collection or other work to end.
func (a *Allowance) Ask(p Price) (done func(), err error) {
	if a == nil {
		return func() {}, nil
	}
	for waited := time.Duration(0); p.Essential && waited < collectionWait && a.shouldWait(p); waited += collectionPoll {
		time.Sleep(collectionPoll)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	o, m := a.refreshOutlook(), &a.memory
	if err := a.check(p, o); err != nil {
		return nil, err
	}
	cost := o.abovePeak(p)
	m.running += cost
	return sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		m.running -= cost
		o := a.refreshOutlook()
		if o.Quiet || !o.ReachesGoal {
			m.garbage += p.Heap + o.newGarbage(p)
		}
		if !o.Quiet {
			m.raised[0] = max(m.raised[0], cost-p.Other)
		}
	}), nil
}

// Do runs work if its price is granted.
func (a *Allowance) Do(p Price, work func() error) error {
	done, err := a.Ask(p)
	if err != nil {
		return err
	}
	defer done()
	return work()
}

// Check returns the error that Ask would, and grants nothing.
func (a *Allowance) Check(p Price) error {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.check(p, a.refreshOutlook())
}

// refreshOutlook reads the outlook, and forgets the work that collections have cleared away.
func (a *Allowance) refreshOutlook() Outlook {
	o, m := a.outlook(), &a.memory
	for range min(o.Collections-m.collections, uint64(len(m.raised))) {
		m.raised, m.garbage = [2]float64{0, m.raised[0]}, 0
	}
	m.collections = o.Collections
	return o
}

// A claim is what some work needs, beside the guard's share and what other work has taken of that.
type claim struct{ need, share, taken float64 }

func (c claim) shortfall() float64 { return c.need + c.taken - c.share }

func (a *Allowance) check(p Price, o Outlook) error {
	if o.Limit == 0 || p.Heap+p.Garbage+p.Other == 0 {
		return nil
	}
	if p.Essential {
		return a.checkEssential(p, o)
	}
	m, conditions := &a.memory, a.conditions.Load()
	best := claim{o.aboveUsual(p), healthyShare * o.room(), m.running + max(m.raised[0], m.raised[1], m.garbage)}
	// The larger shares only keep the process under its limit. Garbage up to the
	// heap's goal is free then, and a goal that earlier work has raised is in the outlook.
	larger := claim{need: o.abovePeak(p), taken: m.running}
	if o.Quiet {
		larger.taken = best.taken
	} else if conditions.Leak {
		larger.share = leakShare * o.room()
	}
	if conditions.Rising {
		larger.share = max(larger.share, o.room()-(1-safeShare)*o.Limit)
	}
	if larger.share > 0 && larger.shortfall() < best.shortfall() {
		best = larger
	}
	if best.shortfall() > 0 {
		return o.refusal("needs about", best)
	}
	if worst := (claim{o.abovePeak(p.worst()), o.room(), larger.taken}); worst.shortfall() > 0 {
		return o.refusal("may need as much as", worst)
	}
	return nil
}

func (a *Allowance) checkEssential(p Price, o Outlook) error {
	need := func(p Price) float64 { return p.Heap + p.Other + o.newGarbage(p) }
	for _, c := range []claim{{need(p), essentialShare * o.free(), a.memory.running}, {need(p.worst()), o.free(), a.memory.running}} {
		if c.shortfall() > 0 {
			return c.refusal("needs up to", fmt.Sprintf("the %s that is free", human.Bytes(max(0, o.free()))))
		}
	}
	if c := (claim{o.abovePeak(p), o.Limit - o.Peak, a.memory.running}); a.mayRaiseGoal(p, o) && c.shortfall() > 0 {
		o.Growth = 0
		return o.refusal("needs about", c)
	}
	return nil
}

// mayRaiseGoal reports whether work could be live at the next collection, in a host that may otherwise stay under its limit.
func (a *Allowance) mayRaiseGoal(p Price, o Outlook) bool {
	healthy := !a.conditions.Load().Leak && o.Peak < hopelessPeak*o.Limit
	return healthy && o.HeapWeight > 1 && p.Heap+p.Garbage+a.memory.running > o.BeforeCollection
}

// shouldWait reports whether essential work is refused while other work runs, or
// would take more than the guard's share now and nothing after the next collection.
func (a *Allowance) shouldWait(p Price) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.refreshOutlook()
	if a.memory.running >= 1 && a.check(p, o) != nil {
		return true
	}
	const worthWaiting = 256 << 10
	return p.Heap >= worthWaiting && a.mayRaiseGoal(p, o) && o.abovePeak(p) > healthyShare*o.room()
}

func (o Outlook) refusal(verb string, c claim) error {
	heading := fmt.Sprintf("the process is heading for %s of %s", human.Bytes(o.Peak+o.Growth), human.Bytes(o.Limit))
	if o.room() <= 0 {
		return fmt.Errorf("%w: it %s %s, and %s", ErrNoRoom, verb, human.Bytes(c.need), heading)
	}
	return fmt.Errorf("%w; %s", c.refusal(verb, "the "+human.Bytes(o.room())+" that will be left"), heading)
}

func (c claim) refusal(verb, whole string) error {
	var taken string
	if c.taken > 0 && c.need <= c.share {
		taken = ", of which its other work has " + human.Bytes(min(c.taken, c.share))
	}
	return fmt.Errorf("%w: it %s %s, and of %s the guard may take %s%s", ErrNoRoom, verb, human.Bytes(c.need), whole, human.Bytes(max(0, c.share)), taken)
}
