package heapwalk

import (
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
)

const (
	// A container holds another's objects if it gains entries at about the same pace, at least leastShared of them
	// lead to those objects, and it alone retains less than mostOwn of the other's growth.
	likePace, leastShared, mostOwn = 2, 0.5, 0.25
	maxSharers                     = 8
)

// joinSharers gives each candidate the rising containers that hold its objects too, and takes those off the list.
// shared is as in [mark.Result].
func (h history) joinSharers(candidates []candidate, nodes []mark.Node, shared [][mark.MaxRanks + 1]float32) []candidate {
	// rankOf is 0 for a node that is only inside a ranked container.
	rankOf := func(t *track) uint8 {
		if n := &nodes[t.node]; t.missed == 0 && n.Rank != nodes[n.Parent].Rank {
			return n.Rank
		}
		return 0
	}
	joined := map[*track]bool{}
	for i := range candidates {
		g := &candidates[i]
		if g.inBytes || rankOf(g.track) == 0 || joined[g.track] {
			continue
		}
		for j := range h.tracks {
			t := &h.tracks[j]
			if t == g.track || t.rises < minRises || rankOf(t) == 0 || joined[t] || len(g.sharers) == maxSharers {
				continue
			}
			if t.holdsTheSameAs(g.track, float64(shared[rankOf(t)][rankOf(g.track)])) {
				g.sharers, joined[t] = append(g.sharers, t), true
			}
		}
	}
	return slices.DeleteFunc(candidates, func(g candidate) bool { return joined[g.track] && len(g.sharers) == 0 })
}

// holdsTheSameAs compares the last two walks, and is given the number of the other's objects that t refers to.
func (t *track) holdsTheSameAs(other *track, objects float64) bool {
	gain := func(t *track) float64 { return t.now.entries - t.earlier[1].entries }
	if gain(t) == 0 && gain(other) == 0 { // they have paused together
		gain = func(t *track) float64 { return t.now.entries - t.start.entries }
	}
	ownEach := t.growth() / max(1, t.now.entries-t.lowest.entries)
	otherEach := other.growth() / max(1, other.now.entries-other.lowest.entries)
	return gain(t) <= likePace*gain(other) && gain(other) <= likePace*gain(t) &&
		objects >= leastShared*(t.now.entries-t.start.entries) && ownEach < mostOwn*otherEach
}
