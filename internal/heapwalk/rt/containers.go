package rt

// A Map is the address of a map's header.
type Map uint64

const (
	maxMapDepth = 24
	maxEntries  = 1 << 36
)

// Len is the number of entries.
func (m Map) Len() uint64 { return Word(uint64(m)+mapUsed) % maxEntries }

// Directory points to the map's tables or, if it has none, to its only group.
func (m Map) Directory() uint64 { return Word(uint64(m) + MapDirectory) }

// Tables is the length of the directory.
func (m Map) Tables() uint64 { return min(Word(uint64(m)+mapTables), 1<<maxMapDepth) }

// HasDirectory reports whether m looks like the header of a map that has outgrown one group.
func (m Map) HasDirectory() bool {
	depth := load8(uint64(m) + mapDepth)
	return depth <= maxMapDepth && m.Tables() == 1<<depth && load8(uint64(m)+mapShift) == 64-depth
}

// HasMapShape reports whether o has the size and the pointers of a map's header.
func (r *Runtime) HasMapShape(o Object) bool { return r.hasShape(o, MapSize, mapMask) }

// IsMap reports whether an object of unknown type is a map's header.
func (r *Runtime) IsMap(o Object) bool {
	if !r.HasMapShape(o) {
		return false
	}
	m := Map(o.Base)
	hasSeed := Word(o.Base+mapSeed)>>32 != 0
	return m.HasDirectory() || (m.Tables() == 0 && m.Len() <= groupSlots && hasSeed)
}

// IsTable reports whether o has the size and the pointers of one of a map's tables.
func (r *Runtime) IsTable(o Object) bool { return r.hasShape(o, tableSize, tableMask) }

// Groups returns the address of a table's array of groups.
func Groups(table Object) uint64 { return Word(table.Base + tableGroups) }

// GroupOf returns the type of a map's groups, which is known only if they have a header.
func (r *Runtime) GroupOf(m Map) Type {
	groups := m.Directory()
	if m.Tables() > 0 {
		if _, ok := r.ObjectAt(groups); !ok {
			return 0
		}
		table, ok := r.ObjectAt(Word(groups))
		if !ok || !r.IsTable(table) {
			return 0
		}
		groups = Groups(table)
	}
	if o, ok := r.ObjectAt(groups); ok {
		if t, _ := r.Header(o); r.IsGroup(t) {
			return t
		}
	}
	return 0
}

// IsGroup reports whether t is the struct that holds a map's keys and values.
func (r *Runtime) IsGroup(t Type) bool { return r.NameHasPrefix(t, groupPrefix) }

// GroupTypes returns the types of a group's keys and values, whether they are in one array or two.
func (r *Runtime) GroupTypes(group Type) (key, elem Type) {
	first := r.Elem(r.Field(group, 1).Type)
	if second := r.Field(group, 2).Type; second != 0 {
		return first, r.Elem(second)
	}
	return r.Field(first, 0).Type, r.Field(first, 1).Type
}

// A Chan is the address of a channel.
type Chan uint64

// Len is the number of values in the buffer.
func (c Chan) Len() uint64 { return min(Word(uint64(c)+chanLen), Word(uint64(c)+chanCap)) % maxEntries }

// Buffer is the address of the buffer.
func (c Chan) Buffer() uint64 { return Word(uint64(c) + chanBuffer) }

// ChanElem returns the type of a channel's values, or 0 if o is not a channel.
// A buffer without pointers is part of the same object.
func (r *Runtime) ChanElem(o Object) Type {
	if o.Size < chanSize || (o.Size > chanSize && !o.NoScan) || Word(o.Base+chanLen) > Word(o.Base+chanCap) {
		return 0
	}
	if t := r.TypeAt(Word(o.Base + chanElem)); t.Size() == load16(o.Base+chanElemSize) {
		return t
	}
	return 0
}

// IsTrieBranch reports whether o looks like an inner node of a sync.Map.
func (r *Runtime) IsTrieBranch(o Object) bool {
	return r.hasShape(o, trieBranchSize, trieBranchMask) && load8(o.Base) == 0
}

// IsTrieEntry reports whether o looks like an entry of a sync.Map.
func (r *Runtime) IsTrieEntry(o Object) bool {
	return r.hasShape(o, trieEntrySize, trieEntryMask) && load8(o.Base) == 1
}

// IsTrieType reports whether t is the type of a sync.Map's inner nodes.
func (r *Runtime) IsTrieType(t Type) bool { return r.NameHasPrefix(t, trieBranchName) }
