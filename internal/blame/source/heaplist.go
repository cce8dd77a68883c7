package source

import (
	"context"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// LargestHeapSites returns up to n places where most of the live heap was
// allocated, with the bytes in use as Growth. It may be called from any goroutine.
func LargestHeapSites(t target.Target, modules []string, n int) []model.Suspect {
	records, _ := t.Heap.Records(context.Background(), false) // only whole stacks can fail
	m := code.NewMap(t.Binary, modules)
	sites := groupHeap(records, t.Heap.SampleRate(), m)
	var total float64
	for _, amount := range sites.amounts {
		total += amount
	}
	keys := sites.largestFirst()
	const groupsPerLine = 8 // a line has a group for each of its callers
	var all []Candidate
	for _, key := range keys[:min(len(keys), max(n, 0)*groupsPerLine)] {
		stack := m.Stack(sites.samples[key].stack.Frames(nil))
		s := Candidate{Suspect: model.Suspect{What: heapWhat(stack), Growth: sites.amounts[key], Unit: model.Bytes}, Score: sites.amounts[key]}
		s.setSite(stack)
		if s.Function == "" && len(s.Stack) > 0 { // it is wholly in the standard library
			s.Function, s.File, s.Line = s.Stack[0].Function, s.Stack[0].File, s.Stack[0].Line
		}
		all = append(all, s)
	}
	var largest []model.Suspect
	for _, s := range mergeByLine(all) {
		s.Share = s.Growth / total
		if len(largest) < n {
			largest = append(largest, s.Suspect)
		}
	}
	return largest
}

// LargestHeapSitesPrice returns the memory that a call of [LargestHeapSites]
// would take now. It reads no stack, and may be called from any goroutine.
func LargestHeapSitesPrice(t target.Target) allowance.Price {
	// The base is for the build information, and the records' symbols take as much as they do.
	const base = 512 << 10
	price := t.Heap.RecordsPrice(false)
	price.Heap = base + 2*price.Heap
	return price
}
