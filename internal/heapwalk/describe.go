package heapwalk

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A describer turns the nodes of one walk into holders.
type describer struct {
	mark.Result
	rt      *rt.Runtime
	index   *rt.Index
	isUser  func(pkgPath string) bool
	globals *variableNames
	pause   rt.Pause
}

// A holder pins arrays if those are most of its size, and it uses less than this share of them.
const pinnedShare = 0.25

func (d *describer) holders(candidates []candidate, tracks []track) []Holder {
	if len(candidates) == 0 {
		return nil
	}
	owners := d.owners(candidates)
	holders := make([]Holder, 0, len(candidates))
	for i, g := range candidates {
		d.pause()
		inside := func(id mark.NodeID) bool { return owners[id] == uint8(i+1) }
		h := Holder{Growth: math.Round(g.share * g.growth()), Size: g.now.size, Stack: g.kind == mark.Frame, Refilling: !g.neverEmptied()}
		h.Paused = g.now.entries == g.earlier[1].entries
		if elapsed := (g.now.at - g.lowest.at).Seconds(); elapsed > 0 {
			h.Rate = h.Growth / elapsed
		}
		if n := &d.Nodes[g.node]; h.Stack {
			h.FrameShare = min(1, float64(n.Used)/float64(n.Size))
		}
		if g.kind != mark.Bytes {
			h.Entries = math.Round(g.share * (g.now.entries - g.lowest.entries))
		}
		d.name(&h, g.node)
		h.Element, h.Total = d.element(g.node, tracks)
		h.Informer = d.inInformer(g.node)
		h.Pins, h.Closure = d.pins(g.node, inside), d.closure(g.node, inside)
		h.Sites, h.Slice = d.sites(inside), d.sliceReader(g.node)
		holders = append(holders, h)
	}
	return holders
}

// owners gives each node the number, from 1, of the candidate that it is in.
func (d *describer) owners(candidates []candidate) []uint8 {
	owners := make([]uint8, len(d.Nodes))
	for i, g := range candidates {
		owners[g.node] = uint8(i + 1)
	}
	for id := range d.Nodes {
		owners[id] = cmp.Or(owners[id], owners[d.Nodes[id].Parent])
	}
	return owners
}

func (d *describer) pins(holder mark.NodeID, inside func(mark.NodeID) bool) bool {
	var pinned uint64
	for id := holder + 1; int(id) < len(d.Nodes); id++ {
		if n := &d.Nodes[id]; inside(id) && float64(n.Used) < pinnedShare*float64(n.Arrays) {
			pinned += n.Arrays
		}
	}
	return pinned > d.Nodes[holder].Size/2
}

// closure names the user's closure that most of a holder's bytes are behind.
func (d *describer) closure(holder mark.NodeID, inside func(mark.NodeID) bool) string {
	for id := holder + 1; int(id) < len(d.Nodes); id++ {
		if n := &d.Nodes[id]; inside(id) && n.Edge.Step() == mark.StepClosure && n.Size > d.Nodes[holder].Size/2 {
			if name := d.rt.FuncName(n.Edge.Address(d.rt)); d.isUser(packageOf(name)) {
				return shortName(name)
			}
		}
	}
	return ""
}

// declaredElement is the type of a container's entries: a map's values or, in a set, its keys.
func (d *describer) declaredElement(id mark.NodeID) rt.Type {
	n := &d.Nodes[id]
	if n.Kind != mark.Map {
		return n.Type
	}
	key, elem := d.rt.GroupTypes(n.Type)
	if d.rt.Size(elem) == 0 {
		return key
	}
	return elem
}

func (d *describer) concreteElement(id mark.NodeID) rt.Type {
	if t := d.declaredElement(id); d.rt.Kind(t) != reflect.Interface {
		return t
	}
	return 0
}

func (d *describer) userDeclared(id mark.NodeID) bool {
	for ; id != mark.Root; id = d.Nodes[id].Parent {
		if d.Nodes[id].User {
			return true
		}
	}
	return false
}

// element names a container's entries, and counts them. Of those in interfaces, it takes the dynamic type that grew most.
func (d *describer) element(id mark.NodeID, tracks []track) (name string, total float64) {
	total = float64(d.Nodes[id].Entries)
	n, declared := &d.Nodes[id], d.declaredElement(id)
	switch {
	case n.Kind == mark.Bytes || n.Kind == mark.Frame:
		return "", total
	case n.Kind == mark.Object:
		return d.objectType(n), total
	case n.Kind != mark.SyncMap && d.rt.Kind(declared) != reflect.Interface:
		return d.rt.Name(declared), total
	}
	values := slices.DeleteFunc(d.tracksBelow(id, tracks), func(t *track) bool { return d.Nodes[t.node].Edge.Step() != mark.StepValue })
	if len(values) == 0 {
		return d.rt.Name(declared), total
	}
	most := slices.MaxFunc(values, func(a, b *track) int {
		return cmp.Or(cmp.Compare(a.growth(), b.growth()), cmp.Compare(a.now.size, b.now.size))
	})
	return d.rt.Name(d.subjectType(&d.Nodes[most.node])), most.now.instances
}

// tracksBelow returns the tracks of a node's children, and of the children of its links.
func (d *describer) tracksBelow(id mark.NodeID, tracks []track) (below []*track) {
	for i := range tracks {
		if t := &tracks[i]; t.missed == 0 {
			parent := d.Nodes[t.node].Parent
			if parent == id || (d.Nodes[parent].Kind == mark.Link && d.Nodes[parent].Parent == id) {
				below = append(below, t)
			}
		}
	}
	return below
}

func (d *describer) subjectType(n *mark.Node) rt.Type { return d.rt.TypeAt(n.Edge.Address(d.rt)) }

func (d *describer) objectType(n *mark.Node) string {
	switch {
	case n.Edge.Step() == mark.StepClosure:
		return "func"
	case n.Type == 0:
		return ""
	}
	return "*" + d.rt.Name(n.Type)
}

// containerType spells out the type of a container that no field declares.
func (d *describer) containerType(n *mark.Node) string {
	elem := d.rt.Name(n.Type)
	switch n.Kind {
	case mark.Object:
		return d.objectType(n)
	case mark.SyncMap:
		return "sync.Map"
	case mark.Map:
		if n.Type == 0 {
			return "map"
		}
		key, value := d.rt.GroupTypes(n.Type)
		return "map[" + d.rt.Name(key) + "]" + d.rt.Name(value)
	case mark.Chan:
		return "chan " + elem
	case mark.Slice, mark.Bytes:
		if elem != "" {
			return "[]" + elem
		}
	}
	return ""
}
