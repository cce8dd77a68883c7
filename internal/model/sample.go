package model

// A Reading is one resource at one moment.
type Reading struct {
	// Value is the figure, if Known. Judged is the part of it that verdicts rest on.
	Value, Judged float64
	// Limit is 0 if there is none.
	Limit float64
	// BurstLimit is the heap's alone. It is the live heap from which a burst of garbage
	// could be fatal, if that is below Limit, and else 0.
	BurstLimit float64
	// Ancestor names the cgroup that Value is of, if that is not the process's own.
	Ancestor string
	Known    bool
	// Fresh is false if Value repeats an earlier reading.
	Fresh bool
	Err   error
}

// NewReading returns a reading that has just been taken.
func NewReading(value, limit float64) Reading {
	return Reading{Value: value, Judged: value, Limit: limit, Known: true, Fresh: true}
}

// A Sample is every built-in resource at one moment.
type Sample struct {
	Readings  [BuiltinCount]Reading
	Offheap   OffheapParts
	Collector Collector
}

// OffheapParts are what the memory outside the Go runtime is made of, in bytes.
type OffheapParts struct {
	Kernel, Tmpfs, OtherProcesses, Mappings float64
}

// A Collector is the garbage collector's settings and recent cost.
type Collector struct {
	// GOGC is -1 if it is off, and GOMEMLIMIT 0 if there is none.
	GOGC, GOMEMLIMIT float64
	// Cycles counts the finished collections.
	Cycles uint64
	// Squeezed is set while GOMEMLIMIT makes it run sooner than GOGC would.
	Squeezed bool
	// PerMinute counts collections. UnsqueezedPerMinute is the same before it was squeezed, or at first.
	PerMinute, UnsqueezedPerMinute float64
}
