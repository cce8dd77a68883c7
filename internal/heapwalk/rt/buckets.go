package rt

// Before Go 1.24 a map is one array of buckets, each with a chain of more. They take the place of groups, and
// while the map grows it has two arrays. A sync.Map is two such maps: one to read, and a newer one to write.

const (
	bucketPrefix    = "map.bucket["
	splitBucketName = "map.bucket[interface {}]*sync.entry"
	leastBucket     = 2 * WordSize // bytes: the hashes and the link
)

// HasBuckets reports whether maps are of that kind.
func (r *Runtime) HasBuckets() bool { return r.Layout.Buckets.Old != 0 }

func (r *Runtime) readBuckets(m Map) MapHeader {
	l, at := &r.Layout.Map, uint64(m)
	h := MapHeader{Len: r.Word(at+l.Used) % maxEntries}
	if depth := r.Uint8(at + l.Depth); depth > 0 {
		h.Tables = 1 << min(depth, maxMapDepth)
	}
	h.Directory = r.Word(at + l.Directory)
	return h
}

// bucketsHold allows for a map that fills up while it is still growing.
func (r *Runtime) bucketsHold(h MapHeader) bool {
	array, ok := r.ObjectAt(h.Directory)
	return ok && h.Tables*leastBucket <= array.Size && h.Len <= 2*h.Tables*r.Layout.Map.GroupSlots
}

// looksLikeBuckets tests the one word that holds a map's flags, depth and seed. No pointer has so large a seed.
func (r *Runtime) looksLikeBuckets(m Map) bool {
	const allFlags = 15
	l, at := &r.Layout.Map, uint64(m)
	return r.Uint32(at+l.Seed)>>16 != 0 && r.Uint8(at+r.Layout.Buckets.Flags) <= allFlags && r.Uint8(at+l.Depth) <= maxMapDepth
}

func (r *Runtime) hasManyBuckets(m Map) bool {
	if !r.looksLikeBuckets(m) {
		return false
	}
	h := r.readBuckets(m)
	return h.Tables > 0 && r.Word(uint64(m)+r.Layout.Buckets.Moved) <= h.Tables && r.bucketsHold(h)
}

// OldBuckets returns the array that a growing map is leaving, or 0.
func (r *Runtime) OldBuckets(m Map) uint64 { return r.Word(uint64(m) + r.Layout.Buckets.Old) }

// MapExtra returns the record that keeps a map's chained buckets alive if they have no pointers, or 0.
func (r *Runtime) MapExtra(m Map) uint64 { return r.Word(uint64(m) + r.Layout.Buckets.Extra) }

// IsMapExtra reports whether slot is where the header of a large map has its pointer to that record.
func (r *Runtime) IsMapExtra(slot uint64) bool {
	return r.HasBuckets() && r.hasManyBuckets(Map(slot-r.Layout.Buckets.Extra))
}

// ChainedLists returns the addresses of that record's two slices of buckets.
func (r *Runtime) ChainedLists(extra uint64) [2]uint64 {
	l := &r.Layout.Buckets
	return [2]uint64{r.Word(extra + l.Chained), r.Word(extra + l.OldChained)}
}

// IsBucketLink reports whether the word at an offset of a t leads to the next bucket of a chain.
func (r *Runtime) IsBucketLink(t Type, offset uint64) bool {
	return offset+WordSize == r.Size(t) && r.NameHasPrefix(t, bucketPrefix)
}

// SplitMap returns the two maps of a sync.Map, if slot is its pointer to o, the record of the one to read. Either may be 0.
// One with so few entries that their type is not recorded is not recognized.
func (r *Runtime) SplitMap(slot uint64, o Object) (maps [2]Map, bucket Type) {
	if !r.HasBuckets() || o.Size != 2*WordSize || o.NoScan {
		return maps, 0
	}
	for i, p := range [...]uint64{r.Word(o.Base), r.Word(slot + WordSize)} {
		if header, ok := r.ObjectAt(p); ok && r.IsMap(header) {
			if maps[i] = Map(p); r.NameHasPrefix(r.GroupOf(maps[i]), splitBucketName) {
				bucket = r.GroupOf(maps[i])
			}
		} else if p != 0 {
			return maps, 0
		}
	}
	return maps, bucket
}

// IsSplitMapType reports whether t is the type of that record.
func (r *Runtime) IsSplitMapType(t Type) bool {
	return r.HasBuckets() && r.NameHasPrefix(t, "sync.readOnly")
}

// IsSplitEntryType reports whether t is the type of the values of those maps, which point to an interface.
func (r *Runtime) IsSplitEntryType(t Type) bool {
	return r.HasBuckets() && r.Size(t) == WordSize && r.NameHasPrefix(t, "sync.entry")
}
