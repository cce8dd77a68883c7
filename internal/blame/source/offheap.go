package source

import (
	"context"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/model"
)

// The parts of the memory outside the runtime.
const (
	kernelPart uint64 = iota
	tmpfsPart
	processesPart
	mappingsPart
)

// offheapGrain is the least growth of a part that is more than chance: the kernel
// counts in batches of 256 KiB for each processor.
const offheapGrain = 256 << 10

// largestKernelItem is the most of the kernel's memory that one descriptor, child
// or thread can plausibly explain: a socket whose buffers are full.
const largestKernelItem = 512 << 10

// offheapSource follows the parts of the memory outside the runtime.
type offheapSource struct {
	env Env
	groups[struct{}]
}

func (*offheapSource) Explains(r model.Resource) bool { return isBuiltin(r) }
func (c *offheapSource) Refocus(r model.Resource)     { c.refocus(r == model.Offheap || r == model.Memory) }

func (c *offheapSource) Plan(round Round) *Census {
	if c.env.Offheap == nil {
		return nil
	}
	return &Census{Name: "memory outside the heap", Price: free, Take: func(context.Context) error {
		if parts, ok := c.env.Offheap(); ok {
			c.history.Grain = offheapGrain
			c.update(round, map[uint64]float64{
				kernelPart: parts.Kernel, tmpfsPart: parts.Tmpfs, processesPart: parts.OtherProcesses, mappingsPart: parts.Mappings,
			}, func(uint64) struct{} { return struct{}{} })
		}
		return nil
	}}
}

func (c *offheapSource) Offer(o *Offers) bool {
	for _, g := range c.grown {
		s := newCandidate(g.Growth, "", model.Bytes)
		var causes []Candidate
		largest := math.Inf(1)
		switch g.Key {
		case kernelPart:
			s.What, s.Advice = "kernel memory", adviseKernel
			causes, largest = slices.Concat(o.Of(model.FDs), o.Of(model.PIDs)), largestKernelItem
		case tmpfsPart:
			// It gets no line: a trace shows neither the file nor the size of a write.
			s.What, s.Advice = "files in tmpfs", adviseTmpfs
		case processesPart:
			s.What, s.Advice = "memory of other processes", adviseOtherProcesses
			causes = slices.DeleteFunc(slices.Clone(o.Of(model.PIDs)), func(p Candidate) bool { return p.kind != liveChildren })
		case mappingsPart:
			s.What, s.Advice = "memory mapped outside the Go runtime (mmap or C)", adviseMappings
			c.env.Traces.locate(&s, g.Growth, ancestry.Mapping)
			if s.Function == "" {
				// C allocates each thread's stack.
				const stackSize = 1 << 20
				causes = slices.DeleteFunc(slices.Clone(o.Of(model.Threads)), func(t Candidate) bool { return t.Rate*stackSize < g.Rate })
			}
			// A steady leak of threads or a mapping says more than a call into C that may allocate nothing.
			if (s.Function == "" || s.Weak) && !slices.ContainsFunc(causes, func(t Candidate) bool { return t.Steady }) {
				c.env.Traces.locateInC(&s, g.Growth)
			}
		}
		o.Add(model.Offheap, divide(s, causes, largest)...)
	}
	return false
}

// divide shares some memory among the steadily growing things that use it, if
// they are enough to explain it at largest bytes each.
func divide(whole Candidate, causes []Candidate, largest float64) []Candidate {
	causes = slices.DeleteFunc(slices.Clone(causes), func(c Candidate) bool { return !c.Steady })
	var total, items float64
	for _, c := range causes {
		total += c.Score
		items += c.Growth
	}
	if total == 0 || items*largest < whole.Growth {
		return []Candidate{whole}
	}
	var parts []Candidate
	for _, c := range causes {
		part := whole.times(c.Score / total)
		part.Growth = math.Round(part.Growth)
		part.What = whole.What + " for " + c.What
		part.setCause(&c)
		parts = append(parts, part)
	}
	return parts
}
