package heapwalk

import (
	"reflect"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// feedsStore reports whether a field is one by which a client-go informer refers to its store: its own, or its
// queue's. The path to a store does not tell it from one that the program fills itself, since many refer to it.
func feedsStore(r *rt.Runtime, field rt.Leaf) bool {
	if field.Kind != reflect.Interface {
		return false
	}
	return r.NameHasPrefix(field.Type, "cache.KeyListerGetter") ||
		(r.NameHasPrefix(field.Type, "cache.Indexer") && r.NameHasPrefix(field.Owner, "cache.sharedIndexInformer"))
}

// inInformer reports whether a node is an informer's store, or an index of it.
func (d *describer) inInformer(id mark.NodeID) bool {
	for ; id != mark.Root; id = d.Nodes[id].Parent {
		n := &d.Nodes[id]
		if n.Edge.Step() == mark.StepField {
			store := d.subjectType(n)
			if slices.ContainsFunc(d.Watched, func(addr uint64) bool { return n.Slot-addr < store.Size() }) {
				return true
			}
		}
	}
	return false
}
