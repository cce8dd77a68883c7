package mark

import "github.com/leakguard/go-leakguard/internal/heapwalk/rt"

// maxDistinctBytes is the size up to which each pointer of a variable or a frame gets a node of its own.
// A larger one is likely to be an array.
const maxDistinctBytes = 512

// wordsPerPause is how far Runtime.Pointers goes between pauses.
const wordsPerPause = 512

// scanVariables takes the data and bss segments. The linker gives each a bitmap of its pointers, but no types, and
// does not say where one variable ends; the index tells that from the addresses that the code uses.
// It takes either the variables of packages runtime and sync, or the others.
func (w *Walker) scanVariables(internal bool) {
	var variable rt.Range
	for _, segment := range w.rt.Globals {
		visit := func(addr, p uint64) {
			var o object
			if !w.findNew(p, &o) {
				return
			}
			if !variable.Has(addr) {
				variable = w.config.Index.Variable(addr)
			}
			if w.config.Index.IsInternal(variable) != internal {
				return
			}
			from := source{slot: addr}
			from.node, _ = w.enter(Root, &branch{edge: w.addressEdge(StepVariable, variable.Start, 0)}, variable.Start)
			if variable.Size() <= maxDistinctBytes {
				from.position = addr - variable.Start
			}
			w.followUntyped(p, &o, from, segment.Range)
		}
		w.try(func() {
			w.rt.Pointers(segment, func() { w.spend(wordsPerPause) }, func(addr, p uint64) {
				w.try(func() { visit(addr, p) })
				w.drainIfHalfFull()
			})
		})
	}
	w.drain()
}

// drainIfHalfFull keeps the roots from filling the queues.
func (w *Walker) drainIfHalfFull() {
	if w.ready.size+w.untyped.size > sideItems/2 {
		w.drain()
	}
}
