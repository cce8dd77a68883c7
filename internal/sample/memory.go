package sample

import (
	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// misread is the share of a cgroup's memory by which its figures and the process's may differ on any machine.
	misread = 0.01
	// statLag is the real seconds by which memory.stat can lag memory.current, with a margin.
	statLag = 2.5
)

// A Usage is the kernel's account of memory, in bytes.
type Usage struct {
	// Limit is 0 if there is none. Throttles is set if it is memory.high.
	Used, Limit float64
	Throttles   bool
	// Ancestor names the cgroup that they are of, if that is not the process's own.
	Ancestor string
	Offheap  model.OffheapParts
}

// memory fills in Memory, Offheap and its parts.
func (s *Sampler) memory(t float64, u Usage, out *model.Sample) {
	memory, offheap, parts := &out.Readings[model.MemoryIndex], &out.Readings[model.OffheapIndex], u.Offheap
	out.Offheap, out.KillLevel = parts, s.killLevel.check(u.Used, tighter(u.Limit, s.budgets[model.MemoryIndex]))
	*memory = model.NewReading(u.Used, tighter(out.KillLevel.VisibleLimit, out.KillLevel.Bytes))
	*offheap = model.NewReading(parts.Kernel+parts.Tmpfs+parts.OtherProcesses+parts.Mappings, s.budgets[model.OffheapIndex])
	memory.Ancestor, offheap.Ancestor = u.Ancestor, u.Ancestor
	switch {
	case memory.Limit != out.KillLevel.VisibleLimit:
		memory.Bound = model.BoundKillLevel
	case u.Throttles && memory.Limit == u.Limit:
		memory.Bound = model.BoundMemoryHigh
	}
	s.updatePeaks(t, allowance.Outlook{Limit: memory.Limit, KernelLimit: u.Limit, KillLevel: out.KillLevel.Bytes, Used: u.Used}, out)
}

func (s *Sampler) usage(t float64, descriptors int) (Usage, error) {
	if s.kernel.Process == nil {
		return Usage{}, s.kernel.ProcessErr
	}
	own, err := s.kernel.Process.Memory()
	if err != nil {
		return Usage{}, err
	}
	group, ok, err := s.groupMemory(descriptors)
	if err != nil {
		return Usage{}, err
	}

	var swapped uint64
	if !s.groupWorked || maySwap(&group) {
		if swapped, err = s.kernel.Process.Swapped(); err != nil {
			return Usage{}, err
		}
	}

	// The runtime's figure includes pages that were never touched, so the difference can be negative.
	held := float64(s.figures.Mapped - s.figures.Released)
	used := float64(own.Unreclaimable + swapped)
	if own.Unreclaimable == own.Resident && own.Shared == 0 {
		// Every program has mapped code, so this kernel, as gVisor does, counts that with the rest.
		used = max(used-float64(s.kernel.ProgramBytes), min(used, held))
	}
	private := used - float64(own.Shared)
	// Shared memory that is mapped here is taken to end with the process.
	parts := model.OffheapParts{Mappings: max(0, private-held) + float64(own.Shared)}
	switch {
	case ok && group.CacheIncluded:
		// What the cgroup gains outside this process may be page cache, so only what it has always had counts.
		s.leastOutside = min(s.leastOutside, max(0, float64(group.Used)-used))
		used, parts.Kernel = used+s.leastOutside, s.leastOutside
	case ok:
		// New page cache is in the cgroup's total before memory.stat has it. So what no part explains counts once it has lasted.
		unexplained := max(0, float64(group.Used)-float64(group.Kernel+group.Sockets+group.Tmpfs)-max(float64(group.Anon+group.Swap), private, held))
		used = float64(group.Used) - unexplained + s.unexplained.add(t, unexplained, statLag)
		parts.Kernel = float64(group.Kernel + group.Sockets)
		parts.Tmpfs = max(0, float64(group.Tmpfs)-float64(own.Shared))
		// The process's own count lags the cgroup's, on a node with many processors by as much as a small limit.
		// So what the runtime holds is the process's, and the rest is too unless there is another.
		parts.OtherProcesses = max(0, float64(group.Anon+group.Swap)-max(private, held))
		if parts.OtherProcesses > misread*used && group.Leaf && s.alone() {
			parts.Mappings, parts.OtherProcesses = parts.Mappings+parts.OtherProcesses, 0
		}
	}
	u := Usage{Used: used, Offheap: parts}
	if group.Limited {
		u.Limit, u.Throttles = float64(group.Limit), group.Throttles
		if !group.Leaf {
			u.Ancestor = group.Path
		}
	}
	return u, nil
}

// alone reports whether all the tasks in the process's cgroup are its own threads.
func (s *Sampler) alone() bool {
	tasks, err := s.kernel.Group.Tasks()
	if err != nil {
		return false
	}
	threads, err := s.kernel.Process.Threads()
	return err == nil && tasks <= uint64(threads)
}

// maySwap reports whether the process may have pages in swap, which is costly to read.
// One that is on its way there is still charged to the cgroup, but to none of its parts.
func maySwap(m *cgroup.Memory) bool {
	const unexplained = 16 // the kernel's batches leave less than one part in this many
	return m.Swap > 0 || m.Used > m.Anon+m.Kernel+m.Sockets+m.Tmpfs+m.Used/unexplained
}

// groupMemory returns the cgroup's figures, if they are the ones to go by.
func (s *Sampler) groupMemory(descriptors int) (m cgroup.Memory, ok bool, err error) {
	if s.kernel.Group == nil {
		return m, false, nil
	}
	m, err = s.kernel.Group.MemoryWithDescriptors(descriptors)
	if err != nil {
		// A read that used to work is a failure. To fall back would hide the limit.
		if s.groupWorked {
			return m, false, err
		}
		return cgroup.Memory{}, false, nil
	}
	s.groupWorked = true
	return m, m.Limited || s.kernel.Exclusive, nil
}
