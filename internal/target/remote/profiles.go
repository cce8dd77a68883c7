package remote

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/pprof/profile"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// What a census takes. The command's heap is not the process's, so none of it is priced as Heap.
const (
	censusBytes, recordBytes, groupBytes = 2 * censusCache, 512, 2 << 10
	// pprof's format takes profileBytes for its compressor.
	profileBytes, profileRecordBytes = 1200 << 10, 2 << 10
)

type heapProfiler struct {
	*goRuntime
	// records is how many there were last time.
	records atomic.Int64
}

func (g *goRuntime) SampleRate() (rate float64) {
	g.peek(func(r *reader) { rate = r.SampleRate() })
	return rate
}

func (h *heapProfiler) RecordsPrice(bool) allowance.Price {
	return allowance.Price{Other: censusBytes + recordBytes*float64(h.records.Load()), Essential: true}
}

// Records gives whole stacks, which cost no more.
func (h *heapProfiler) Records(ctx context.Context, _ bool) (records []target.HeapRecord, err error) {
	if err := h.survey(func(r *reader) (err error) {
		records, err = r.HeapRecords(ctx, h.symbols())
		return err
	}); err != nil {
		return nil, err
	}
	h.records.Store(int64(len(records)))
	return records, nil
}

func (h *heapProfiler) ProfilePrice() allowance.Price {
	return allowance.Price{Other: censusBytes + profileBytes + profileRecordBytes*float64(h.records.Load()), Essential: true}
}

// Profile has what is in use, and not all that was ever allocated.
func (h *heapProfiler) Profile() ([]byte, error) {
	rate := h.SampleRate()
	records, err := h.Records(context.Background(), true)
	if err != nil {
		return nil, err
	}
	if rate == 0 {
		return nil, fmt.Errorf("%w, because runtime.MemProfileRate is 0", target.ErrNoProfile)
	}
	return target.EncodeHeap(records, rate, ""), nil
}

// A SpaceProfile is objects and bytes in use, by stack, for go tool pprof.
type SpaceProfile struct {
	profile   profile.Profile
	locations map[model.Frame]*profile.Location
}

// NewSpaceProfile returns an empty one, of a heap that was sampled once in so many bytes.
func NewSpaceProfile(sampleRate float64) *SpaceProfile {
	return &SpaceProfile{locations: map[model.Frame]*profile.Location{}, profile: profile.Profile{
		SampleType: []*profile.ValueType{{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"}},
		PeriodType: &profile.ValueType{Type: "space", Unit: "bytes"}, Period: int64(sampleRate), TimeNanos: time.Now().UnixNano(),
		Mapping: []*profile.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true}},
	}}
}

// Add takes frames innermost first.
func (p *SpaceProfile) Add(frames []model.Frame, objects, bytes int64) {
	sample := &profile.Sample{Value: []int64{objects, bytes}}
	for _, f := range frames {
		if p.locations[f] == nil {
			id := uint64(len(p.locations) + 1)
			function := &profile.Function{ID: id, Name: f.Function, Filename: f.File}
			p.locations[f] = &profile.Location{ID: id, Mapping: p.profile.Mapping[0], Line: []profile.Line{{Function: function, Line: int64(f.Line)}}}
			p.profile.Function, p.profile.Location = append(p.profile.Function, function), append(p.profile.Location, p.locations[f])
		}
		sample.Location = append(sample.Location, p.locations[f])
	}
	p.profile.Sample = append(p.profile.Sample, sample)
}

// Encode returns it in pprof's format.
func (p *SpaceProfile) Encode() ([]byte, error) {
	var b bytes.Buffer
	err := p.profile.Write(&b)
	return b.Bytes(), err
}

type goroutineProfiler struct {
	*goRuntime
	last atomic.Pointer[target.GoroutineCensus]
}

func (c *goroutineProfiler) Take(ctx context.Context) (census *target.GoroutineCensus, err error) {
	if err := c.survey(func(r *reader) (err error) {
		census, err = r.Census(ctx, c.symbols())
		return err
	}); err != nil {
		return nil, err
	}
	c.last.Store(census)
	return census, nil
}

func (c *goroutineProfiler) Price() allowance.Price {
	p := allowance.Price{Other: censusBytes}
	if last := c.Last(); last != nil {
		p.Other += groupBytes * float64(len(last.Groups))
	}
	return p
}

func (c *goroutineProfiler) Last() *target.GoroutineCensus { return c.last.Load() }
