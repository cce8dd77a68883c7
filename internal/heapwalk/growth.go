package heapwalk

import (
	"cmp"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

const (
	maxHolders = 16
	// Containers of different types trade entries only if the rise and the fall are this close in bytes.
	matchTolerance = 0.25
	// With less of its growth left after the falls elsewhere, a container is not a holder.
	minUnmatched = 0.25
	copyWeight   = 0.1
)

// A candidate is a track that grows, and the share of its growth that no fall matches.
type candidate struct {
	*track
	share float64
	// inBytes is set if it is its entries that have grown, and not their number.
	inBytes bool
	// sharers are the other containers that gain the same objects.
	sharers []*track
	// mirrors is set if it is a list that gains an entry for each that a map, or a container of the user's, gains.
	mirrors bool
}

// since is the reading that its growth is measured from.
func (g candidate) since() reading {
	if g.inBytes {
		return g.bytes.start
	}
	return g.lowest
}

func (g candidate) growth() float64 {
	growth := g.now.size - g.since().size
	for _, t := range g.sharers {
		growth += t.growth()
	}
	return growth
}

// growing returns the first container on each path that grows, in the order of the report.
func (h history) growing(nodes []mark.Node, shared [][mark.MaxRanks + 1]float32) []candidate {
	var candidates []candidate
	for i := range h.tracks {
		if t := &h.tracks[i]; t.grows() && !h.isChainNoise(t, nodes) {
			candidates = append(candidates, candidate{track: t, share: 1})
		} else if t.growsInBytes(float64(nodes[mark.Root].Size)) {
			candidates = append(candidates, candidate{track: t, share: 1, inBytes: true})
		}
	}
	candidates = h.joinSharers(outermost(withoutMereParents(candidates, nodes), nodes), nodes, shared)
	for i := range candidates {
		candidates[i].mirrors = candidates[i].kind == mark.Slice && slices.ContainsFunc(candidates, candidates[i].gainsAsManyAs)
	}
	sortCandidates(candidates)
	for i := range h.tracks {
		if f, ok := h.tracks[i].steadyFall(); ok {
			f.offset(candidates)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(g candidate) bool { return g.share < minUnmatched || g.share*g.growth() < minGrowth })
	sortCandidates(candidates)
	return candidates[:min(len(candidates), maxHolders)]
}

// isChainNoise reports whether a changing chain's growth is small beside the other ends of the same chain.
// How the links of a queue fall to its head and its tail depends on how long the walk took.
func (h history) isChainNoise(t *track, nodes []mark.Node) bool {
	if t.kind != mark.Object || !t.replaced {
		return false
	}
	n, links := &nodes[t.node], t.start.entries
	for i := range h.tracks {
		if other := &h.tracks[i]; other != t && other.missed == 0 && nodes[other.node].Parent == n.Parent && nodes[other.node].Type == n.Type {
			links += other.now.entries
		}
	}
	return t.now.entries-t.start.entries <= t.noise(links)
}

func sortCandidates(candidates []candidate) {
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(falseFirst(b.neverEmptied(), a.neverEmptied()), cmp.Compare(b.weight(), a.weight()))
	})
}

func (g candidate) gainsAsManyAs(other candidate) bool {
	return (other.user || hasAddress(other.kind)) && near(other.now.entries-other.start.entries, g.now.entries-g.start.entries)
}

func near(gain, other float64) bool { return gain > 0 && math.Abs(gain-other) <= matchTolerance*gain }

// weight ranks a candidate. A library's container that is made anew each time, or mirrors another, may only be
// a copy of the true holder, as an exporter's is of the series that it exports.
func (g candidate) weight() float64 {
	if (g.copied || g.mirrors) && !g.user {
		return copyWeight * g.share * g.growth()
	}
	return g.share * g.growth()
}

// outermost drops the candidates that are inside another. They are in the order of their nodes.
func outermost(candidates []candidate, nodes []mark.Node) []candidate {
	kept := candidates[:0]
	for _, g := range candidates {
		inside := false
		for id := nodes[g.node].Parent; id != mark.Root && !inside; id = nodes[id].Parent {
			_, inside = indexOfNode(kept, id)
		}
		if !inside {
			kept = append(kept, g)
		}
	}
	return kept
}

// indexOfNode searches candidates that are in the order of their nodes.
func indexOfNode(candidates []candidate, id mark.NodeID) (int, bool) {
	return slices.BinarySearchFunc(candidates, id, func(g candidate, id mark.NodeID) int { return cmp.Compare(g.node, id) })
}

// A fall is what a container lost in each of the last two walks.
type fall struct {
	element rt.Type
	entries float64
	bytes   [2]float64
}

// change is the bytes that the container gained in each of the last two walks.
func (t *track) change() [2]float64 {
	return [2]float64{t.now.size - t.earlier[0].size, t.earlier[0].size - t.earlier[1].size}
}

// steadyFall ignores a single drop, so that a store that empties itself hides no leak beside it.
func (t *track) steadyFall() (fall, bool) {
	last := *t
	if t.missed == 1 { // the last of it has gone
		last.observe(reading{instances: t.now.instances}, false)
	}
	was, now := last.earlier[1], last.now
	// Fewer containers of the same length are their parent's fall.
	expected := was.entries * min(1, now.instances/max(was.instances, 1))
	if !t.canHold || last.missed > 0 || last.falls < minRises || expected-now.entries < (was.entries-now.entries)/2 {
		return fall{}, false
	}
	change := last.change()
	return fall{t.element, was.entries - now.entries, [2]float64{-change[0], -change[1]}}, true
}

// offset takes the fall from the candidates that its entries may have moved to.
func (f *fall) offset(candidates []candidate) {
	for i := range candidates {
		g := &candidates[i]
		switch gain, entries := g.change(), g.now.entries-g.earlier[1].entries; {
		case entries <= 0 && !g.inBytes: // it has paused, so nothing has moved to it
		case !g.inBytes && g.element != 0 && g.element == f.element:
			moved := min(f.entries, g.share*entries)
			g.share -= moved / entries
			f.entries, f.bytes = f.entries-moved, [2]float64{}
		case g.share > 0 && near(gain[0], f.bytes[0]) && near(gain[1], f.bytes[1]):
			g.share = 0
			return
		}
	}
}
