package remote

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A Finder is a [heapwalk.Finder] of another process, which keeps no cache between its walks.
type Finder struct {
	model.HolderFinder
	finder *heapwalk.Finder
	walked walked
}

// NewFinder returns one that uses a share of a core, or says why the process's heap cannot be walked.
func (p *Process) NewFinder(isUser func(pkgPath string) bool, duty float64) (*Finder, error) {
	if p.goRuntime == nil {
		return nil, p.unreadable
	}
	return p.goRuntime.newFinder(isUser, duty), nil
}

// NewFinder implements [model.HolderSearch].
func (g *goRuntime) NewFinder(isUser func(pkgPath string) bool, duty float64) (model.HolderFinder, error) {
	return g.newFinder(isUser, duty), nil
}

func (g *goRuntime) newFinder(isUser func(pkgPath string) bool, duty float64) *Finder {
	f := &Finder{walked: walked{g, g.newReader(walkCache)}}
	f.finder = heapwalk.NewFor(f.walked, f.walked.reader.Runtime.Runtime, heapwalk.Config{IsUser: isUser, Duty: duty})
	f.HolderFinder = f.finder.ForGuard()
	return f
}

// Cost implements [model.HolderFinder]. None of it is on the process's heap.
func (f *Finder) Cost() (heapBytes, worstHeapBytes, otherBytes float64) {
	heap, _, other := f.HolderFinder.Cost()
	return 0, 0, heap + other + walkCache + float64(min(constantsPerByte*walkCache, f.walked.found.Constants.Size()))
}

// Walk implements [model.HolderFinder].
func (f *Finder) Walk(ctx context.Context, duty float64, ask func(bytes float64) error) ([]model.GrowingHolder, error) {
	holders, err := f.HolderFinder.Walk(ctx, duty, ask)
	return holders, f.finish(err)
}

// Inspect is [heapwalk.Finder.Inspect].
func (f *Finder) Inspect(ctx context.Context, ask func(bytes float64) error) (heapwalk.Inspection, error) {
	in, err := f.finder.Inspect(ctx, ask)
	return in, f.finish(err)
}

// finish gives a walk's memory back, and returns its error.
func (f *Finder) finish(err error) error {
	f.walked.reader.release()
	debug.FreeOSMemory()
	if f.walked.life.Ended() {
		return fmt.Errorf("the process %w", ErrEnded)
	}
	return err
}

// walked is a [heapwalk.Process].
type walked struct {
	*goRuntime
	reader *reader
}

// Extent believes the runtime only as far as the kernel agrees, since it sets a walk's memory and its number of steps.
func (w walked) Extent() (e mark.Extent) {
	w.peek(func(r *reader) {
		f, most := r.Figures(), w.life.mostInUse()
		spans, stacks := min(f.HeapObjects+f.HeapUnused, most), min(f.Stacks, most)
		e = mark.Extent{Spans: spans, Mapped: min(spans+stacks+f.HeapFree+f.Released, 1<<40), Stacks: stacks, Globals: r.GlobalsSize()}
	})
	return e
}

func (w walked) Collections() (n uint64, err error) {
	if w.peek(func(r *reader) { n = r.Collections() }); w.life.Ended() {
		return 0, ErrEnded
	}
	return n, nil
}

func (w walked) SliceHeader(addr uint64) (length, capacity float64) {
	w.peek(func(r *reader) {
		length, capacity = float64(r.Word(addr+rt.WordSize)), float64(r.Word(addr+2*rt.WordSize))
	})
	return length, capacity
}
