package heapwalk

import (
	"cmp"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	maxSites   = 8
	maxBuckets = 128 // the profile has a bucket for each stack and size; rarer ones than these are left out
)

// sites adds up the heap profile's samples among the objects of some nodes.
func (d *describer) sites(inside func(mark.NodeID) bool) []model.AllocationSite {
	type total struct {
		bucket rt.Bucket
		bytes  float64
	}
	totals, rate := make([]total, 0, maxBuckets), d.process.SampleRate()
	for _, s := range d.Samples {
		if !inside(s.Node) {
			continue
		}
		if i := slices.IndexFunc(totals, func(t total) bool { return t.bucket == s.Bucket }); i >= 0 {
			totals[i].bytes += unsample(s.Size, rate)
		} else if len(totals) < maxBuckets {
			totals = append(totals, total{s.Bucket, unsample(s.Size, rate)})
		}
	}
	slices.SortFunc(totals, func(a, b total) int { return cmp.Compare(b.bytes, a.bytes) })

	var sites []model.AllocationSite
	for _, t := range totals[:min(len(totals), 4*maxSites)] {
		var pcs []uintptr
		if rt.Try(func() { pcs = d.rt.Callers(t.bucket) }); len(pcs) == 0 {
			continue
		}
		if i := slices.IndexFunc(sites, func(s model.AllocationSite) bool { return slices.Equal(s.PCs, pcs) }); i >= 0 {
			sites[i].Bytes += t.bytes
		} else {
			sites = append(sites, model.AllocationSite{PCs: pcs, Bytes: t.bytes})
		}
	}
	slices.SortFunc(sites, func(a, b model.AllocationSite) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return sites[:min(len(sites), maxSites)]
}

// unsample returns the bytes that one sampled object stands for, as pprof does.
func unsample(size uint64, rate float64) float64 {
	if rate > 1 {
		return float64(size) / -math.Expm1(-float64(size)/rate)
	}
	return float64(size)
}
