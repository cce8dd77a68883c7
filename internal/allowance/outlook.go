package allowance

const (
	// budgetRoom is taken to be free under a budget, however near: enough for a heap
	// profile. The budget may stand for a limit that cannot be seen, so it is no more.
	budgetRoom = 8 << 20
	// markedShare of a cycle's garbage is allocated while the collector marks, and so counts as live.
	markedShare = 0.1
)

// An Outlook is where the host's memory stands and is heading, in bytes.
type Outlook struct {
	// Limit is the tighter of KernelLimit and the user's budget. Each is 0 if none is known.
	Limit, KernelLimit float64
	// KillLevel, if set, is where earlier lives were killed.
	KillLevel float64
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
	// PerCollection is how much is allocated from one collection to the next, at the heap's goal.
	PerCollection float64
	// BeforeCollection is how much can be allocated before a collection may begin. It is 0 during one.
	BeforeCollection float64
	// Collections counts the finished garbage collections.
	Collections uint64
}

// A Price is the memory that a piece of work takes, in bytes.
type Price struct {
	// Heap is what it holds on the Go heap at once, and Garbage what else it allocates there.
	Heap, Garbage float64
	// Other is memory outside the heap, which is given back when the work ends.
	Other float64
	// WorstHeap and WorstGarbage are the most that those can be, where they are only estimates.
	// The estimates must fit in the guard's share, and the worst in the whole room.
	WorstHeap, WorstGarbage float64
	// Essential marks the heap profile, the little that explains it, and the last work before
	// a restart. Such work is still done while memory is racing or short.
	Essential bool
}

func (p Price) worst() Price {
	return Price{Heap: max(p.Heap, p.WorstHeap), Garbage: max(p.Garbage, p.WorstGarbage), Other: p.Other}
}

// room is what the host will leave free.
func (o Outlook) room() float64 { return o.Limit - o.Peak - o.Growth }

// free is the memory that is not in use now.
func (o Outlook) free() float64 {
	free := max(o.Limit-o.Used, budgetRoom)
	for _, fatal := range []float64{o.KernelLimit, o.KillLevel} {
		if fatal > 0 {
			free = min(free, fatal-o.Used)
		}
	}
	return free
}

// abovePeak is how far some work can take the process above its expected peak. That peak has the heap at its goal,
// so garbage only brings a collection forward.
func (o Outlook) abovePeak(p Price) float64 {
	if o.Quiet {
		return p.Heap + p.Garbage + p.Other
	}
	return (p.Heap+markedShare*min(p.Garbage, o.PerCollection))*max(1, o.HeapWeight) + p.Other
}

// newGarbage is the part of some work's garbage that can take memory which the host does not use now.
func (o Outlook) newGarbage(p Price) float64 {
	if o.Quiet {
		return p.Garbage
	}
	return min(p.Garbage, max(0, o.Peak-o.Used))
}

// aboveUsual is how far some work can raise the peak that the host really has, which may be short of its goal.
func (o Outlook) aboveUsual(p Price) float64 {
	if o.Quiet || o.ReachesGoal {
		return o.abovePeak(p)
	}
	return o.abovePeak(p) + o.newGarbage(p)
}
