package rt

// A Bucket is the heap profile's record of one allocation site. The runtime never frees one.
type Bucket uint64

const (
	maxSpecials = 64 // a span has more only if nearly every allocation is sampled
	maxFrames   = 32 // as in runtime.MemProfileRecord
)

// MaybeSampled has bit i%8 set if the span's i-th object may have been sampled by the heap profile.
func (r *Runtime) MaybeSampled(s Span) (objects uint8) {
	special := r.Word(s.mspan + r.Layout.Span.Specials)
	for range 8 {
		if special == 0 {
			return objects
		}
		objects |= 1 << (r.specialOffset(special) / s.ObjectSize % 8)
		special = r.Word(special + r.Layout.Special.Next)
	}
	return 0xff
}

// BucketOf returns the site that allocated o, or 0 if the heap profile did not sample it.
func (r *Runtime) BucketOf(o Object) Bucket {
	m := r.mspan(o.Base)
	if m == 0 {
		return 0
	}
	l := &r.Layout.Special
	start, special := o.Base-r.Word(m+r.Layout.Span.Start), r.Word(m+r.Layout.Span.Specials)
	for range maxSpecials {
		if special == 0 {
			break
		}
		offset := r.specialOffset(special)
		if offset >= start+o.Size { // the list is sorted
			break
		}
		if offset >= start && r.Uint8(special+l.Kind) == l.KindProfile {
			return Bucket(r.Word(special + l.Bucket))
		}
		special = r.Word(special + l.Next)
	}
	return 0
}

// Callers returns the site's stack, for runtime.CallersFrames, or nil if b is not a bucket.
func (r *Runtime) Callers(b Bucket) []uintptr {
	depth := min(r.Word(uint64(b)+r.Layout.Bucket.Depth), maxFrames)
	pcs := make([]uintptr, 0, depth)
	for i := range depth {
		pc := r.Word(uint64(b) + r.Layout.Bucket.Size + i*WordSize)
		if !r.Text.Has(pc) {
			return nil
		}
		pcs = append(pcs, uintptr(pc))
	}
	return pcs
}
