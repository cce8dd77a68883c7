package mark

import "github.com/leakguard/go-leakguard/internal/heapwalk/rt"

// maxDistinctBytes is the size up to which each pointer of a variable or a frame gets a node of its own.
// A larger one is likely to be an array.
const maxDistinctBytes = 512

// wordsPerPause is how far Segment.Pointers goes between pauses.
const wordsPerPause = 512

func (w *Walker) scanVariables() {
	var variable rt.Range
	for _, segment := range w.rt.Globals {
		visit := func(addr uint64) {
			var o object
			p := rt.Word(addr)
			if !w.findNew(p, &o) {
				return
			}
			if !variable.Has(addr) {
				variable = w.config.Index.Variable(addr)
			}
			from := source{slot: addr}
			from.node, _ = w.enter(Root, &branch{edge: w.addressEdge(StepVariable, variable.Start, 0)}, variable.Start)
			if variable.Size() <= maxDistinctBytes {
				from.position = addr - variable.Start
			}
			w.followUntyped(p, &o, from, segment.Range)
		}
		w.try(func() {
			segment.Pointers(func() { w.spend(wordsPerPause) }, func(addr uint64) {
				if rt.Word(addr) != 0 {
					w.try(func() { visit(addr) })
					w.drainIfCrowded()
				}
			})
		})
	}
	w.drain()
}

// drainIfCrowded keeps the roots from filling the queues.
func (w *Walker) drainIfCrowded() {
	if w.ready.size+w.untyped.size > sideItems/2 {
		w.drain()
	}
}
