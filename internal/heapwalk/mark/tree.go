package mark

import (
	"cmp"
	"math"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A NodeID is an index of the tree's nodes. A parent comes before its children.
type NodeID int32

// Root is the parent of variables and frames. The runtime's goroutines are charged to it.
const Root NodeID = 0

// A Kind says what a node's entries are.
type Kind uint8

// Kinds of node. Those from Map on are containers.
const (
	Link   Kind = iota // leads to other nodes, and has no entries
	Object             // objects of one type; if Recursive, the links of a list or a tree
	Frame              // stack frames
	Map
	SyncMap
	Chan
	Slice
	Bytes   // the bytes of a string or a buffer, or values of unknown size
	Records // the runtime's timers, finalizers or cleanups
)

// IsContainer reports whether the kind holds entries that have no path of their own.
func (k Kind) IsContainer() bool { return k >= Map }

// A Node is everything that was first reached by one path. Recursion is folded into the node where it began.
type Node struct {
	Edge     Edge
	Type     rt.Type // of an object, an element or a map's group; 0 if unknown
	Path     uint64  // a hash of the edges from the root
	Slot     uint64  // the address of the first pointer that led here
	Identity uint64  // changes when one of the containers, or the head of a chain, is replaced
	// Last is the address of the last link of a chain, of the pointer to the longest of some containers,
	// or of the function value that Records call.
	Last      uint64
	Instances uint64 // objects or containers that came from the parent
	Entries   uint64
	Size      uint64 // bytes, with those of all descendants once the walk has ended
	Arrays    uint64 // bytes of large arrays that were charged here; a Link has those that it points into
	Used      uint64 // bytes of large arrays that slices and strings cover; in a Frame, of the frames themselves
	Parent    NodeID
	longest   uint32 // the entries of the container at Last
	Kind      Kind
	Recursive bool
	User      bool  // its edge is a field that the user's code declares
	Holder    uint8 // is left to the caller
	Rank      uint8 // the number of the outermost ranked container that it is in, or 0
	turn      uint8 // the same, of those that wait for their turn
	depth     uint8
}

// Hash combines two keys.
func Hash(a, b uint64) uint64 {
	h := (a*0xff51afd7ed558ccd ^ b) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// Place names a node of one instance by its address. The heap does not move, so it holds if the path changes.
func (n *Node) Place() uint64 { return Hash(Hash(n.Slot, uint64(n.Type)), uint64(n.Kind)) }

// A branch describes a child, for when it has to be made.
type branch struct {
	edge     Edge
	typ      rt.Type
	kind     Kind
	user     bool
	userType bool
}

// An arrival says how an edge led to its node.
type arrival uint8

const (
	descended   arrival = iota
	folded              // to an ancestor
	refused             // to the parent itself, since the tree is full
	arrivalBits = 2
)

const maxDepth = 96

// enter follows an edge from parent, for a pointer at slot.
func (w *Walker) enter(parent NodeID, b *branch, slot uint64) (NodeID, arrival) {
	value, ok := w.table.get(parent, b.edge)
	if !ok {
		value = w.addEdge(parent, b, slot)
	}
	id, how := NodeID(value>>arrivalBits), arrival(value&(1<<arrivalBits-1))
	n := &w.nodes[id]
	if how == descended {
		n.Instances++
	}
	if b.kind == Object && how != refused {
		n.Entries++
	}
	return id, how
}

// enterContainer is enter for a container with so many entries.
func (w *Walker) enterContainer(parent NodeID, b *branch, slot, entries, identity uint64) NodeID {
	id, how := w.enter(parent, b, slot)
	if how != refused {
		w.nodes[id].Entries += entries
	}
	if how == descended {
		n := &w.nodes[id]
		if n.Identity += Hash(identity, 0); entries >= uint64(n.longest) {
			n.Last, n.longest = slot, uint32(min(entries, math.MaxUint32))
		}
	}
	return id
}

func (w *Walker) addEdge(parent NodeID, b *branch, slot uint64) int32 {
	id, how := parent, refused
	if w.table.full() {
		return int32(id)<<arrivalBits | int32(how)
	}
	if ancestor := w.recursion(parent, b); ancestor != Root {
		id, how = ancestor, folded
		w.nodes[id].Recursive = true
	} else if w.hasRoomFor(b.kind) && w.nodes[parent].depth < maxDepth {
		id, how = w.addNode(parent, b, slot), descended
	}
	value := int32(id)<<arrivalBits | int32(how)
	w.table.put(parent, b.edge, value)
	return value
}

// hasRoomFor keeps the last of the nodes for those that can be holders.
func (w *Walker) hasRoomFor(k Kind) bool {
	limit := cap(w.nodes)
	if k == Link || k == Object {
		limit -= limit / 8
	}
	return len(w.nodes) < limit
}

func (w *Walker) addNode(parent NodeID, b *branch, slot uint64) NodeID {
	p := &w.nodes[parent]
	n := Node{
		Edge: b.edge, Type: b.typ, Path: Hash(p.Path, uint64(b.edge)), Slot: slot,
		Parent: parent, Kind: b.kind, User: b.user, depth: p.depth + 1, Rank: p.Rank, turn: p.turn,
	}
	if n.turn == 0 && (n.Kind.IsContainer() || n.Kind == Object) {
		rank := cmp.Or(w.config.Ranks[n.Place()], w.config.Ranks[n.Path])
		if n.Rank = cmp.Or(n.Rank, uint8(rank&^InPlace)); rank&InPlace == 0 {
			n.turn = uint8(rank)
		}
	}
	w.nodes = append(w.nodes, n)
	return NodeID(len(w.nodes) - 1)
}

// recursion returns the ancestor that b repeats, or Root.
//
// A container repeats the same field. An object repeats the same type, with no container in between. A library's
// type does not repeat across a field of the user's: a list in a value of another list is a list of its own.
func (w *Walker) recursion(parent NodeID, b *branch) NodeID {
	if b.kind == Link || b.kind == Frame {
		return Root
	}
	crossedUser := false
	for id := parent; id != Root; id = w.nodes[id].Parent {
		n := &w.nodes[id]
		if b.kind == Object && n.Kind.IsContainer() {
			break
		}
		if n.Kind == b.kind {
			sameEdge := n.Edge.repeats(b.edge) && (b.user || b.userType || !crossedUser)
			sameType := b.kind == Object && b.typ != 0 && n.Type == b.typ && (b.userType || (!b.user && !crossedUser))
			if sameEdge || sameType {
				return id
			}
		}
		crossedUser = crossedUser || n.User
	}
	return Root
}

// sumSizes adds each node's bytes to its ancestors.
func (w *Walker) sumSizes() {
	for id := len(w.nodes) - 1; id > 0; id-- {
		w.nodes[w.nodes[id].Parent].Size += w.nodes[id].Size
	}
}
