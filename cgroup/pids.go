package cgroup

import "github.com/leakguard/go-leakguard/internal/kernfile"

// PIDs is one cgroup's count of tasks and its limit.
type PIDs struct {
	// Count is the number of threads and processes, zombies included.
	Count uint64
	// Limit is pids.max, if Limited. At the limit nothing can be started, and a
	// Go program that needs a thread dies.
	Limit   uint64
	Limited bool
	// Path names the cgroup, and Leaf reports whether it is the process's own.
	// An ancestor's Count includes its other descendants.
	Path string
	Leaf bool
}

func (g *Group) openPIDs(lv *level, _ bool) (err error) {
	if lv.usage, err = g.keep(lv.dir, "pids.current"); err == nil {
		lv.limit, err = g.keep(lv.dir, "pids.max")
	}
	return err
}

// PIDs returns the level with the least room for more tasks, or the process's
// own if no limit is visible. It does not allocate.
func (g *Group) PIDs() (PIDs, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pids.err != nil {
		return PIDs{}, g.pids.err
	}
	var best PIDs
	for i, lv := range g.pids.levels {
		limit, err := lv.limit.Number(&g.buf)
		if err != nil {
			return PIDs{}, err
		}
		if limit == kernfile.Max {
			continue
		}
		count, err := lv.usage.Number(&g.buf)
		if err != nil {
			return PIDs{}, err
		}
		if !best.Limited || less(limit, count) < less(best.Limit, best.Count) {
			best = PIDs{Count: count, Limit: limit, Limited: true, Path: lv.path, Leaf: i == 0}
		}
	}
	if best.Limited {
		return best, nil
	}
	leaf := g.pids.levels[0]
	count, err := leaf.usage.Number(&g.buf)
	if err != nil {
		return PIDs{}, err
	}
	return PIDs{Count: count, Path: leaf.path, Leaf: true}, nil
}

// Tasks returns the number of threads and processes in the process's own cgroup,
// whichever level has the limit. It does not allocate.
func (g *Group) Tasks() (uint64, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pids.err != nil {
		return 0, g.pids.err
	}
	return g.pids.levels[0].usage.Number(&g.buf)
}
