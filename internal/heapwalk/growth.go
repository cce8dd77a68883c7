package heapwalk

import (
	"cmp"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
)

const (
	maxHolders = 16
	// Containers of different types trade entries only if the rise and the fall are this close in bytes.
	matchTolerance = 0.25
	// With less of its growth left after the falls elsewhere, a container is not a holder.
	minUnmatched = 0.25
)

// A grower is a track that grows, and the share of its growth that no fall matches.
type grower struct {
	*track
	share float64
}

// growing returns the first container on each path that grows, in the order of the report.
func (h history) growing(nodes []mark.Node) []grower {
	var growers []grower
	for i := range h.tracks {
		if t := &h.tracks[i]; t.grows() {
			growers = append(growers, grower{t, 1})
		}
	}
	growers = outermost(growers, nodes)
	sortGrowers(growers)
	for i := range h.tracks {
		if f, ok := h.tracks[i].steadyFall(); ok {
			f.offset(growers)
		}
	}
	growers = slices.DeleteFunc(growers, func(g grower) bool { return g.share < minUnmatched || g.share*g.growth() < minGrowth })
	sortGrowers(growers)
	return growers[:min(len(growers), maxHolders)]
}

func sortGrowers(growers []grower) {
	slices.SortStableFunc(growers, func(a, b grower) int {
		return cmp.Or(falseFirst(b.lasts(), a.lasts()), cmp.Compare(b.share*b.growth(), a.share*a.growth()))
	})
}

// outermost drops the growers that are inside another. They are in the order of their nodes.
func outermost(growers []grower, nodes []mark.Node) []grower {
	kept := growers[:0]
	for _, g := range growers {
		inside := false
		for id := nodes[g.node].Parent; id != mark.Root && !inside; id = nodes[id].Parent {
			_, inside = slices.BinarySearchFunc(kept, id, func(k grower, id mark.NodeID) int { return cmp.Compare(k.node, id) })
		}
		if !inside {
			kept = append(kept, g)
		}
	}
	return kept
}

// A fall is what a container lost over the last three walks.
type fall struct {
	from           *track
	entries, bytes float64
}

// steadyFall ignores a single drop, so that a store that empties itself hides no leak beside it.
func (t *track) steadyFall() (fall, bool) {
	switch {
	case !t.canHold():
	case t.missed == 0 && t.falls >= minRises:
		return fall{t, t.earlier[1].entries - t.now.entries, t.earlier[1].size - t.now.size}, true
	case t.missed == 1 && t.falls > 0: // the last of it has gone
		return fall{t, t.earlier[0].entries, t.earlier[0].size}, true
	}
	return fall{}, false
}

// offset takes the fall from the growers that its entries may have moved to.
func (f fall) offset(growers []grower) {
	for i := range growers {
		g := &growers[i]
		entries, bytes := g.now.entries-g.earlier[1].entries, g.now.size-g.earlier[1].size
		switch {
		case g.element != 0 && g.element == f.from.element:
			moved := min(f.entries, g.share*entries)
			g.share -= moved / entries
			f.bytes -= f.bytes * moved / max(f.entries, 1)
			f.entries -= moved
		case g.share > 0 && bytes > 0 && math.Abs(bytes-f.bytes) <= matchTolerance*bytes:
			g.share = 0
			return
		}
	}
}
