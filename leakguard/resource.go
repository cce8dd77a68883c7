package leakguard

// A Resource is something that the guard watches. An application's [Gauge] is
// the resource "app:" followed by its name. All other names are reserved, and
// later releases may add some.
type Resource string

// The built-in resources.
const (
	// Memory is what the kernel cannot reclaim, at the cgroup level with the
	// least headroom. With no such limit it is the container's, or else the
	// process's own.
	Memory Resource = "memory"
	// Heap is the live Go heap. Its limit is the live heap at which the process
	// would be killed, given GOGC, GOMEMLIMIT and all other memory.
	Heap Resource = "heap"
	// Offheap is the part of Memory that the Go runtime does not hold: cgo,
	// mmap, the kernel's, tmpfs and other processes'.
	Offheap Resource = "offheap"
	// FDs is the number of open descriptors, against RLIMIT_NOFILE.
	FDs Resource = "fds"
	// Goroutines is the number of goroutines.
	Goroutines Resource = "goroutines"
	// Threads is the number of OS threads, against the runtime's 10,000.
	Threads Resource = "threads"
	// PIDs is the number of tasks in the cgroup, zombies included, against pids.max.
	PIDs Resource = "pids"
)

const gaugePrefix = "app:"

// builtin lists the built-in resources in the order of [Status.Findings].
func builtin() []Resource {
	return []Resource{Memory, Heap, Offheap, FDs, Goroutines, Threads, PIDs}
}

func (r Resource) builtinUnit() Unit {
	if r == Memory || r == Heap || r == Offheap {
		return Bytes
	}
	return Count
}

// A Unit says what a resource is measured in. Later releases may add units.
type Unit string

// The units.
const (
	Count Unit = "count"
	Bytes Unit = "bytes"
)

// A Verdict is what the guard concludes about one resource. Later releases
// may add verdicts.
type Verdict string

// The verdicts.
const (
	// Learning means that it is too early to say.
	Learning Verdict = "learning"
	// Stable means no lasting growth, or growth that has levelled off.
	Stable Verdict = "stable"
	// Growing means rising, though it may yet level off. Page nobody for it.
	Growing Verdict = "growing"
	// Leak means growth that lasts, is not slowing, and is large or old enough
	// to matter. It is the only verdict that can lead to a restart.
	Leak Verdict = "leak"
	// Tight means not leaking, but under a limit that is too low.
	Tight Verdict = "tight"
	// Spike means racing toward the limit right now.
	Spike Verdict = "spike"
	// Unavailable means that the resource cannot be read here.
	Unavailable Verdict = "unavailable"
)
