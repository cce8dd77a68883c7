package heapwalk

import (
	"reflect"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// refersToStore reports whether a field is one by which a client-go informer refers to its store: its own, its
// queue's, or the function that empties the queue into the store. From client-go 0.36, an informer that is not shared
// has only the last. The path to a store does not tell it from one that the program fills itself, since many refer to it.
func refersToStore(r *rt.Runtime, field rt.Leaf) bool {
	switch field.Kind {
	case reflect.Func:
		return r.NameHasPrefix(field.Type, "cache.ProcessFunc")
	case reflect.Interface:
		return r.NameHasPrefix(field.Type, "cache.KeyListerGetter") ||
			(r.NameHasPrefix(field.Type, "cache.Indexer") && r.NameHasPrefix(field.Owner, "cache.sharedIndexInformer"))
	}
	return false
}

// leadsToStore reports whether what one of those fields points to is the store in question, or is client-go's closure over it.
func (d *describer) leadsToStore(watched uint64, isStore func(addr uint64) bool) bool {
	if isStore(watched) {
		return true
	}
	closure, ok := d.rt.ObjectAt(watched)
	if !ok || closure.Size > rt.MaxSmall || !strings.Contains(d.rt.FuncName(d.rt.Word(watched)), "/tools/cache.") {
		return false
	}
	// The handlers are captured too, as other interfaces.
	for at := watched + rt.WordSize; at+2*rt.WordSize <= closure.End(); at += rt.WordSize {
		if itab := d.rt.Word(at); isStore(d.rt.Word(at+rt.WordSize)) && d.rt.ItabType(itab) != 0 {
			return d.rt.NameHasPrefix(d.rt.ItabInterface(itab), "cache.Store")
		}
	}
	return false
}

// inInformer reports whether a node is an informer's store, or an index of it.
func (d *describer) inInformer(id mark.NodeID) bool {
	for ; id != mark.Root; id = d.Nodes[id].Parent {
		n := &d.Nodes[id]
		if n.Edge.Step() != mark.StepField {
			continue
		}
		// The path to the program's own store can lead through other parts of an informer, such as its handlers.
		// One from a stack can leave out the store, and begin at the map in its first field.
		owner := d.subjectType(n)
		isStore := func(addr uint64) bool { return n.Slot-addr < d.rt.Size(owner) }
		if d.rt.NameHasPrefix(owner, "cache.threadSafeMap") {
			isStore = func(addr uint64) bool {
				store, ok := d.rt.ObjectAt(addr)
				return ok && addr+2*rt.WordSize <= store.End() && n.Slot-d.rt.Word(addr+rt.WordSize) < d.rt.Size(owner)
			}
		} else if !d.rt.NameHasPrefix(owner, "cache.cache") {
			continue
		}
		if slices.ContainsFunc(d.Watched, func(addr uint64) bool { return d.leadsToStore(addr, isStore) }) {
			return true
		}
	}
	return false
}
