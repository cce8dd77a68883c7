package rt

const (
	maxMapDepth = 24
	maxEntries  = 1 << 36

	// The compiler's names for the struct that holds a map's keys and values, and for the inner nodes of a sync.Map.
	groupPrefix    = "map.group["
	trieBranchName = "sync.indirect[interface {},interface {}]"
)

// A Map is the address of a map's header.
type Map uint64

// A MapHeader is what a map's header said when it was read.
type MapHeader struct {
	Len       uint64
	Directory uint64 // points to the map's tables or, if it has none, to its only group
	Tables    uint64 // the length of the directory, or the number of buckets if there are several
}

// ReadMap reads a map's header.
func (r *Runtime) ReadMap(m Map) MapHeader {
	if r.HasBuckets() {
		return r.readBuckets(m)
	}
	l, at := &r.Layout.Map, uint64(m)
	// A map that grows sets these in the opposite order, so what is read here has room for what was read before it.
	length := r.Word(at+l.Used) % maxEntries
	tables := min(r.Word(at+l.Tables), 1<<maxMapDepth)
	return MapHeader{length, r.Word(at + l.Directory), tables}
}

// CanHold reports whether a map's tables have room for its length. If not, its memory has been put to another use.
func (r *Runtime) CanHold(h MapHeader) bool {
	if h.Tables == 0 {
		return h.Len <= r.Layout.Map.GroupSlots
	}
	if r.HasBuckets() {
		return r.bucketsHold(h)
	}
	directory, ok := r.ObjectAt(h.Directory)
	return ok && !directory.NoScan && h.Tables&(h.Tables-1) == 0 && h.Tables*WordSize <= directory.Size && h.Len <= h.Tables*r.Layout.Map.TableSlots
}

// HasDirectory reports whether m looks like the header of a map that has outgrown one group.
func (r *Runtime) HasDirectory(m Map) bool {
	if r.HasBuckets() {
		return r.hasManyBuckets(m)
	}
	l, at := &r.Layout.Map, uint64(m)
	depth := r.Uint8(at + l.Depth)
	return depth <= maxMapDepth && r.Word(at+l.Tables) == 1<<depth && r.Uint8(at+l.Shift) == 64-depth
}

// MapAround is where a map's header would be, if slot were its pointer to the directory.
func (r *Runtime) MapAround(slot uint64) Range {
	start := slot - r.Layout.Map.Directory
	return Range{start, start + r.Layout.Map.Header.Size}
}

// HasMapShape reports whether o has the size and the pointers of a map's header.
func (r *Runtime) HasMapShape(o Object) bool { return r.hasShape(o, r.Layout.Map.Header) }

// IsMap reports whether an object of unknown type is a map's header.
func (r *Runtime) IsMap(o Object) bool {
	if !r.HasMapShape(o) {
		return false
	}
	h, hasSeed := r.ReadMap(Map(o.Base)), r.Word(o.Base+r.Layout.Map.Seed)>>32 != 0
	if r.HasBuckets() {
		hasSeed = r.looksLikeBuckets(Map(o.Base))
	}
	return r.HasDirectory(Map(o.Base)) || (h.Tables == 0 && h.Len <= r.Layout.Map.GroupSlots && hasSeed)
}

// IsTable reports whether o has the size and the pointers of one of a map's tables.
func (r *Runtime) IsTable(o Object) bool { return r.hasShape(o, r.Layout.Map.Table) }

// Groups returns the address of a table's array of groups.
func (r *Runtime) Groups(table Object) uint64 { return r.Word(table.Base + r.Layout.Map.TableGroups) }

// GroupOf returns the type of a map's groups, which is known only if they have a header.
func (r *Runtime) GroupOf(m Map) Type {
	h := r.ReadMap(m)
	groups := h.Directory
	if h.Tables > 0 && !r.HasBuckets() {
		if _, ok := r.ObjectAt(groups); !ok {
			return 0
		}
		table, ok := r.ObjectAt(r.Word(groups))
		if !ok || !r.IsTable(table) {
			return 0
		}
		groups = r.Groups(table)
	}
	if o, ok := r.ObjectAt(groups); ok {
		if t, _ := r.Header(o); r.IsGroup(t) {
			return t
		}
	}
	return 0
}

// IsGroup reports whether t is the struct that holds a map's keys and values.
func (r *Runtime) IsGroup(t Type) bool {
	return r.NameHasPrefix(t, groupPrefix) || r.NameHasPrefix(t, bucketPrefix)
}

// GroupTypes returns the types of a group's keys and values, whether they are in one array or two.
func (r *Runtime) GroupTypes(group Type) (key, elem Type) {
	first := r.Elem(r.Field(group, 1).Type)
	if second := r.Field(group, 2).Type; second != 0 {
		return first, r.Elem(second)
	}
	return r.Field(first, 0).Type, r.Field(first, 1).Type
}

// ChanBuffer returns the address of a channel's buffer, and the number of values in it.
func (r *Runtime) ChanBuffer(o Object) (buffer, length uint64) {
	l := &r.Layout.Chan
	return r.Word(o.Base + l.Buffer), min(r.Word(o.Base+l.Len), r.Word(o.Base+l.Cap)) % maxEntries
}

// ChanElem returns the type of a channel's values, or 0 if o is not a channel.
// A buffer without pointers is part of the same object.
func (r *Runtime) ChanElem(o Object) Type {
	l := &r.Layout.Chan
	if o.Size < l.Header.Size || (o.Size > l.Header.Size && !o.NoScan) || r.Word(o.Base+l.Len) > r.Word(o.Base+l.Cap) {
		return 0
	}
	if t := r.TypeAt(r.Word(o.Base + l.Elem)); t != 0 && r.Size(t) == r.Uint16(o.Base+l.ElemSize) {
		return t
	}
	return 0
}

// IsTrieBranch reports whether o looks like an inner node of a sync.Map.
func (r *Runtime) IsTrieBranch(o Object) bool {
	return r.hasShape(o, r.Layout.SyncMap.Branch) && r.Uint8(o.Base+r.Layout.SyncMap.IsEntry) == 0
}

// IsTrieEntry reports whether o looks like an entry of a sync.Map.
func (r *Runtime) IsTrieEntry(o Object) bool {
	return r.hasShape(o, r.Layout.SyncMap.Entry) && r.Uint8(o.Base+r.Layout.SyncMap.IsEntry) == 1
}

// IsTrieType reports whether t is the type of a sync.Map's inner nodes.
func (r *Runtime) IsTrieType(t Type) bool { return r.NameHasPrefix(t, trieBranchName) }
