package leakguard

import "github.com/leakguard/go-leakguard/internal/model"

// A Resource is something that the guard watches. An application's [Gauge] is
// the resource "app:" followed by its name. All other names are reserved, and
// later releases may add some.
type Resource string

// The built-in resources.
const (
	// Memory is what the kernel cannot reclaim, at the cgroup level with the
	// least headroom. With no such limit it is the container's, or else the
	// process's own. Under GOMEMLIMIT its verdict and history leave out garbage that
	// the collector can free, and a leak of heap is reported as [Heap] alone until
	// memory too is near its limit.
	Memory Resource = Resource(model.Memory)
	// Heap is the live Go heap. Its limit is the live heap at which the process
	// would be killed, given GOGC, GOMEMLIMIT and all other memory. With the default
	// GOGC that is a little under half of the memory limit for a busy process, and
	// more for a quiet one, which is collected before its heap doubles. With a
	// GOMEMLIMIT that fits, it is about 85%.
	Heap Resource = Resource(model.Heap)
	// Offheap is the part of Memory that the Go runtime does not hold: cgo,
	// mmap, the kernel's, tmpfs and other processes'.
	Offheap Resource = Resource(model.Offheap)
	// FDs is the number of open descriptors, against RLIMIT_NOFILE.
	FDs Resource = Resource(model.FDs)
	// Goroutines is the number of goroutines.
	Goroutines Resource = Resource(model.Goroutines)
	// Threads is the number of OS threads, against the runtime's 10,000.
	Threads Resource = Resource(model.Threads)
	// PIDs is the number of tasks in the cgroup, zombies included, against pids.max.
	// In a shared cgroup with no limit it is the process's threads and children.
	PIDs Resource = Resource(model.PIDs)
)

// A Unit says what a resource is measured in. Later releases may add units.
type Unit string

// The units.
const (
	Count Unit = Unit(model.Count)
	Bytes Unit = Unit(model.Bytes)
)

// A Verdict is what the guard concludes about one resource. Later releases
// may add verdicts.
type Verdict string

// The verdicts.
const (
	// Learning means that it is too early to say.
	Learning Verdict = Verdict(model.Learning)
	// Stable means no lasting growth, or growth that has levelled off.
	Stable Verdict = Verdict(model.Stable)
	// Growing means rising, though it may yet level off. Page nobody for it.
	Growing Verdict = Verdict(model.Growing)
	// Leak means growth that lasts, is not slowing, and is large or old enough
	// to matter. It can lead to a restart.
	Leak Verdict = Verdict(model.Leak)
	// Tight means not leaking, but under a limit that is too low.
	Tight Verdict = Verdict(model.Tight)
	// Spike means racing toward the limit right now. For memory that has
	// climbed for minutes, it can lead to a restart.
	Spike Verdict = Verdict(model.Spike)
	// Unavailable means that the resource cannot be read here.
	Unavailable Verdict = Verdict(model.Unavailable)
)
