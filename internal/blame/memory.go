package blame

import (
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/procstat"
)

// The parts of the memory outside the runtime.
const (
	kernelPart uint64 = iota
	tmpfsPart
	processesPart
	mappingsPart
)

// offheapGrain is the least growth of a part that tells anything: the kernel
// counts in batches of 256 KiB for each processor.
const offheapGrain = 256 << 10

// largestKernelItem is the most of the kernel's memory that one descriptor, child
// or thread can plausibly explain: a socket whose buffers are full.
const largestKernelItem = 512 << 10

func (v *Investigator) takeOffheap(at moment) {
	parts, ok := v.config.Offheap()
	if !ok {
		return
	}
	v.offheap.ledger.Grain = offheapGrain
	v.offheap.update(at, map[uint64]float64{
		kernelPart: parts.Kernel, tmpfsPart: parts.Tmpfs, processesPart: parts.OtherProcesses, mappingsPart: parts.Mappings,
	}, func(uint64) struct{} { return struct{}{} })
}

func (v *Investigator) offheapStories(descriptors, children, threads []story) []story {
	var all []story
	for _, g := range v.offheap.grown {
		s := newStory(g.Growth, "")
		s.Bytes = true
		var causes []story
		largest := math.Inf(1)
		switch g.Key {
		case kernelPart:
			s.What, s.Advice = "kernel memory", adviseKernel
			causes, largest = slices.Concat(descriptors, children, threads), largestKernelItem
		case tmpfsPart:
			// It gets no line: a trace shows neither the file nor the size of a write.
			s.What, s.Advice = "files in tmpfs", adviseTmpfs
		case processesPart:
			s.What, s.Advice = "memory of other processes", adviseOtherProcesses
			causes = slices.DeleteFunc(slices.Clone(children), func(c story) bool { return c.zombie })
		case mappingsPart:
			s.What, s.Advice = "memory mapped outside the Go runtime (mmap or C)", adviseMappings
			if v.locate(&s, g.Growth, ancestry.Mapping, false); s.Function == "" {
				// C allocates each thread's stack.
				const stackSize = 1 << 20
				causes = slices.DeleteFunc(slices.Clone(threads), func(t story) bool { return t.rate*stackSize < g.Rate })
			}
		}
		all = append(all, divide(s, causes, largest)...)
	}
	return rank(all)
}

// divide shares some memory among the steadily growing things that use it, if
// they are enough to explain it at largest bytes each.
func divide(whole story, causes []story, largest float64) []story {
	causes = slices.DeleteFunc(slices.Clone(causes), func(c story) bool { return !c.steady })
	var total, items float64
	for _, c := range causes {
		total += c.score
		items += c.Growth
	}
	if total == 0 || items*largest < whole.Growth {
		return []story{whole}
	}
	var parts []story
	for _, c := range causes {
		part := whole.times(c.score / total)
		part.Growth = math.Round(part.Growth)
		part.What = whole.What + " for " + c.What
		part.follow(&c)
		parts = append(parts, part)
	}
	return parts
}

// memoryStories puts heap, stacks and the rest on one scale, and joins them by line.
func memoryStories(now procstat.Runtime, heap, leaked, offheap []story) []story {
	all := slices.Concat(heap, offheap)
	perGoroutine := math.Round(float64(now.Stacks) / float64(max(now.Goroutines, 1)))
	for _, s := range leaked {
		s = s.times(perGoroutine)
		s.What, s.Bytes = "stacks of "+s.What, true
		all = append(all, s)
	}
	return mergeByLine(all)
}

// withoutBystanders is for memory that grows while the live heap does not. If
// something else explains that, a heap site that grows only replaces another.
func withoutBystanders(ranked []story) []story {
	if len(ranked) == 0 || ranked[0].allocation || !ranked[0].steady {
		return ranked
	}
	return slices.DeleteFunc(ranked, func(s story) bool { return s.allocation })
}
