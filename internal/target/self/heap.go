package self

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"runtime/pprof"
	"slices"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/target"
)

// What reading the heap profile allocates. Tests hold these to the runtime.
const (
	// wholeRecordBytes is for each record in the text form.
	wholeRecordBytes = 2048
	// pprof's format takes profileBase for the compressor and the symbol tables, and profileRecordBytes for each record.
	// A record with a deep stack of functions that no other has takes more.
	profileBase, profileRecordBytes, worstProfileRecordBytes = 1400 << 10, 640, 2 << 10
)

type heapProfiler struct{}

func (heapProfiler) SampleRate() float64 { return float64(max(0, runtime.MemProfileRate)) }

func (heapProfiler) RecordsPrice(whole bool) allowance.Price {
	each := target.RecordBytes
	if whole {
		each = wholeRecordBytes
	}
	n, _ := runtime.MemProfile(nil, whole)
	return allowance.Price{Heap: float64(n * each), Essential: true}
}

func (heapProfiler) Records(ctx context.Context, whole bool) ([]target.HeapRecord, error) {
	symbols := Binary{}.Symbols()
	if whole {
		return wholeRecords(ctx, symbols)
	}
	n, _ := runtime.MemProfile(nil, false)
	for {
		const spare = 64 // for sites that appear meanwhile
		raw := make([]runtime.MemProfileRecord, n+spare)
		var ok bool
		if n, ok = runtime.MemProfile(raw, false); !ok {
			continue
		}
		records := make([]target.HeapRecord, n)
		for i := range records {
			r := &raw[i]
			records[i] = target.HeapRecord{
				Stack: symbols.Stack(r.Stack()), Cut: len(r.Stack()) == len(r.Stack0),
				LiveBytes: r.InUseBytes(), AllocatedBytes: r.AllocBytes, AllocatedObjects: r.AllocObjects,
			}
		}
		return records, nil
	}
}

func wholeRecords(ctx context.Context, symbols *target.Symbols) (records []target.HeapRecord, err error) {
	var pcs []uintptr
	err = scanProfile("heap", func(line []byte) error {
		figures, stack, ok := splitRecord(line, pcs)
		if pcs = stack; !ok {
			return nil
		}
		var r target.HeapRecord
		if _, err := fmt.Sscanf(figures, "%d: %d [%d: %d]", new(int64), &r.LiveBytes, &r.AllocatedObjects, &r.AllocatedBytes); err != nil {
			return fmt.Errorf("unknown heap profile format: %w", err)
		}
		if r.LiveBytes > 0 {
			r.Stack = symbols.Stack(slices.Clone(stack))
			records = append(records, r)
		}
		return ctx.Err()
	})
	return records, err
}

func (heapProfiler) ProfilePrice() allowance.Price {
	n, _ := runtime.MemProfile(nil, true)
	return allowance.Price{
		Heap: profileBase + profileRecordBytes*float64(n), WorstHeap: profileBase + worstProfileRecordBytes*float64(n), Essential: true,
	}
}

// Profile uses the binary form, the only one that stops the world for no time to speak of.
func (heapProfiler) Profile() ([]byte, error) {
	var buf bytes.Buffer
	err := pprof.Lookup("heap").WriteTo(&buf, 0)
	return buf.Bytes(), err
}
