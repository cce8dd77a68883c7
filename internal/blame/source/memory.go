package source

import (
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
)

// memorySource takes no census. It puts the heap, stacks and offheap on one scale, and joins them by line.
type memorySource struct{}

func (memorySource) Explains(r model.Resource) bool { return r == model.Memory }
func (memorySource) Plan(Round) *Census             { return nil }
func (memorySource) Refocus(model.Resource)         {}
func (memorySource) Reset()                         {}

func (memorySource) Offer(o *Offers) bool {
	all := slices.Concat(o.Of(model.Heap), o.Of(model.Offheap), o.Of(stacks))
	perGoroutine := math.Round(float64(o.Runtime.Stacks) / float64(max(o.Runtime.Goroutines, 1)))
	for _, c := range o.Of(model.Goroutines) {
		c = c.times(perGoroutine)
		c.What, c.Unit = "stacks of "+c.What, model.Bytes
		all = append(all, c)
	}
	all = mergeByLine(all)
	// If the live heap is flat and something else explains the growth, a heap site that grows only replaces another.
	if _, heapGrows := o.Targets[model.Heap]; !heapGrows && len(all) > 0 && all[0].Steady && !all[0].kind.isAllocation() {
		all = slices.DeleteFunc(all, func(c Candidate) bool { return c.kind.isAllocation() })
	}
	o.Add(model.Memory, all...)
	return false
}
