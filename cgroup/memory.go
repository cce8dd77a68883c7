package cgroup

import "fmt"

// Memory is one cgroup's use of memory and its limit, in bytes.
type Memory struct {
	// Used is what the kernel cannot reclaim: all that is charged to the
	// cgroup, swap included, less the page cache and the kernel's caches of
	// names and inodes. With swap it can exceed Limit.
	Used uint64
	// CacheIncluded is set where there is no memory.stat, as under gVisor. Used
	// is then all that is charged, and its parts below are not known.
	CacheIncluded bool
	// Limit is where the OOM killer acts, if Limited. If Throttles is set it
	// is memory.high, which is lower, and above which the kernel slows the process.
	Limit     uint64
	Limited   bool
	Throttles bool

	// Anon is the processes' heaps, stacks and private mappings. With the next
	// four it makes up nearly all of Used.
	Anon uint64
	// Kernel is the kernel's own memory for sockets, pipes, threads and page
	// tables. On v1 it is an estimate; see [Group.MemoryWithDescriptors].
	Kernel uint64
	// Sockets is data in TCP and UDP buffers. It is 0 on v1, where they do not
	// count toward the limit.
	Sockets uint64
	// Tmpfs is files in tmpfs, which outlive the process, and shared memory.
	Tmpfs uint64
	// Swap is what was swapped out, which is in neither Anon nor Tmpfs.
	Swap uint64

	// Path names the cgroup, and Leaf reports whether it is the process's own.
	// An ancestor's figures include its other descendants.
	Path string
	Leaf bool
}

// What things pin in the kernel, rounded up from Linux 6.1 on amd64.
const (
	// slabPerDescriptor is a socket's or pipe's inode and name, which v2 counts
	// as reclaimable even while it is open.
	slabPerDescriptor = 1088
	// kernelPerDescriptor is all of a TCP socket that the poller watches.
	kernelPerDescriptor = 4 << 10
	// kernelPerTask is a thread's kernel stack and bookkeeping.
	kernelPerTask = 32 << 10
	// bytesPerPageTableByte allows twice the 8 bytes that map a 4 KiB page.
	bytesPerPageTableByte = 256
)

// noLimit is below every spelling of "unlimited": v2's "max", and v1's largest
// int64 rounded down to a page of any size.
const noLimit = 1 << 62

func (g *Group) openMemory(lv *level, v1 bool) (err error) {
	usage, limit := "memory.current", "memory.max"
	if v1 {
		usage, limit = "memory.usage_in_bytes", "memory.limit_in_bytes"
	}
	if lv.usage, err = g.keep(lv.dir, usage); err != nil {
		return err
	}
	if lv.limit, err = g.keep(lv.dir, limit); err != nil {
		return err
	}
	if lv.stat, err = g.keepIfPresent(lv.dir, "memory.stat"); err != nil {
		return err
	}
	if v1 {
		lv.kernel, err = g.keepIfPresent(lv.dir, "memory.kmem.usage_in_bytes")
		return err
	}
	if lv.high, err = g.keepIfPresent(lv.dir, "memory.high"); err != nil {
		return err
	}
	lv.swap, err = g.keepIfPresent(lv.dir, "memory.swap.current")
	return err
}

// readLimit returns the lower of a level's hard limit and its memory.high.
func (g *Group) readLimit(lv *level) (limit uint64, high bool, err error) {
	if limit, err = lv.limit.Number(&g.buf); err != nil || lv.high == nil {
		return limit, false, err
	}
	throttle, err := lv.high.Number(&g.buf)
	return min(limit, throttle), throttle < limit, err
}

// readSwap returns what a v2 level has in swap.
func (g *Group) readSwap(lv *level) (uint64, error) {
	if lv.swap == nil {
		return 0, nil
	}
	return lv.swap.Number(&g.buf)
}

// Memory returns the level with the least headroom, or the process's own if no
// limit is visible. It does not allocate. On v1 a limit on a hidden ancestor is
// still known, and is paired with the highest level that can be seen.
func (g *Group) Memory() (Memory, error) { return g.MemoryWithDescriptors(0) }

// MemoryWithDescriptors is [Group.Memory] for a process that knows how many
// descriptors it has open.
//
// That matters when there are thousands, because the kernel's counters mix
// the memory that they pin with caches that can be dropped. v2 calls a quarter
// of an open socket reclaimable. v1 has one figure for all kernel memory, so
// only as much of it counts as the descriptors, tasks and page tables explain;
// unread data in pipes and Unix sockets is missed there.
func (g *Group) MemoryWithDescriptors(descriptors int) (Memory, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.memory.err != nil {
		return Memory{}, g.memory.err
	}
	open := uint64(max(descriptors, 0))
	leaf, inherited, err := g.readLevel(0, open)
	if err != nil {
		return Memory{}, err
	}
	inherits := g.memory.v1 && !leaf.CacheIncluded
	if inherits && inherited >= noLimit {
		return leaf, nil
	}

	best := leaf
	lowest := uint64(noLimit)
	for i := range g.memory.levels {
		lv := &g.memory.levels[i]
		limit, high, err := g.readLimit(lv)
		if err != nil {
			return Memory{}, err
		}
		// Old v1 kernels can detach a cgroup from its ancestors' limits
		// (use_hierarchy=0). Those are then lower than what it inherits.
		if inherits && i > 0 && limit < inherited {
			break
		}
		lowest = min(lowest, limit)
		if inherits && i == len(g.memory.levels)-1 && inherited < lowest {
			limit = inherited
		}
		if limit >= noLimit {
			continue
		}
		m := leaf
		if i > 0 {
			if roomier, err := g.roomierThan(best, lv, limit); err != nil {
				return Memory{}, err
			} else if roomier {
				continue
			}
			if m, _, err = g.readLevel(i, open); err != nil {
				return Memory{}, err
			}
		}
		if m.Limit, m.Limited, m.Throttles = limit, true, high; !best.Limited || m.headroom() < best.headroom() {
			best = m
		}
	}
	return best, nil
}

func (m Memory) headroom() uint64 { return less(m.Limit, m.Used) }

// roomierThan reports whether a level has more headroom than best even with its
// caches counted. That saves reading its memory.stat, for which the kernel sums
// every cgroup below it: at the top, every pod on the node.
func (g *Group) roomierThan(best Memory, lv *level, limit uint64) (bool, error) {
	if !best.Limited {
		return false, nil
	}
	usage, err := lv.usage.Number(&g.buf)
	if err != nil {
		return false, err
	}
	swap, err := g.readSwap(lv)
	return less(limit, usage+swap) >= best.headroom(), err
}

// readLevel reads all but a level's limit. On v1, inherited is the lowest limit
// of the level and its ancestors, hidden or not.
func (g *Group) readLevel(i int, descriptors uint64) (m Memory, inherited uint64, err error) {
	lv := &g.memory.levels[i]
	before, err := lv.usage.Number(&g.buf)
	if err != nil {
		return Memory{}, 0, err
	}
	swap, err := g.readSwap(lv)
	if err != nil {
		return Memory{}, 0, err
	}
	if lv.stat == nil {
		return Memory{Used: before + swap, CacheIncluded: true, Path: lv.path, Leaf: i == 0}, 0, nil
	}
	text, err := lv.stat.Read(&g.buf)
	if err != nil {
		return Memory{}, 0, err
	}
	s, err := parseStat(text, g.memory.v1)
	if err != nil {
		return Memory{}, 0, lv.stat.Error("parse", err)
	}
	// Cache that comes or goes between two reads must not pass for usage.
	after, err := lv.usage.Number(&g.buf)
	if err != nil {
		return Memory{}, 0, err
	}

	kernel, droppable := s.kernel, less(s.slabReclaimable, descriptors*slabPerDescriptor)
	if lv.kernel != nil {
		if kernel, err = lv.kernel.Number(&g.buf); err != nil {
			return Memory{}, 0, err
		}
		droppable = less(kernel, descriptors*kernelPerDescriptor+(s.anon+s.shmem)/bytesPerPageTableByte)
		if droppable > 0 {
			droppable = less(droppable, g.tasks()*kernelPerTask)
		}
	}
	m = Memory{Anon: s.anon, Kernel: less(kernel, droppable), Sockets: s.sock, Tmpfs: s.shmem, Path: lv.path, Leaf: i == 0}
	// v2 charges a page that is both resident and in swap to both counters.
	m.Swap = s.swap + less(swap, s.swapCached)
	m.Used = max(less(min(before, after), s.fileLists+droppable), s.otherLists) + m.Swap
	return m, s.inherited, nil
}

// tasks is the number of tasks in the process's cgroup, or 0 if it is not known.
func (g *Group) tasks() uint64 {
	if g.pids.err != nil {
		return 0
	}
	n, _ := g.pids.levels[0].usage.Number(&g.buf) // PIDs reports the failure
	return n
}

// OOMKills returns how many processes the kernel has killed for lack of memory
// in the process's cgroup. A restarted container gets a new cgroup, which starts
// at 0. On v2, one kill of a whole group can count more than once.
func (g *Group) OOMKills() (uint64, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.memory.err != nil {
		return 0, g.memory.err
	}
	if g.events == nil {
		return 0, fmt.Errorf("cgroup: %s has no readable count of OOM kills", g.memory.levels[0].dir)
	}
	return g.events.Field(&g.buf, "oom_kill")
}
