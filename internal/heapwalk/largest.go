package heapwalk

import (
	"cmp"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	maxLargest = 30
	// A holder with less than this share of the heap, or than minGrowth, is not among the largest.
	leastLargeShare = 0.002
	// Fewer frames than this, such as one for each controller, give way to any containers that have most of their bytes.
	manyFrames = 256
)

// largest returns the containers that retain most, largest first. None is inside another, and Entries is all that each has.
func (d *describer) largest(tracks []track) []Holder {
	least := max(minGrowth, uint64(leastLargeShare*float64(d.Nodes[mark.Root].Size)))
	tree := largeNodes{d.Nodes, map[mark.NodeID][]mark.NodeID{}}
	for id := mark.Root + 1; int(id) < len(d.Nodes); id++ {
		if n := &d.Nodes[id]; n.Size >= least {
			tree.children[n.Parent] = append(tree.children[n.Parent], id)
		}
	}
	chosen, _ := tree.holdersBelow(mark.Root, 0)
	slices.SortStableFunc(chosen, func(a, b mark.NodeID) int { return cmp.Compare(d.Nodes[b].Size, d.Nodes[a].Size) })
	chosen = chosen[:min(len(chosen), maxLargest)]

	for id := range d.Nodes {
		n := &d.Nodes[id]
		if n.Holder = uint8(1 + slices.Index(chosen, mark.NodeID(id))); n.Holder == 0 {
			n.Holder = d.Nodes[n.Parent].Holder
		}
	}
	holders := make([]Holder, len(chosen))
	for i, id := range chosen {
		d.pause()
		n, h := &d.Nodes[id], &holders[i]
		var entries float64
		if h.Element, h.Total = d.element(id, tracks); n.Kind != mark.Bytes {
			entries = float64(n.Entries)
		}
		h.Holder, h.Size, h.Stack = d.name(id, entries), float64(n.Size), n.Kind == mark.Frame
		h.Informer = d.inInformer(id)
		h.Sites = d.sites(func(id mark.NodeID) bool { return d.Nodes[id].Holder == uint8(i+1) })
	}
	return holders
}

// allSites adds up all of the walk's samples.
func (d *describer) allSites() (sites []model.AllocationSite) {
	totals, rate := map[rt.Bucket]float64{}, d.process.SampleRate()
	for _, s := range d.Samples {
		totals[s.Bucket] += unsample(s.Size, rate)
	}
	for bucket, bytes := range totals {
		rt.Try(func() { sites = append(sites, model.AllocationSite{PCs: d.rt.Callers(bucket), Bytes: bytes}) })
	}
	return sites
}

// largeNodes is the part of a walk's tree whose nodes are large.
type largeNodes struct {
	nodes    []mark.Node
	children map[mark.NodeID][]mark.NodeID
}

// holdersBelow returns the outermost containers under a node whose mean length is over longerThan, and their bytes.
// A container gives way to longer ones inside it, if those have most of its bytes: a list of
// three controllers leads to a cache, and a cache of pods does not lead to their labels.
func (t largeNodes) holdersBelow(parent mark.NodeID, longerThan float64) (holders []mark.NodeID, bytes uint64) {
	for _, id := range t.children[parent] {
		n := &t.nodes[id]
		holds, innerLonger := t.length(id) > longerThan, longerThan
		if holds && (n.Kind != mark.Frame || n.Entries >= manyFrames) {
			innerLonger = float64(n.Entries)
		}
		inner, innerBytes := t.holdersBelow(id, innerLonger)
		if holds && innerBytes <= n.Size/2 {
			inner, innerBytes = []mark.NodeID{id}, n.Size
		}
		holders, bytes = append(holders, inner...), bytes+innerBytes
	}
	return holders, bytes
}

// length is the mean of a node's containers, or 0 if it is not what a maintainer would call one.
func (t largeNodes) length(id mark.NodeID) float64 {
	switch n := &t.nodes[id]; {
	case !canHold(t.nodes, id):
	case n.Kind == mark.Bytes && n.Instances > minTrackedEntries: // the contents of another's entries
	case !n.Kind.IsContainer() && n.Entries < minTrackedEntries: // a few frames, or objects that point to each other
	default:
		return max(1, float64(n.Entries)/float64(max(n.Instances, 1)))
	}
	return 0
}
