package mark

import (
	"reflect"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A typeID is an index of the walker's types.
type typeID int32

const (
	noType     typeID = 0
	unresolved typeID = -1
)

// A typeInfo lists the pointers of a type, so that its descriptor is parsed once in a walk. The collector needs only a
// type's bitmap of pointers. The walk reads its fields instead, which also say what each pointer leads to.
type typeInfo struct {
	typ         rt.Type
	size        uint64
	mask        uint64 // a bit for each pointer, in a small type
	first, last int32  // of its slots
	elem        typeID
	direct      bool // it is one pointer, which an interface holds in its second word; any other value is copied to the heap
	isPointer   bool
	matches     int8      // objects whose bitmap was mask, up to trustedAfter, or -1 once one was not
	owner       codeOwner // whose code declares it
}

// A slot is one pointer of a type, or one long array.
type slot struct {
	branch
	offset  uint32
	length  uint32 // of an array, or the size of a slice's element
	elem    typeID
	content slotContent
	watched bool
}

type slotContent uint8

const (
	slotUnknown slotContent = iota // a function or an unsafe.Pointer
	slotPointer
	slotString
	slotSlice
	slotMap
	slotChan
	slotAny
	slotInterface
	slotTrie
	slotArray
	slotBucket     // the next of a chain, in a map of before Go 1.24
	slotSplitMap   // a sync.Map of before Go 1.24
	slotSplitEntry // one of its values
)

// typeIDOf returns noType for a type that is unknown or malformed, or if there is no more room.
func (w *Walker) typeIDOf(t rt.Type) typeID {
	if t == 0 {
		return noType
	}
	return w.typeIDByWord(uint64(t), false)
}

// typeIDByWord takes the address of a type or an itab, as found in the first word of an interface.
func (w *Walker) typeIDByWord(word uint64, isItab bool) typeID {
	key := newEdge(keyType, word>>positionBits, word)
	if id, ok := w.table.get(Root, key); ok || w.table.full() {
		return typeID(id)
	}
	var id typeID
	if isItab {
		id = w.typeIDOf(w.rt.ItabType(word))
	} else {
		id = w.addType(w.rt.TypeAt(word))
	}
	w.table.put(Root, key, int32(id))
	return id
}

func (w *Walker) addType(t rt.Type) typeID {
	l := typeInfo{typ: t, size: w.rt.Size(t), first: int32(len(w.slots)), elem: unresolved}
	if l.size == 0 || len(w.types) == cap(w.types) {
		return noType
	}
	l.direct, l.owner = w.rt.Direct(t) && l.size == rt.WordSize, w.declarer(t)
	l.isPointer = l.direct && w.rt.Kind(t) == reflect.Pointer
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
		return noType
	}
	l.last = int32(len(w.slots))
	w.types = append(w.types, l)
	return typeID(len(w.types) - 1)
}

func (w *Walker) newSlot(l *typeInfo, leaf rt.Leaf) slot {
	s := slot{offset: uint32(leaf.Offset), elem: unresolved}
	s.edge, s.typ = w.addressEdge(StepField, uint64(l.typ), leaf.First), w.rt.Elem(leaf.Type)
	s.user = l.owner == users || w.declarer(leaf.Owner) == users
	s.watched = w.config.Watch != nil && w.config.Watch(leaf)
	switch leaf.Kind {
	case reflect.Pointer:
		s.content, s.kind, s.userType = slotPointer, Object, w.declarer(s.typ) == users
		if w.rt.IsTrieType(s.typ) {
			s.content, s.kind, s.typ = slotTrie, SyncMap, 0
		} else if w.rt.IsSplitMapType(s.typ) {
			s.content = slotSplitMap
		} else if w.rt.IsSplitEntryType(s.typ) {
			s.content = slotSplitEntry
		}
	case reflect.UnsafePointer:
		if w.rt.IsBucketLink(l.typ, leaf.Offset) {
			s.content, s.typ = slotBucket, l.typ
		}
	case reflect.String:
		s.content, s.kind, s.length = slotString, Bytes, 1
	case reflect.Slice:
		s.content, s.kind, s.length = slotSlice, Slice, uint32(w.rt.Size(s.typ))
		if s.length == 1 {
			s.kind = Bytes
		}
	case reflect.Map:
		s.content, s.kind = slotMap, Map
	case reflect.Chan:
		s.content, s.kind = slotChan, Chan
	case reflect.Interface:
		s.content = slotAny
		if w.rt.HasMethods(leaf.Type) {
			s.content = slotInterface
		}
	case reflect.Array:
		s.content, s.length = slotArray, uint32(min(w.rt.Len(leaf.Type), (l.size-min(l.size, leaf.Offset))/max(w.rt.Size(s.typ), 1)))
	}
	return s
}

// elemOf returns the type of what a slot holds.
func (w *Walker) elemOf(s *slot) typeID {
	if s.elem == unresolved {
		s.elem = w.typeIDOf(s.typ)
	}
	return s.elem
}

// A codeOwner says whose a package is.
type codeOwner uint8

const (
	others codeOwner = iota
	users
	guards
)

func (w *Walker) ownerOf(pkgPath string) codeOwner {
	switch {
	case w.config.IsUser(pkgPath):
		return users
	case w.config.IsGuard != nil && w.config.IsGuard(pkgPath):
		return guards
	}
	return others
}

func (w *Walker) declarer(t rt.Type) codeOwner {
	id := w.rt.PackageID(t)
	if id == 0 {
		return others
	}
	key := w.addressEdge(keyPackage, id, 0)
	value, ok := w.table.get(Root, key)
	if !ok && !w.table.full() {
		value = int32(w.ownerOf(w.rt.Package(t)))
		w.table.put(Root, key, value)
	}
	return codeOwner(value)
}
