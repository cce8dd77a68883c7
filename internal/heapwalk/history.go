package heapwalk

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

const (
	maxTracks  = 2048
	maxMissing = 256 // of those, how many may be kept for containers that were not seen
	maxMissed  = 8   // walks, after which such a one is forgotten

	minTrackedBytes   = 2 << 10
	minTrackedEntries = 16
	minLinksPerEntry  = 4
)

// A history is what a Finder keeps of its walks. It holds numbers only.
type history struct {
	began   time.Time
	tracks  []track        // those that the last walk saw come first, in the order of their nodes
	moments [2]mark.Moment // of the last walk, and of the one before
}

// A typeReader says what the history needs to know of a node's types.
type typeReader interface {
	concreteElement(mark.NodeID) rt.Type
	userDeclared(mark.NodeID) bool
}

// extend returns the history with one more walk.
func (h history) extend(nodes []mark.Node, at time.Time, types typeReader) history {
	next := history{began: h.began}
	if h.began.IsZero() {
		next.began = at
	}
	old := h.keys()
	chosen := chooseNodes(nodes, func(id mark.NodeID) bool { _, ok := old[placeOf(nodes, id)]; return ok })
	next.tracks = make([]track, 0, len(chosen)+min(len(h.tracks), maxMissing))
	seen := make([]bool, len(h.tracks))
	for _, id := range chosen {
		n, place := &nodes[id], placeOf(nodes, id)
		r := reading{float64(n.Entries), float64(n.Instances), float64(n.Size), at.Sub(next.began)}
		var t track
		if i, ok := match(old, place, identityKey(n.Kind, n.Identity), n.Path); ok {
			t, seen[i] = h.tracks[i], true
			grewAtItsHead := n.Kind == mark.Object && t.tail == n.Last
			t.observe(r, t.identity != n.Identity && !grewAtItsHead)
		} else {
			t.begin(r)
			t.bytes.begin(r)
		}
		t.place, t.path, t.identity, t.tail = place, n.Path, n.Identity, n.Last
		t.node, t.kind, t.recursive = id, n.Kind, n.Recursive
		t.canHold = canHold(nodes, id)
		if t.rises > 0 || t.falls > 0 || t.bytes.rises > 0 {
			t.element, t.user = types.concreteElement(id), types.userDeclared(id)
		}
		next.tracks = append(next.tracks, t)
	}
	for i, t := range h.tracks {
		worthKeeping := !seen[i] && t.canHold && t.now.size >= minGrowth
		if t.missed++; worthKeeping && t.missed <= maxMissed && len(next.tracks) < cap(next.tracks) {
			next.tracks = append(next.tracks, t)
		}
	}
	return next
}

// canHold reports whether entries can pile up in a node. They cannot in a fixed array.
func canHold(nodes []mark.Node, id mark.NodeID) bool {
	n := &nodes[id]
	if n.Kind != mark.Object || !n.Recursive {
		return n.Kind.IsContainer() || n.Kind == mark.Frame
	}
	// A chain through a container's entries, such as the list of an LRU cache, is counted better by the container.
	for id = n.Parent; id != mark.Root; id = nodes[id].Parent {
		if nodes[id].Kind.IsContainer() {
			return n.Entries > minLinksPerEntry*nodes[id].Entries
		}
	}
	return true
}

// placeOf names a node by the nearest address on its path, since the rest of a path may differ between walks.
func placeOf(nodes []mark.Node, id mark.NodeID) uint64 {
	switch n := &nodes[id]; {
	case id == mark.Root:
		return 0
	case n.Instances == 1:
		return n.Place()
	default:
		return mark.Hash(placeOf(nodes, n.Parent), uint64(n.Edge))
	}
}

// chooseNodes returns the nodes worth a track, in order. If there are too many it takes the largest.
func chooseNodes(nodes []mark.Node, tracked func(mark.NodeID) bool) []mark.NodeID {
	const room = maxTracks - maxMissing
	chosen := make([]mark.NodeID, 0, min(len(nodes), 2*room))
	keepLargest := func() {
		slices.SortFunc(chosen, func(a, b mark.NodeID) int { return cmp.Compare(nodes[b].Size, nodes[a].Size) })
		chosen = chosen[:min(len(chosen), room)]
	}
	for i := range nodes {
		id, n := mark.NodeID(i), &nodes[i]
		holds := n.Kind.IsContainer() || n.Kind == mark.Frame || n.Recursive
		namesElements := n.Edge.Step() == mark.StepValue && n.Instances >= minTrackedEntries
		if !holds && !namesElements {
			continue
		}
		if n.Size >= minTrackedBytes || n.Entries >= minTrackedEntries || tracked(id) {
			if chosen = append(chosen, id); len(chosen) == 2*room {
				keepLargest()
			}
		}
	}
	keepLargest()
	slices.Sort(chosen)
	return chosen
}

// identityKey names a container by its own address, if it has one that lasts.
func identityKey(kind mark.Kind, identity uint64) uint64 {
	if hasAddress(kind) {
		return identity
	}
	return 0
}

// keys finds a track by any of its names. One that was seen lately wins.
func (h history) keys() map[uint64]uint16 {
	keys := make(map[uint64]uint16, 3*len(h.tracks))
	for i := range slices.Backward(h.tracks) {
		t := &h.tracks[i]
		keys[t.path], keys[identityKey(t.kind, t.identity)], keys[t.place] = uint16(i), uint16(i), uint16(i)
	}
	delete(keys, 0)
	return keys
}

func match(keys map[uint64]uint16, names ...uint64) (uint16, bool) {
	for _, name := range names {
		if i, ok := keys[name]; ok {
			return i, true
		}
	}
	return 0, false
}

// ranks orders the containers that rose in the last walk, for the next to take last.
//
// The last of all is charged only what it alone retains. A library's container comes before the user's, so that an
// index of an informer's store is not blamed for the store. Otherwise the larger comes first, and so keeps what it
// shares from one walk to the next. A recursive container is left where it is, because its entries depend on what
// else reaches it first, and so are the runtime's records, which come last anyway.
func (h history) ranks() map[uint64]mark.Rank {
	var rising []*track
	for i := range h.tracks {
		if t := &h.tracks[i]; t.rises > 0 && t.missed == 0 && t.canHold && t.kind != mark.Frame {
			rising = append(rising, t)
		}
	}
	slices.SortFunc(rising, func(a, b *track) int {
		return cmp.Or(cmp.Compare(b.growth(), a.growth()), cmp.Compare(b.now.size, a.now.size))
	})
	rising = rising[:min(len(rising), mark.MaxRanks)]
	slices.SortFunc(rising, func(a, b *track) int {
		return cmp.Or(falseFirst(a.roseMuch(), b.roseMuch()), falseFirst(a.user, b.user), cmp.Compare(b.now.size, a.now.size), cmp.Compare(a.place, b.place))
	})
	ranks := make(map[uint64]mark.Rank, 2*len(rising))
	for i, t := range rising {
		rank := mark.Rank(i + 1)
		if t.recursive || t.kind == mark.Records {
			rank |= mark.InPlace
		}
		ranks[t.place], ranks[t.path] = rank, rank
	}
	return ranks
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
