package heapwalk

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A Process tells a walk what is not read through its [rt.Runtime].
type Process interface {
	Extent() mark.Extent
	// Collections counts the finished ones. Its error ends the walk.
	Collections() (uint64, error)
	// SampleRate is the mean number of bytes between the heap profile's samples.
	SampleRate() float64
	// SliceHeader reads one, or returns zeros. It may be called on any goroutine, and during a walk.
	SliceHeader(addr uint64) (length, capacity float64)
}

// NewFor returns a Finder of another process, whose runtime has been found.
func NewFor(p Process, r *rt.Runtime, config Config) *Finder {
	config.Memory = r.Memory
	f := New(config)
	f.process, f.runtime = p, r
	return f
}

// ForGuard returns f as the guard sees it.
func (f *Finder) ForGuard() model.HolderFinder { return guardFinder{f} }

// An Inspection is all that one walk can say.
type Inspection struct {
	Growing, Largest []Holder
	// Sites is the heap profile of what the walk reached. The runtime's own is up to two collections old.
	Sites []model.AllocationSite
}

// Inspect is Walk with a longer answer. ask is called before it takes more memory than Cost said.
func (f *Finder) Inspect(ctx context.Context, ask func(bytes float64) error) (in Inspection, err error) {
	err = f.readMemory(func() (err error) {
		in.Growing, err = f.walk(newPacer(ctx, f.config.Duty), ask, func(d describer, began time.Time) ([]Holder, error) {
			holders, err := f.compare(d, began)
			if err == nil {
				in.Largest, in.Sites = d.largest(f.history.tracks), d.allSites()
			}
			return holders, err
		})
		return err
	})
	return in, err
}

// ownProcess is this one.
type ownProcess struct {
	memory      rt.Memory
	collections [1]metrics.Sample
}

func (*ownProcess) Extent() mark.Extent { return readExtent() }
func (*ownProcess) SampleRate() float64 { return float64(runtime.MemProfileRate) }

func (p *ownProcess) Collections() (uint64, error) {
	p.collections[0].Name = "/gc/cycles/total:gc-cycles"
	metrics.Read(p.collections[:])
	return counter(p.collections[0]), nil
}

func (p *ownProcess) SliceHeader(addr uint64) (length, capacity float64) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	p.memory.Expire()
	rt.Try(func() {
		length, capacity = float64(p.memory.Word(addr+rt.WordSize)), float64(p.memory.Word(addr+2*rt.WordSize))
	})
	return length, capacity
}
