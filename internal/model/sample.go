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
	// FullFor is for descriptors. It is the seconds for which none has been free, and the same ones open.
	FullFor float64
	// Ancestor names the cgroup that Value is of, if that is not the process's own.
	Ancestor string
	// Bound says what Limit is.
	Bound Bound
	Known bool
	// Fresh is false if Value repeats an earlier reading.
	Fresh bool
	Err   error
}

// A Bound is a kind of limit.
type Bound uint8

// The kinds of limit.
const (
	// BoundUsual is the resource's own limit, or the user's budget.
	BoundUsual Bound = iota
	// BoundMemoryHigh is memory.high, above which the kernel throttles the process.
	BoundMemoryHigh
	// BoundGOMEMLIMIT is the live heap that fills GOMEMLIMIT, so that the collector thrashes.
	BoundGOMEMLIMIT
	// BoundInotify is the descriptors that are open once the user's inotify instances are used up.
	BoundInotify
	// BoundKillLevel is a [KillLevel].
	BoundKillLevel
)

// A KillLevel is a memory limit that cannot be read, such as the pod's, as earlier lives have shown it.
type KillLevel struct {
	// Bytes is 0 if there is none.
	Bytes float64 `json:"bytes,omitempty"`
	// VisibleLimit is the limit that could be read, or 0. The level holds only under that.
	VisibleLimit float64 `json:"visible_limit,omitempty"`
}

// A SliceReader reads one slice's length and capacity, in bytes. It is cheap, and safe for any goroutine.
// Once the slice is gone they mean nothing.
type SliceReader func() (length, capacity float64)

// NewReading returns a reading that has just been taken.
func NewReading(value, limit float64) Reading {
	return Reading{Value: value, Judged: value, Limit: limit, Known: true, Fresh: true}
}

// A Sample is every built-in resource at one moment.
type Sample struct {
	Readings  [BuiltinCount]Reading
	Offheap   OffheapParts
	Collector Collector
	Inotify   Inotify
	Stepwise  Stepwise
	Cycle     Cycle
	KillLevel KillLevel
}

// A Cycle is where the collector's present cycle takes memory. It is zero without a memory limit, or where GOMEMLIMIT keeps garbage under that.
type Cycle struct {
	// Peak is what memory will reach before the next collection, if nothing more is kept.
	Peak float64
	// Soonest is the seconds in which allocation, at its present pace, takes memory to its limit. Beyond a few minutes it is [Forever].
	// Overruns is set if that is before the next collection, so that nothing will be freed on the way.
	Soonest  float64
	Overruns bool
}

// Inotify is the inotify instances among the descriptors. It is not Known until there are many.
type Inotify struct {
	// Reading has UserLimit as its Limit, or Value once this process has taken the last and holds most.
	Reading
	// UserLimit is fs.inotify.max_user_instances.
	UserLimit float64
	// Exhausted is set if the user's other processes hold the rest.
	Exhausted bool
}

// A Stepwise is a slice, buffer or map that fills steadily, and so grows in ever
// larger steps. It is zero if there is none. Times are seconds on the samples' axis.
type Stepwise struct {
	// Array is set if each step copies one array into a larger one. Else it doubles piece by piece, as a map does.
	Array bool
	// Steps counts those that were seen, from First to Last.
	Steps       int
	First, Last float64
	// Size is its bytes now, and Rate the bytes a second with which it is filled.
	Size, Rate float64

	// FatalSize is the first size that would not fit, and FatalNext is set if that is the next.
	FatalSize float64
	FatalNext bool
	// FatalAt is when it would grow to that size, and Earliest the same at the fastest pace that was seen.
	FatalAt, Earliest float64
	// Measured is set if those times are from an array's length, and not from the clock.
	// Stopped is set, and the times are not, once that length has stopped rising.
	Measured, Stopped bool
	// Expected is set once a map's next step may come, and Underway once a collection has shown it.
	Expected, Underway bool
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
