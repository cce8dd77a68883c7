package rt

const maxGoroutines = 1 << 26

// Goroutines is the length of the runtime's list of goroutines, which includes dead ones.
func (r *Runtime) Goroutines() uint64 {
	array, ok := r.ObjectAt(r.GoroutineList())
	if !ok {
		return 0
	}
	return min(r.Word(r.AllGs+WordSize), array.Size/WordSize, maxGoroutines)
}

// GoroutineList is the address of the list's array. The runtime replaces it as it grows.
func (r *Runtime) GoroutineList() uint64 { return r.Word(r.AllGs) }

// Goroutine returns the address of the i-th g, or 0.
func (r *Runtime) Goroutine(i uint64) uint64 {
	if g := r.Word(r.GoroutineList() + i*WordSize); r.isGoroutine(g) {
		return g
	}
	return 0
}

func (r *Runtime) isGoroutine(g uint64) bool {
	o, ok := r.ObjectAt(g)
	return ok && g+r.Layout.G.StartPC < o.End() && r.Word(g+r.Layout.G.Self) == g
}

// IsSudog reports whether o is a goroutine's entry in a wait queue, which points for a moment to whatever it waits for.
func (r *Runtime) IsSudog(o Object) bool {
	return o.Size == r.Layout.G.Sudog.Size && !o.NoScan && r.isGoroutine(r.Word(o.Base+r.Layout.G.SudogG))
}

// LabelKeys appends the keys of a goroutine's pprof labels, up to the capacity of keys. It takes only
// those that are constants of the program, so a list that is freed meanwhile gives away nothing of the heap.
func (r *Runtime) LabelKeys(g uint64, keys []string) []string {
	if g == 0 {
		return keys
	}
	set, l := r.Word(g+r.Layout.G.Labels), &r.Layout.Labels
	if set == 0 {
		return keys
	}
	const longest = 128
	constants := Range{r.Text.End, r.Globals[0].Start}
	for i := range min(r.Word(set+l.Len), uint64(cap(keys)-len(keys))) {
		label := r.Word(set+l.Array) + i*l.Size
		if text, n := r.Word(label+l.Key), r.Word(label+l.KeyLen); n <= longest && constants.Has(text) && constants.Has(text+n) {
			keys = append(keys, r.constantString(text, n))
		}
	}
	return keys
}
