package sample

import (
	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
)

// memory fills in Memory, Offheap and its parts.
func (s *Sampler) memory(t float64, out *model.Sample) {
	r := &out.Readings
	fail := func(err error) { r[model.MemoryIndex].Err, r[model.OffheapIndex].Err = err, err }
	if s.process == nil {
		fail(s.processErr)
		return
	}
	own, err := s.process.Memory()
	if err != nil {
		fail(err)
		return
	}
	group, ok, err := s.groupMemory(int(r[model.FDsIndex].Value))
	if err != nil {
		fail(err)
		return
	}

	var swapped uint64
	if !s.groupWorked || maySwap(&group) {
		if swapped, err = s.process.Swapped(); err != nil {
			fail(err)
			return
		}
	}

	// The runtime's figure includes pages that were never touched, so the difference can be negative.
	held := float64(s.figures.Mapped - s.figures.Released)
	used, limit := float64(own.Unreclaimable+swapped), 0.0
	private := used - float64(own.Shared)
	// Shared memory that is mapped here is taken to end with the process.
	parts := model.OffheapParts{Mappings: max(0, private-held) + float64(own.Shared)}
	switch {
	case ok && group.CacheIncluded:
		// What the cgroup gains outside this process may be page cache, so only what it has always had counts.
		s.leastOutside = min(s.leastOutside, max(0, float64(group.Used)-used))
		used, parts.Kernel = used+s.leastOutside, s.leastOutside
	case ok:
		used = float64(group.Used)
		parts.Kernel = float64(group.Kernel + group.Sockets)
		parts.Tmpfs = max(0, float64(group.Tmpfs)-float64(own.Shared))
		parts.OtherProcesses = max(0, float64(group.Anon+group.Swap)-private)
	}
	if group.Limited {
		limit = float64(group.Limit)
	}
	out.Offheap = parts
	r[model.MemoryIndex] = model.NewReading(used, tighter(limit, s.budgets[model.MemoryIndex]))
	s.updatePeaks(t, allowance.Outlook{Limit: r[model.MemoryIndex].Limit, KernelLimit: limit, Used: used}, out)
	r[model.OffheapIndex] = model.NewReading(parts.Kernel+parts.Tmpfs+parts.OtherProcesses+parts.Mappings, s.budgets[model.OffheapIndex])
	if group.Throttles && r[model.MemoryIndex].Limit == limit {
		r[model.MemoryIndex].Bound = model.BoundMemoryHigh
	}
	if group.Limited && !group.Leaf {
		r[model.MemoryIndex].Ancestor, r[model.OffheapIndex].Ancestor = group.Path, group.Path
	}
}

// maySwap reports whether the process may have pages in swap, which is costly to read.
// One that is on its way there is still charged to the cgroup, but to none of its parts.
func maySwap(m *cgroup.Memory) bool {
	const unexplained = 16 // the kernel's batches leave less than one part in this many
	return m.Swap > 0 || m.Used > m.Anon+m.Kernel+m.Sockets+m.Tmpfs+m.Used/unexplained
}

// groupMemory returns the cgroup's figures, if they are the ones to go by.
func (s *Sampler) groupMemory(descriptors int) (m cgroup.Memory, ok bool, err error) {
	if s.group == nil {
		return m, false, nil
	}
	m, err = s.group.MemoryWithDescriptors(descriptors)
	if err != nil {
		// A read that used to work is a failure. To fall back would hide the limit.
		if s.groupWorked {
			return m, false, err
		}
		return cgroup.Memory{}, false, nil
	}
	s.groupWorked = true
	return m, m.Limited || s.exclusive, nil
}
