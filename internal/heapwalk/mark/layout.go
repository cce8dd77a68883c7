package mark

import (
	"reflect"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A layoutID is an index of the walker's layouts.
type layoutID int32

const (
	noLayout   layoutID = 0
	unresolved layoutID = -1
)

// A layout lists the pointers of a type, so that its descriptor is parsed once in a walk.
type layout struct {
	typ         rt.Type
	size        uint64
	mask        uint64 // a bit for each pointer, in a small type
	first, last int32  // of its slots
	elem        layoutID
	direct      bool
	isPointer   bool
	user        bool
}

// A slot is one pointer of a layout, or one long array.
type slot struct {
	branch
	offset  uint32
	length  uint32 // of an array, or the size of a slice's element
	elem    layoutID
	holds   holds
	watched bool
}

type holds uint8

const (
	holdsUnknown holds = iota // a function or an unsafe.Pointer
	holdsPointer
	holdsString
	holdsSlice
	holdsMap
	holdsChan
	holdsAny
	holdsInterface
	holdsTrie
	holdsArray
)

// layoutOf returns noLayout for a type that is unknown or malformed, or if there is no more room.
func (w *Walker) layoutOf(t rt.Type) layoutID {
	if t == 0 {
		return noLayout
	}
	return w.layoutByWord(uint64(t), false)
}

// layoutByWord takes the address of a type or an itab, as found in an interface.
func (w *Walker) layoutByWord(word uint64, isItab bool) layoutID {
	key := newEdge(keyLayout, word>>positionBits, word)
	if id, ok := w.table.get(Root, key); ok || w.table.full() {
		return layoutID(id)
	}
	var id layoutID
	if isItab {
		id = w.layoutOf(w.rt.ItabType(word))
	} else {
		id = w.addLayout(w.rt.TypeAt(word))
	}
	w.table.put(Root, key, int32(id))
	return id
}

func (w *Walker) addLayout(t rt.Type) layoutID {
	l := layout{typ: t, size: t.Size(), first: int32(len(w.slots)), elem: unresolved}
	if l.size == 0 || len(w.layouts) == cap(w.layouts) {
		return noLayout
	}
	l.direct, l.user = t.Direct() && l.size == rt.WordSize, w.isUser(t)
	l.isPointer = l.direct && t.Kind() == reflect.Pointer
	complete := w.rt.Leaves(t, func(leaf rt.Leaf) bool {
		w.spend(typeCost)
		s := w.newSlot(&l, leaf)
		// Only a bad read puts an interface in a direct type, where it would make scanning recursive.
		malformed := leaf.Offset+rt.WordSize > l.size || (l.direct && leaf.Kind == reflect.Interface)
		if malformed || len(w.slots) == cap(w.slots) {
			return false
		}
		w.slots = append(w.slots, s)
		l.mask |= 1 << (leaf.Offset / rt.WordSize)
		return true
	})
	if !complete {
		w.slots = w.slots[:l.first]
		return noLayout
	}
	l.last = int32(len(w.slots))
	w.layouts = append(w.layouts, l)
	return layoutID(len(w.layouts) - 1)
}

func (w *Walker) newSlot(l *layout, leaf rt.Leaf) slot {
	s := slot{offset: uint32(leaf.Offset), elem: unresolved}
	s.edge, s.typ = w.addressEdge(StepField, uint64(l.typ), leaf.First), w.rt.Elem(leaf.Type)
	s.user = l.user || w.isUser(leaf.Owner)
	s.watched = w.config.Watch != nil && w.config.Watch(leaf)
	switch leaf.Kind {
	case reflect.Pointer:
		s.holds, s.kind, s.userType = holdsPointer, Object, w.isUser(s.typ)
		if w.rt.IsTrieType(s.typ) {
			s.holds, s.kind, s.typ = holdsTrie, SyncMap, 0
		}
	case reflect.String:
		s.holds, s.kind, s.length = holdsString, Bytes, 1
	case reflect.Slice:
		s.holds, s.kind, s.length = holdsSlice, Slice, uint32(s.typ.Size())
		if s.length == 1 {
			s.kind = Bytes
		}
	case reflect.Map:
		s.holds, s.kind = holdsMap, Map
	case reflect.Chan:
		s.holds, s.kind = holdsChan, Chan
	case reflect.Interface:
		s.holds = holdsAny
		if leaf.Type.HasMethods() {
			s.holds = holdsInterface
		}
	case reflect.Array:
		s.holds, s.length = holdsArray, uint32(min(leaf.Type.Len(), (l.size-min(l.size, leaf.Offset))/max(s.typ.Size(), 1)))
	}
	return s
}

// elemOf returns the layout of what a slot holds.
func (w *Walker) elemOf(s *slot) layoutID {
	if s.elem == unresolved {
		s.elem = w.layoutOf(s.typ)
	}
	return s.elem
}

func (w *Walker) isUser(t rt.Type) bool {
	id := w.rt.PackageID(t)
	if id == 0 {
		return false
	}
	key := w.addressEdge(keyPackage, id, 0)
	value, ok := w.table.get(Root, key)
	if !ok && !w.table.full() {
		if w.config.IsUser(w.rt.Package(t)) {
			value = 1
		}
		w.table.put(Root, key, value)
	}
	return value == 1
}
