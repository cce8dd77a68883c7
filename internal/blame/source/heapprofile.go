package source

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/textprofile"
)

// A heapRecord is one stack and size of the profile, scaled to the whole heap.
type heapRecord struct {
	stack       []uintptr
	live, freed float64
	size        float64 // of one object
	// kept is set if hardly any of its many sampled objects has been freed.
	kept bool
}

// churns is for a group's sample, given the group's live bytes. A line whose main
// objects all stay does not churn, whatever it frees beside them, such as a map's old tables.
func (r heapRecord) churns(live float64) bool {
	const bulk = 2.0 / 3
	return r.freed > live/4 && (!r.kept || r.live < bulk*live)
}

// isFleeting reports whether nearly all that a site made has been freed.
func isFleeting(live, freed float64) bool {
	const nearlyAll = 20
	return freed > nearlyAll*live
}

// scaled undoes the sampling as pprof does: an object of a given size is
// sampled with probability 1-exp(-size/rate).
func scaled(stack []uintptr, liveBytes, allocBytes, allocObjects int64) heapRecord {
	scale, size := 1.0, float64(allocBytes)/float64(max(allocObjects, 1))
	if rate := runtime.MemProfileRate; rate > 1 && size > 0 {
		scale = 1 / -math.Expm1(-size/float64(rate))
	}
	const many = 8
	live, freed := float64(liveBytes), float64(allocBytes-liveBytes)
	return heapRecord{stack, live * scale, freed * scale, size, live >= many*size && freed <= live/(2*many)}
}

func readHeap() []heapRecord {
	n, _ := runtime.MemProfile(nil, false)
	for {
		const spare = 64 // for sites that appear meanwhile
		raw := make([]runtime.MemProfileRecord, n+spare)
		var ok bool
		if n, ok = runtime.MemProfile(raw, false); !ok {
			continue
		}
		records := make([]heapRecord, n)
		for i := range records {
			r := &raw[i]
			records[i] = scaled(r.Stack(), r.InUseBytes(), r.AllocBytes, r.AllocObjects)
		}
		return records
	}
}

func readDeepHeap(ctx context.Context) ([]heapRecord, error) {
	var records []heapRecord
	var pcs []uintptr
	err := textprofile.Scan("heap", func(line []byte) error {
		figures, stack, ok := textprofile.SplitRecord(line, pcs)
		pcs = stack
		if !ok {
			return nil
		}
		var objects, live, allocObjects, allocBytes int64
		if _, err := fmt.Sscanf(figures, "%d: %d [%d: %d]", &objects, &live, &allocObjects, &allocBytes); err != nil {
			return fmt.Errorf("unknown heap profile format: %w", err)
		}
		if live > 0 {
			records = append(records, scaled(slices.Clone(stack), live, allocBytes, allocObjects))
		}
		return ctx.Err()
	})
	return records, err
}

// groupHeap sums records by the place to blame. A group's sample has the stack
// of its largest record.
func groupHeap(records []heapRecord, m *code.Map, symbols *code.Symbols) counter[heapRecord] {
	slices.SortFunc(records, func(a, b heapRecord) int { return cmp.Compare(b.live, a.live) })
	sites := newCounter[heapRecord]()
	for _, r := range records {
		key, owner := m.Key(symbols.Frames(r.stack))
		if owner == code.Guard {
			continue
		}
		if sites.add(key, r.live) {
			sites.samples[key] = r
		} else if first, ok := sites.samples[key]; ok {
			first.freed += r.freed
			sites.samples[key] = first
		}
	}
	return sites
}
