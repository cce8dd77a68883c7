// Package allowance decides how much memory and processor time the guard's
// optional work may use now. Every census, profile, trace and reading of old
// records asks it first.
//
// Room is measured to where the host is heading, since a Go process is always
// about to use more than it does.
package allowance

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
)

const (
	// healthyShare of the room goes to optional work. With the guard's fixed
	// cost, a healthy host's peak then rises by under a quarter of its room.
	healthyShare = 0.15
	// leakShare applies while a leak stands: the room will be lost anyway, and the cause is wanted.
	leakShare = 0.6
	// While something grows, work may also take the process up to roomyShare of its limit.
	roomyShare = 0.55
	// essentialShare of the memory that is free now goes to essential work, however short the room.
	essentialShare = 0.5
	// A host whose expected peak is under doomedAbove times its limit may yet fit.
	doomedAbove = 1.15
	// Essential work that could push it over waits up to collectionWait for a collection to end.
	collectionWait, collectionPoll = time.Second, 10 * time.Millisecond
	// budgetRoom is taken to be free under a budget, however near: enough for a heap
	// profile. The budget may stand for a limit that cannot be seen, so it is no more.
	budgetRoom = 8 << 20
)

// ErrNoRoom is wrapped by every refusal for lack of memory.
var ErrNoRoom = errors.New("not enough memory")

// An Outlook is where the host's memory stands and is heading, in bytes.
type Outlook struct {
	// Limit is the tighter of KernelLimit and the user's budget. Each is 0 if none is known.
	Limit, KernelLimit float64
	// Used is the usage now, and Peak what the host is expected to reach at its present size.
	Used, Peak float64
	// Growth is what Peak gained lately, and so may gain again before some work is over.
	Growth float64
	// HeapWeight is what a byte on the Go heap can add to Peak. If it is live at a
	// collection, it raises the next goal as well.
	HeapWeight float64
	// Quiet is set if the host stays under its limit only by making little garbage.
	// Its cache may yet level off, and all that the guard allocates adds to its peak.
	Quiet bool
	// ReachesGoal is set if the host is known to fill its heap in each cycle. The guard's
	// garbage then takes no more memory, and only what was live at a collection does.
	ReachesGoal bool
	// BeforeCollection is how much can be allocated before a collection may begin. It is 0 during one.
	BeforeCollection float64
	// Collections counts the finished garbage collections.
	Collections uint64
}

// A Price is the memory that a piece of work takes, in bytes.
type Price struct {
	// Heap is what it allocates on the Go heap and may hold during a collection.
	Heap float64
	// Other counts only once: memory outside the heap, and what is garbage at once.
	Other float64
	// WorstHeap is the most that Heap can be, where that is only an estimate.
	// The estimate must fit in the guard's share, and the worst in the whole room.
	WorstHeap float64
	// Essential marks the heap profile, and the little that explains it. Such
	// work is still done while memory is racing or short.
	Essential bool
}

// Conditions are what the guard knows of the host, besides its memory.
type Conditions struct {
	// Rising is set while some resource grows, and Leak while one is called a leak.
	Rising, Leak bool
	// Starved is set while the host has to wait for the processor.
	Starved bool
	// FewTasks is set while so few tasks are left that a new thread could be fatal.
	FewTasks bool
}

// An Allowance is shared by all of one guard's work. It is safe for concurrent
// use. A nil Allowance grants everything.
type Allowance struct {
	outlook func() Outlook

	// conditions is not under mu, so that Update never waits for a reading of memory.
	conditions atomic.Pointer[Conditions]

	mu sync.Mutex
	// running is the cost of the work in progress.
	running float64
	// finished is the cost of the work that ended since the last collection, and in
	// the cycle before. Work counts for two collections, since it may be
	// live at the first and so raise the goal until the second.
	finished    [2]float64
	collections uint64
	processor   processorBudget
}

// New returns an allowance that calls outlook at each request, one call at a time.
func New(outlook func() Outlook) *Allowance {
	a := &Allowance{outlook: outlook}
	a.conditions.Store(new(Conditions))
	return a
}

// Update replaces the conditions.
func (a *Allowance) Update(c Conditions) {
	if c != *a.conditions.Load() {
		a.conditions.Store(new(c))
	}
}

// MayStartThreads reports whether work may make the runtime start a few threads.
func (a *Allowance) MayStartThreads() bool {
	return a == nil || !a.conditions.Load().FewTasks
}

// Ask grants memory for a piece of work, or says why not in an error that wraps
// [ErrNoRoom]. Call done when the work has ended; later calls do nothing. For
// essential work, Ask may wait a moment for a collection to end.
func (a *Allowance) Ask(p Price) (done func(), err error) {
	if a == nil {
		return func() {}, nil
	}
	for waited := time.Duration(0); p.Essential && waited < collectionWait && a.shouldWait(p); waited += collectionPoll {
		time.Sleep(collectionPoll)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.refreshOutlook()
	if err := a.check(p, o); err != nil {
		return nil, err
	}
	cost := o.cost(p.Heap, p.Other)
	a.running += cost
	return sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.running -= cost
		if a.refreshOutlook().ReachesGoal {
			a.finished[0] = max(a.finished[0], cost)
		} else {
			a.finished[0] += cost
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
	o := a.outlook()
	for range min(o.Collections-a.collections, uint64(len(a.finished))) {
		a.finished = [2]float64{0, a.finished[0]}
	}
	a.collections = o.Collections
	return o
}

// free is the memory that is not in use now.
func (o Outlook) free() float64 {
	free := max(o.Limit-o.Used, budgetRoom)
	if o.KernelLimit > 0 {
		free = min(free, o.KernelLimit-o.Used)
	}
	return free
}

func (o Outlook) cost(heap, other float64) float64 { return heap*max(1, o.HeapWeight) + other }

func (a *Allowance) check(p Price, o Outlook) error {
	if o.Limit == 0 || p.Heap+p.Other == 0 {
		return nil
	}
	if p.Essential {
		return a.checkEssential(p, o)
	}
	spent, room := a.running+a.finished[0]+a.finished[1], o.Limit-o.Peak-o.Growth
	spare := healthyShare * room
	if a.conditions.Load().Leak && !o.Quiet {
		spare = leakShare * room
	}
	if a.conditions.Load().Rising {
		spare = max(spare, room-(1-roomyShare)*o.Limit)
	}
	if cost := o.cost(p.Heap, p.Other); cost > spare-spent {
		return o.refusal("needs about", cost, spare-spent)
	}
	if worst := o.cost(p.WorstHeap, p.Other); worst > room-spent {
		return o.refusal("may need as much as", worst, room-spent)
	}
	return nil
}

func (a *Allowance) checkEssential(p Price, o Outlook) error {
	if need, spare := p.Heap+p.Other, essentialShare*o.free()-a.running; need > spare {
		return o.refusal("needs about", need, spare)
	}
	if cost, room := o.cost(p.Heap, p.Other), o.Limit-o.Peak-a.running; a.mayRaiseGoal(p, o) && cost > room {
		return o.refusal("needs about", cost, room)
	}
	return nil
}

// mayRaiseGoal reports whether work could be live at the next collection, in a host that may otherwise stay under its limit.
func (a *Allowance) mayRaiseGoal(p Price, o Outlook) bool {
	healthy := !a.conditions.Load().Leak && o.Peak < doomedAbove*o.Limit
	return healthy && o.HeapWeight > 1 && p.Heap+p.Other+a.running > o.BeforeCollection
}

// shouldWait reports whether essential work would take more than the guard's share now, and nothing after the next collection.
func (a *Allowance) shouldWait(p Price) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.refreshOutlook()
	const worthWaiting = 256 << 10
	return p.Heap >= worthWaiting && a.mayRaiseGoal(p, o) && o.cost(p.Heap, p.Other) > healthyShare*(o.Limit-o.Peak-o.Growth)
}

func (o Outlook) refusal(verb string, need, spare float64) error {
	return fmt.Errorf("%w: it %s %s, and %s can be spared while the process is heading for %s of %s",
		ErrNoRoom, verb, human.Bytes(need), human.Bytes(max(0, spare)), human.Bytes(o.Peak+o.Growth), human.Bytes(o.Limit))
}
