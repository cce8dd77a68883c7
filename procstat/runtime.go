package procstat

import (
	"errors"
	"fmt"
	"math"
	"runtime/metrics"
)

// Runtime holds the Go runtime's figures at one moment. Sizes are in bytes.
type Runtime struct {
	// LiveHeap is what the last collection found reachable. It changes only
	// when GCCycles does, and means nothing while GCCycles is 0.
	LiveHeap uint64
	// HeapGoal is the heap size by which the next collection means to finish.
	// With GOGC off and no GOMEMLIMIT it is larger than any machine's memory.
	HeapGoal uint64
	// Roots is the size of the stacks and globals that the last collection
	// scanned. GOGC's percentage applies to LiveHeap plus Roots.
	Roots uint64
	// GCCycles counts finished collections.
	GCCycles uint64
	// Allocated is all that has been allocated on the heap since the process began.
	Allocated uint64
	// LargeAllocated is the part of Allocated in objects of over 32 KiB, and
	// LargeAllocations counts those.
	LargeAllocated, LargeAllocations uint64

	// Mapped is all that the runtime has mapped for reading and writing, and
	// Released is the part of it that was given back to the system. GOMEMLIMIT
	// applies to the difference.
	Mapped, Released uint64
	// HeapObjects is held by objects, live or not yet swept. HeapUnused is the
	// space between them, and HeapFree could be released but has not been.
	HeapObjects, HeapUnused, HeapFree uint64
	// Stacks is held by goroutine stacks, which are no part of LiveHeap.
	Stacks uint64

	// Goroutines counts live goroutines, the runtime's own included.
	Goroutines int
	// Threads counts the threads that the runtime owns. For those started by C
	// code as well, see [Process.Threads].
	Threads int

	// GOGC is the collector's target percentage, or -1 if it is off.
	GOGC int
	// GOMEMLIMIT is the runtime's soft memory limit, or 0 if there is none.
	GOMEMLIMIT uint64
}

// A MissingError names a field of [Runtime] that this version of Go cannot give.
type MissingError string

func (e MissingError) Error() string {
	return "procstat: this version of Go has no metric for " + string(e)
}

// Positions in a RuntimeReader's samples.
const (
	liveHeap = iota
	heapGoal
	scanStacks
	scanGlobals
	gcCycles
	allocated
	allocatedBySize
	mapped
	released
	heapObjects
	heapUnused
	heapFree
	stacks
	goroutines
	threads
	gogc
	gomemlimit
	numMetrics
)

// A runtimeMetric is the name of one, and the field that needs it.
type runtimeMetric struct {
	name  string
	field MissingError
}

func runtimeMetrics() [numMetrics]runtimeMetric {
	return [numMetrics]runtimeMetric{
		liveHeap:        {"/gc/heap/live:bytes", "LiveHeap"},
		heapGoal:        {"/gc/heap/goal:bytes", "HeapGoal"},
		scanStacks:      {"/gc/scan/stack:bytes", "Roots"},
		scanGlobals:     {"/gc/scan/globals:bytes", "Roots"},
		gcCycles:        {"/gc/cycles/total:gc-cycles", "GCCycles"},
		allocated:       {"/gc/heap/allocs:bytes", "Allocated"},
		allocatedBySize: {"/gc/heap/allocs-by-size:bytes", "LargeAllocations"},
		mapped:          {"/memory/classes/total:bytes", "Mapped"},
		released:        {"/memory/classes/heap/released:bytes", "Released"},
		heapObjects:     {"/memory/classes/heap/objects:bytes", "HeapObjects"},
		heapUnused:      {"/memory/classes/heap/unused:bytes", "HeapUnused"},
		heapFree:        {"/memory/classes/heap/free:bytes", "HeapFree"},
		stacks:          {"/memory/classes/heap/stacks:bytes", "Stacks"},
		goroutines:      {"/sched/goroutines:goroutines", "Goroutines"},
		threads:         {"/sched/threads/total:threads", "Threads"},
		gogc:            {"/gc/gogc:percent", "GOGC"},
		gomemlimit:      {"/gc/gomemlimit:bytes", "GOMEMLIMIT"},
	}
}

// A RuntimeReader reads the Go runtime's figures without allocating or
// stopping the world. The zero value is ready. It is for one goroutine at a
// time.
type RuntimeReader struct {
	samples [numMetrics]metrics.Sample
}

// Read returns the figures. It fails only if a later Go has withdrawn one of
// the metrics; the error has a [MissingError] for each, and the other figures are still filled in.
func (r *RuntimeReader) Read() (Runtime, error) {
	if r.samples[0].Name == "" {
		for i, m := range runtimeMetrics() {
			r.samples[i].Name = m.name
		}
	}
	metrics.Read(r.samples[:])

	var (
		v          [numMetrics]uint64
		smallBytes uint64
		err        error
	)
	for i := range r.samples {
		switch s := &r.samples[i]; s.Value.Kind() {
		case metrics.KindUint64:
			v[i] = s.Value.Uint64()
		case metrics.KindFloat64Histogram:
			smallBytes, v[i] = splitBySize(s.Value.Float64Histogram())
		default:
			err = errors.Join(err, fmt.Errorf("%w (%s)", runtimeMetrics()[i].field, s.Name))
		}
	}
	if v[gomemlimit] == math.MaxInt64 {
		v[gomemlimit] = 0
	}
	return Runtime{
		LiveHeap:         v[liveHeap],
		HeapGoal:         v[heapGoal],
		Roots:            v[scanStacks] + v[scanGlobals],
		GCCycles:         v[gcCycles],
		Allocated:        v[allocated],
		LargeAllocated:   v[allocated] - min(v[allocated], smallBytes),
		LargeAllocations: v[allocatedBySize],
		Mapped:           v[mapped],
		Released:         v[released],
		HeapObjects:      v[heapObjects],
		HeapUnused:       v[heapUnused],
		HeapFree:         v[heapFree],
		Stacks:           v[stacks],
		Goroutines:       int(v[goroutines]),
		Threads:          int(v[threads]),
		GOGC:             int(int32(v[gogc])), // "off" arrives as an unsigned -1
		GOMEMLIMIT:       v[gomemlimit],
	}, err
}

// splitBySize reads the histogram of allocations. It has a bucket for each size
// class, which ends one byte above that size, and a last one for large objects.
func splitBySize(h *metrics.Float64Histogram) (smallBytes, largeObjects uint64) {
	last := len(h.Counts) - 1
	for i, n := range h.Counts[:last] {
		smallBytes += n * uint64(h.Buckets[i+1]-1)
	}
	return smallBytes, h.Counts[last]
}
