package rt

// A Bucket is the heap profile's record of one allocation site. The runtime never frees one.
type Bucket uint64

const (
	maxSpecials = 64 // a span has more only if nearly every allocation is sampled
	maxFrames   = 32 // as in runtime.MemProfileRecord
)

// BucketOf returns the site that allocated o, or 0 if the heap profile did not sample it.
func (r *Runtime) BucketOf(o Object) Bucket {
	m := r.mspan(o.Base)
	if m == 0 {
		return 0
	}
	start, special := o.Base-Word(m+spanStart), Word(m+spanSpecials)
	for range maxSpecials {
		if special == 0 {
			break
		}
		offset := Word(special + specialOffset)
		if offset >= start+o.Size { // the list is sorted
			break
		}
		if offset >= start && load8(special+specialKind) == specialProfile {
			return Bucket(Word(special + specialBucket))
		}
		special = Word(special)
	}
	return 0
}

// Callers returns the site's stack, for runtime.CallersFrames, or nil if b is not a bucket.
func (r *Runtime) Callers(b Bucket) []uintptr {
	depth := min(Word(uint64(b)+bucketDepth), maxFrames)
	pcs := make([]uintptr, 0, depth)
	for i := range depth {
		pc := Word(uint64(b) + bucketStack + i*WordSize)
		if !r.Text.Has(pc) {
			return nil
		}
		pcs = append(pcs, uintptr(pc))
	}
	return pcs
}
