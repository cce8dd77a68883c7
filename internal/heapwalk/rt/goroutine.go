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
	if g := r.Word(r.GoroutineList() + i*WordSize); r.IsGoroutine(g) {
		return g
	}
	return 0
}

// IsGoroutine reports whether g is the address of one.
func (r *Runtime) IsGoroutine(g uint64) bool {
	o, ok := r.ObjectAt(g)
	return ok && g+r.Layout.G.StartPC < o.End() && r.Word(g+r.Layout.G.Self) == g
}

// GoroutineID is the number that a traceback gives a goroutine. They rise, but for batches of 16.
func (r *Runtime) GoroutineID(g uint64) uint64 { return r.Word(g + r.Layout.G.ID) }

// WaitingSince is the start, on the runtime's clock, of the first collection that found a goroutine
// in its present wait. It is 0 if the goroutine has run since the last collection.
func (r *Runtime) WaitingSince(g uint64) uint64 { return r.Word(g + r.Layout.G.WaitSince) }

// WaitsToSend reports whether a goroutine is blocked in a send, or in a select that has one.
// A channel's waiters are all on one side of it.
func (r *Runtime) WaitsToSend(g uint64) bool {
	const maxCases = 64
	l := &r.Layout.G
	for sudog, n := r.Word(g+l.Waiting), 0; sudog != 0 && n < maxCases; sudog, n = r.Word(sudog+l.SudogLink), n+1 {
		if c := r.Word(sudog + l.SudogChan); c != 0 && r.Word(c+r.Layout.Chan.Senders) != 0 {
			return true
		}
	}
	return false
}

// Processors yields the address of each p.
func (r *Runtime) Processors(yield func(p uint64) bool) {
	const maxProcessors = 1 << 12
	array := r.Word(r.AllPs)
	for i := range min(r.Word(r.AllPs+WordSize), maxProcessors) {
		if !yield(r.Word(array + i*WordSize)) {
			return
		}
	}
}

// IsTimerEntry reports whether t is the type of the entries in a p's heap of timers.
func (r *Runtime) IsTimerEntry(t Type) bool {
	return r.NameHasPrefix(t, "runtime.timerWhen") || r.NameHasPrefix(t, "*runtime.timer") // the latter in Go 1.22
}

// DeferredPointers calls visit with the pointers in the records of deferred calls that are on a goroutine's stack.
// No stack map has them. step is called for each record.
func (r *Runtime) DeferredPointers(g uint64, step func(), visit func(p uint64)) {
	l := &r.Layout.G
	stack := r.rangeIn(g, l.StackLo, l.StackHi)
	// A record that is used again while the list is read can close a loop. Brent's method finds that.
	for d, seen, steps := r.Word(g+l.Defer), uint64(0), uint64(1); d != 0 && d != seen; steps++ {
		if step(); stack.Has(d) {
			visit(r.Word(d + l.DeferFunc))
			visit(r.Word(d + l.DeferLink))
		} else if r.IsFree(d) {
			return
		}
		if steps&(steps-1) == 0 {
			seen = d
		}
		d = r.Word(d + l.DeferLink)
	}
}

// IsSudog reports whether o is a goroutine's entry in a wait queue, which points for a moment to whatever it waits for.
func (r *Runtime) IsSudog(o Object) bool {
	return o.Size == r.Layout.G.Sudog.Size && !o.NoScan && r.IsGoroutine(r.Word(o.Base+r.Layout.G.SudogG))
}

// LabelKeys appends the keys of a goroutine's pprof labels, up to the capacity of keys. It takes only
// those that are constants of the program, so a list that is freed meanwhile gives away nothing of the heap.
func (r *Runtime) LabelKeys(g uint64, keys []string) []string {
	if g == 0 || r.Layout.Labels.Size == 0 { // they were a map before Go 1.24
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
