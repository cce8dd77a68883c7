// Package outside has what a reader of another process needs to know of a Go release, beyond its [layout.Layout]:
// how to find the runtime's variables, and where its figures and profiles are. The same command generates both,
// and the tags mean the same. Only the leakguard command links it.
package outside

import (
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
)

// A Layout describes the runtime of one Go release on one architecture.
type Layout struct {
	Release string
	Arch    string

	Lines     Lines     `of:"runtime._func"`
	Pacer     Pacer     `of:"runtime.gcControllerState"`
	Stats     Stats     `of:"runtime.heapStatsDelta"`
	Scheduler Scheduler `of:"runtime.schedt"`
	Profile   Profile   `of:"runtime.bucket"`

	// Witnesses has, for each of Globals, some of the functions that refer to it.
	Witnesses [len(Globals)][]Witness
}

// The runtime's variables that are read, as indexes of Globals.
const (
	AllGs = iota
	AllPs
	Heap
	Sched
	GCController
	MemStats
	MemBuckets
	MemProfileRate
)

// Globals are their names in package runtime.
var Globals = [...]string{"allgs", "allp", "mheap_", "sched", "gcController", "memstats", "mbuckets", "MemProfileRate"}

// A Witness is a function of package runtime whose code refers to an address that is Offset past a variable's start.
// A stripped binary has the names of its functions, and not those of its variables.
type Witness struct {
	Function string
	Offset   uint64
}

// Lines is the part of the pclntab that gives files, lines and inlined calls.
type Lines struct {
	Units         uint64 `of:"runtime.moduledata" offset:"cutab.array"`
	Files         uint64 `of:"runtime.moduledata" offset:"filetab.array"`
	Unit          uint64 `offset:"cuOffset" bytes:"4"`
	FileTable     uint64 `offset:"pcfile" bytes:"4"`
	LineTable     uint64 `offset:"pcln" bytes:"4"`
	InlineTable   uint64 `const:"internal/abi.PCDATA_InlTreeIndex"`
	InlineData    uint64 `const:"internal/abi.FUNCDATA_InlTree"`
	InlinedName   uint64 `of:"runtime.inlinedCall" offset:"nameOff" bytes:"4"`
	InlinedParent uint64 `of:"runtime.inlinedCall" offset:"parentPc" bytes:"4"`
	InlinedSize   uint64 `size:"runtime.inlinedCall"`
}

// Pacer is the collector's controller.
type Pacer struct {
	Percent     uint64 `offset:"gcPercent" bytes:"4"`
	MemoryLimit uint64 `offset:"memoryLimit"`
	PercentGoal uint64 `offset:"gcPercentHeapGoal"`
	StackScan   uint64 `offset:"lastStackScan"`
	GlobalsScan uint64 `offset:"globalsScan"`
	Marked      uint64 `offset:"heapMarked"`
	InUse       uint64 `offset:"heapInUse"`
	Released    uint64 `offset:"heapReleased"`
	Free        uint64 `offset:"heapFree"`
	Allocated   uint64 `offset:"totalAlloc"`
	Freed       uint64 `offset:"totalFree"`
	Ready       uint64 `offset:"mappedReady"`
}

// Stats is memstats. Its counts of the heap are the sum of three generations, which come just before the number of the present one.
type Stats struct {
	Collections uint64 `of:"runtime.mstats" offset:"numgc" bytes:"4"`
	Generation  uint64 `of:"runtime.mstats" offset:"heapStats.gen" bytes:"4"`
	Size        uint64 `size:"runtime.heapStatsDelta"`
	Stacks      uint64 `offset:"inStacks"`
	LargeBytes  uint64 `offset:"largeAlloc"`
	LargeCount  uint64 `offset:"largeAllocCount"`
}

// Scheduler has the counts of the goroutines that have ended and wait to be used again, and where a goroutine was made.
type Scheduler struct {
	Free        uint64 `offset:"gFree.stack.size" bytes:"4"`
	FreeNoStack uint64 `offset:"gFree.noStack.size" bytes:"4"`
	FreeOnP     uint64 `of:"runtime.p" offset:"gFree.size" bytes:"4"`
	Creator     uint64 `of:"runtime.g" offset:"gopc"`
}

// Profile is a bucket of the heap profile. Its record follows its stack, and has a published cycle and then three more.
type Profile struct {
	Next       uint64 `offset:"allnext"`
	ObjectSize uint64 `offset:"size"`
	Allocs     uint64 `of:"runtime.memRecord" offset:"active.allocs"`
	Frees      uint64 `of:"runtime.memRecord" offset:"active.frees"`
	CycleSize  uint64 `size:"runtime.memRecordCycle"`
}

// All returns every layout, oldest release first.
func All() []Layout { return slices.Clone(generated[:]) }

// Earlier returns the layouts of the releases that cannot build the library, oldest first.
func Earlier() []layout.Layout { return slices.Clone(earlier[:]) }

// For returns both layouts of a version, as runtime.Version gives it. As in [layout.For], only releases have any.
func For(version, arch string) (_ layout.Layout, _ *Layout, ok bool) {
	// Both kinds are generated for the same releases, in the same order.
	for i, l := range append(Earlier(), layout.All()...) {
		if l.Arch == arch && strings.HasPrefix(version, l.Release+".") {
			return l, &generated[i], true
		}
	}
	return layout.Layout{}, nil, false
}
