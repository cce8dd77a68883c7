package heapwalk

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A describer turns the nodes of one walk into holders.
type describer struct {
	mark.Result
	process Process
	rt      *rt.Runtime
	index   *rt.Index
	isUser  func(pkgPath string) bool
	known   *lookups
	pause   rt.Pause
	// A goroutine that has waited since this time, on the runtime's clock, is stuck.
	stuckSince uint64
}

// A holder pins arrays if those are most of its size, and it uses less than this share of them.
const pinnedShare = 0.25

func (d *describer) holders(candidates []candidate, tracks []track) []Holder {
	if len(candidates) == 0 {
		return nil
	}
	d.numberHolders(candidates)
	holders := make([]Holder, 0, len(candidates))
	for i, g := range candidates {
		d.pause()
		n, since := &d.Nodes[g.node], g.since()
		inside := func(id mark.NodeID) bool { return d.Nodes[id].Holder == uint8(i+1) }
		h := Holder{Growth: math.Round(g.share * g.growth()), Size: g.now.size, Stack: g.kind == mark.Frame}
		h.Paused, h.Refilling = g.now.entries == g.earlier[1].entries, !g.neverEmptied()
		if g.inBytes {
			h.Paused = g.now.size == g.earlier[1].size
		}
		if elapsed := (g.now.at - since.at).Seconds(); elapsed > 0 {
			h.Rate = h.Growth / elapsed
		}
		if h.Stack {
			h.FrameShare = min(1, float64(n.Used)/float64(n.Size))
		}
		if gain := g.now.entries - since.entries; g.kind != mark.Bytes && (!g.inBytes || gain > since.entries/2) {
			h.Entries = math.Round(g.share * gain)
		}
		h.Holder = d.name(g.node, h.Entries)
		for _, t := range g.sharers {
			h.Size += t.now.size
			if name := d.name(t.node, 0).Name; name != h.Name && !slices.Contains(h.SharedWith, name) {
				h.SharedWith = append(h.SharedWith, name)
			}
		}
		slices.Sort(h.SharedWith)
		h.Sites, h.Slice = d.sites(inside), d.sliceReader(g.node)
		if h.Root = n.Edge.Root(); n.Edge.Address(d.rt) != 0 && h.Root != 0 {
			h.Callback, h.SetAt = d.funcName(n.Edge.Address(d.rt)), d.setAt(n, h.Sites)
		}
		h.Element, h.Total = d.element(g.node, tracks)
		if isPool(h) {
			continue
		}
		h.Informer = d.inInformer(g.node)
		h.Pins, h.Closure = d.pins(g, inside), d.closure(g.node, inside)
		if h.Queue = isQueue(n, h.Path); i < maxBacklogs && !h.Informer && !g.inBytes {
			h.Referrers = d.referrers(n, h.Queue)
		}
		holders = append(holders, h)
	}
	return holders
}

// isPool reports whether a holder is one of a sync.Pool's own lists, which the collector empties.
func isPool(h Holder) bool {
	element := strings.TrimPrefix(h.Element, "*")
	return element == "sync.eface" || strings.HasPrefix(element, "sync.pool")
}

// numberHolders gives each node the number, from 1, of the candidate that it is in.
func (d *describer) numberHolders(candidates []candidate) {
	for i, g := range candidates {
		d.Nodes[g.node].Holder = uint8(i + 1)
		for _, t := range g.sharers {
			d.Nodes[t.node].Holder = uint8(i + 1)
		}
	}
	for id := range d.Nodes {
		n := &d.Nodes[id]
		n.Holder = cmp.Or(n.Holder, d.Nodes[n.Parent].Holder)
	}
}

func (d *describer) pins(g candidate, inside func(mark.NodeID) bool) bool {
	first := g.node + 1
	if g.inBytes { // it may be the pieces itself
		first--
	}
	var pinned uint64
	for id := first; int(id) < len(d.Nodes); id++ {
		n := &d.Nodes[id]
		if n.Arrays == 0 || !inside(id) {
			continue
		}
		used, kept := n.Used, n.Arrays
		if n.Kind == mark.Link { // pointers to single elements, which keep all that the others point to as well
			used, kept = d.pointers(id)*d.rt.Size(n.Type), n.Size
		}
		if float64(used) < pinnedShare*float64(n.Arrays) {
			pinned += kept
		}
	}
	return pinned > d.Nodes[g.node].Size/2
}

// pointers is the most pointers that a link can stand for: one for each entry of what it is in.
func (d *describer) pointers(link mark.NodeID) uint64 {
	for link != mark.Root && d.Nodes[link].Kind == mark.Link {
		link = d.Nodes[link].Parent
	}
	return d.Nodes[link].Entries
}

// closure names the user's function whose closures most of a holder's bytes are behind.
func (d *describer) closure(holder mark.NodeID, inside func(mark.NodeID) bool) string {
	for id := holder + 1; int(id) < len(d.Nodes); id++ {
		if n := &d.Nodes[id]; inside(id) && n.Edge.Step() == mark.StepClosure && n.Size > d.Nodes[holder].Size/2 {
			if code := n.Edge.Address(d.rt); d.isUser(rt.PackageOf(d.rt.FuncName(code))) {
				name, _ := d.writtenIn(code)
				return name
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
	case mark.Slice, mark.Bytes, mark.Records:
		if elem != "" && (n.Kind != mark.Records || n.Edge.Root() == model.Timers) {
			return "[]" + elem
		}
	}
	return ""
}
