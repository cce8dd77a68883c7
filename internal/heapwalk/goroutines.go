package heapwalk

import (
	"context"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// ReadGoroutines calls visit with the return addresses of each goroutine, innermost first, and the keys of its
// pprof labels. One that is running shows only where it began. It fails as [Finder.Walk] does.
func (f *Finder) ReadGoroutines(ctx context.Context, visit func(returns []uintptr, labelKeys []string)) error {
	return f.readMemory(func() error {
		p := newPacer(ctx, 1)
		if err := f.findRuntime(p); err != nil {
			return err
		}
		const maxFrames, maxLabels, perPause = 128, 8, 1024
		returns, keys := make([]uintptr, 0, maxFrames), make([]string, 0, maxLabels)
		for i := range f.runtime.Goroutines() {
			if i%perPause == 0 {
				p.pauseOrPanic()
				f.runtime.Expire()
			}
			// A stack can be moved or freed while it is read.
			if rt.Try(func() {
				g := f.runtime.Goroutine(i)
				returns, keys = f.runtime.ReturnAddresses(g, returns[:0]), f.runtime.LabelKeys(g, keys[:0])
			}) && len(returns) > 0 {
				visit(returns, keys)
			}
		}
		return nil
	})
}
