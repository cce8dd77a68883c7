package goproc

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/heapwalk/layout/outside"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// Bounds on a profile. Those of kube-apiserver have a few hundredths of each.
const (
	maxBuckets, maxLiveCalls = 1 << 21, 1 << 20
	maxProfileDepth          = 1024 + 8
	maxGroups, maxFrames     = 2048, 128
	maxLabels                = 8
	// perPause is how many items are read from one view of the memory.
	perPause = 256
)

// Frame returns the call that a profile's location stands for: the instruction after one that is directly in it.
func (r *Runtime) Frame(location uintptr) (frame model.Frame) {
	rt.Try(func() {
		r.eachCall(uint64(location)-1, func(_ uint64, call rt.Call) bool {
			frame = model.Frame(call)
			return false
		})
	})
	return frame
}

// SampleRate is runtime.MemProfileRate. The linker makes it 0 in a program that has no code to read the profile.
func (r *Runtime) SampleRate() float64 {
	return float64(max(0, int64(r.Word(r.globals[outside.MemProfileRate]))))
}

// HeapRecords returns the heap profile's records that have live objects, as runtime.MemProfile does.
func (r *Runtime) HeapRecords(ctx context.Context, symbols *target.Symbols) (records []target.HeapRecord, err error) {
	// A record has the counts as of the last collection, and then of three more cycles, which count only before the first.
	cycles := uint64(1)
	if r.Collections() == 0 {
		cycles = 4
	}
	l, head, calls := &r.outside.Profile, &r.Layout.Bucket, uint64(0)
	for bucket, n := r.Word(r.globals[outside.MemBuckets]), 1; bucket != 0; bucket, n = r.Word(bucket+l.Next), n+1 {
		depth := r.Word(bucket + head.Depth)
		if n > maxBuckets || depth > maxProfileDepth || calls > maxLiveCalls {
			return nil, errors.New("the heap profile is damaged, or larger than any program's")
		}
		if n%perPause == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		var allocs, frees uint64
		for i := range cycles {
			cycle := bucket + head.Size + depth*rt.WordSize + i*l.CycleSize
			allocs, frees = allocs+r.Word(cycle+l.Allocs), frees+r.Word(cycle+l.Frees)
		}
		if allocs <= frees {
			continue
		}
		locations := make([]uintptr, depth)
		for i := range depth {
			locations[i] = uintptr(r.Word(bucket + head.Size + i*rt.WordSize))
		}
		const recordCalls = 8 // the memory of a record, as so many calls
		size := r.Word(bucket + l.ObjectSize)
		calls, records = calls+depth+recordCalls, append(records, target.HeapRecord{
			Stack: symbols.Stack(locations), LiveBytes: int64((allocs - frees) * size), AllocatedBytes: int64(allocs * size), AllocatedObjects: int64(allocs),
		})
	}
	return records, nil
}

// A group is the goroutines that have one stack, creator and set of label keys.
type group struct {
	returns   []uintptr
	creator   uintptr
	labelKeys []string
	count     int
}

// Census counts the goroutines by stack, in memory that is proportional to the groups. It leaves out the runtime's own.
func (r *Runtime) Census(ctx context.Context, symbols *target.Symbols) (*target.GoroutineCensus, error) {
	census, groups, seed := &target.GoroutineCensus{Time: time.Now()}, map[uint64]*group{}, maphash.MakeSeed()
	one := group{returns: make([]uintptr, 0, maxFrames), labelKeys: make([]string, 0, maxLabels)}
	for i := range r.Goroutines() {
		if i%perPause == 0 {
			if r.Expire(); ctx.Err() != nil {
				return nil, ctx.Err()
			}
		}
		// A stack can be moved or freed while it is read.
		if !rt.Try(func() { r.readGoroutine(r.Goroutine(i), &one) }) || len(one.returns) == 0 {
			continue
		}
		key := one.hash(seed)
		if groups[key] == nil {
			if len(groups) == maxGroups { // the group that leaks may be the last to come
				least := largestFirst(groups)[maxGroups/2].count
				maps.DeleteFunc(groups, func(_ uint64, g *group) bool { return g.count <= least })
			}
			groups[key] = &group{slices.Clone(one.returns), one.creator, slices.Clone(one.labelKeys), 0}
		}
		groups[key].count++
		census.Total++
	}
	for _, g := range largestFirst(groups) {
		locations, frames := r.expand(g.returns)
		if code.IsRuntimes(frames) {
			census.Total -= g.count
			continue
		}
		census.Groups = append(census.Groups, target.GoroutineGroup{
			Stack: symbols.Stack(locations), Creator: symbols.Stack([]uintptr{g.creator}), LabelKeys: g.labelKeys, Count: g.count,
		})
	}
	return census, nil
}

func (r *Runtime) readGoroutine(g uint64, into *group) {
	if into.returns = r.ReturnAddresses(g, into.returns[:0]); len(into.returns) > 0 {
		into.creator, into.labelKeys = uintptr(r.Word(g+r.outside.Scheduler.Creator)), r.LabelKeys(g, into.labelKeys[:0])
	}
}

func (g *group) hash(seed maphash.Seed) uint64 {
	key := uint64(g.creator)
	for _, pc := range g.returns {
		key = maphash.Comparable(seed, key^uint64(pc))
	}
	for _, label := range g.labelKeys {
		key = maphash.Comparable(seed, key^maphash.String(seed, label))
	}
	return key
}

func largestFirst(groups map[uint64]*group) []*group {
	return slices.SortedFunc(maps.Values(groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.count, a.count), slices.Compare(a.returns, b.returns))
	})
}

// expand turns return addresses into a profile's locations: one for each inlined call too, and none for the compiler's wrappers.
func (r *Runtime) expand(returns []uintptr) (locations []uintptr, frames []model.Frame) {
	rt.Try(func() {
		for _, pc := range returns {
			r.eachCall(uint64(pc)-1, func(pc uint64, call rt.Call) bool {
				if frame := model.Frame(call); !code.IsWrapper(frame) && len(frames) < maxFrames {
					locations, frames = append(locations, uintptr(pc+1)), append(frames, frame)
				}
				return len(frames) < maxFrames
			})
		}
	})
	return locations, frames
}
