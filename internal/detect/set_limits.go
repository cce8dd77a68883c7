package detect

import (
	"slices"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// The rules in set_heap.go and set_descriptors.go rest on evidence that one series does not hold. Each amends a detector's result.

const (
	// lasting is how long descriptors must have been used up. A start-up or a relist is over sooner.
	lasting = 10 * minute
	// turnShare is the share of a leak's life that is left for replicas to take turns in.
	turnShare = 0.03
)

// limitFacts are what those rules leave in a snapshot, for the findings.
type limitFacts struct {
	// stepwise is set if it decides the heap's forecast, and stepwiseVerdict if its verdict too.
	stepwise        model.Stepwise
	stepwiseVerdict bool
	// inotify is the instances, if they decide the verdict on descriptors.
	inotify model.Inotify
	// stuck is set if descriptors are a leak for being full and never turning over.
	stuck bool
}

// rank orders verdicts by how much trouble they tell of.
func rank(v model.Verdict) int {
	return 1 + slices.Index([]model.Verdict{model.Tight, model.Growing, model.Spike, model.Leak}, v)
}

// explainLimit begins the reason at index i with what these rules found, or with what an unusual limit is.
func (s *Snapshot) explainLimit(i int, f *model.Finding) {
	if f.Value == nil {
		return
	}
	switch i {
	case model.FDsIndex:
		s.explainDescriptors(f)
	case model.HeapIndex:
		s.explainStepwise(f)
		s.explainThrashing(f)
	}
	memory := &s.States[model.MemoryIndex].Reading
	ofMemory := i == model.MemoryIndex || (i == model.HeapIndex && s.States[i].Reading.Bound == model.BoundUsual && !s.States[i].Budgeted())
	if !ofMemory || rank(f.Verdict) == 0 {
		return
	}
	switch memory.Bound {
	case model.BoundKillLevel:
		prependRemark(f, "earlier lives ended abruptly at "+human.Bytes(memory.Limit)+" of memory, which is taken as the limit")
	case model.BoundMemoryHigh:
		prependRemark(f, "is throttled once memory passes memory.high, "+human.Bytes(memory.Limit))
	}
}
