package cgroup

import "github.com/leakguard/go-leakguard/internal/kernfile"

// Pids is one cgroup's count of tasks and its limit.
type Pids struct {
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

func (g *Group) openPids(lv *level, _ bool) (err error) {
	if lv.usage, err = g.keep(lv.dir, "pids.current"); err == nil {
		lv.limit, err = g.keep(lv.dir, "pids.max")
	}
	return err
}

// Pids returns the level with the least room for more tasks, or the process's
// own if no limit is visible. It does not allocate.
func (g *Group) Pids() (Pids, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pids.err != nil {
		return Pids{}, g.pids.err
	}
	var best Pids
	for i, lv := range g.pids.levels {
		limit, err := lv.limit.Number(&g.buf)
		if err != nil {
			return Pids{}, err
		}
		if limit == kernfile.Max {
			continue
		}
		count, err := lv.usage.Number(&g.buf)
		if err != nil {
			return Pids{}, err
		}
		if !best.Limited || less(limit, count) < less(best.Limit, best.Count) {
			best = Pids{Count: count, Limit: limit, Limited: true, Path: lv.path, Leaf: i == 0}
		}
	}
	if best.Limited {
		return best, nil
	}
	leaf := g.pids.levels[0]
	count, err := leaf.usage.Number(&g.buf)
	if err != nil {
		return Pids{}, err
	}
	return Pids{Count: count, Path: leaf.path, Leaf: true}, nil
}
