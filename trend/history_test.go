package trend_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/leakguard/go-leakguard/trend"
)

func ExampleHistory() {
	// Buckets of 1, 2 and 4 minutes, four of each.
	h, err := trend.NewHistory(60, 3, 4)
	if err != nil {
		log.Fatal(err)
	}
	for minute := range 13 {
		if _, err := h.Add(float64(60*minute), float64(100+minute)); err != nil {
			log.Fatal(err)
		}
	}
	for _, b := range h.Series(nil, 0) {
		fmt.Printf("%v-%v ", b.Low, b.High)
	}
	// Output: 100-103 104-105 106-107 108-108 109-109 110-110 111-111 112-112
}

func newHistory(t *testing.T, width float64, tiers, size int) *trend.History {
	t.Helper()
	h, err := trend.NewHistory(width, tiers, size)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// checkBuckets checks that the buckets sum up consecutive samples, ending with the last.
func checkBuckets(t *testing.T, buckets []trend.Bucket, times, values []float64) (left int) {
	t.Helper()
	left = len(times)
	for i := len(buckets) - 1; i >= 0; i-- {
		got := buckets[i]
		want := trend.Bucket{Low: math.Inf(1), High: math.Inf(-1), Count: got.Count}
		for range got.Count {
			left--
			want.Time += times[left] / float64(got.Count)
			want.Mean += values[left] / float64(got.Count)
			want.Low, want.High = min(want.Low, values[left]), max(want.High, values[left])
		}
		if got.Low != want.Low || got.High != want.High || math.Abs(got.Mean-want.Mean) > 1e-9 || math.Abs(got.Time-want.Time) > 1e-6 {
			t.Fatalf("bucket %d is %+v, want %+v", i, got, want)
		}
	}
	return left
}

func TestHistoryAgreesWithItsSamples(t *testing.T) {
	const tiers, size = 16, 5
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		h := newHistory(t, 0.7, tiers, size)
		var times, values []float64
		now := -50.0
		for range 300 {
			now += math.Floor(math.Pow(r.ExpFloat64(), 3)*4) / 4 // repeats, and long gaps
			v := r.NormFloat64()
			closed, err := h.Add(now, v)
			if err != nil {
				t.Fatal(err)
			}
			for tier := range closed {
				checkBuckets(t, h.Tier(nil, tier), times, values)
			}
			times, values = append(times, now), append(values, v)
			if left := checkBuckets(t, h.Series(nil, r.IntN(tiers+2)-1), times, values); left != 0 {
				t.Fatalf("seed %d: the series lacks the first %d samples", seed, left)
			}
		}
	}
}

func TestHistoryHasFixedMemory(t *testing.T) {
	// The count includes the runtime's rare allocations, but only the history's recur in every try.
	var h *trend.History
	allocs := math.Inf(1)
	for try := 0; try < 5 && allocs > 0; try++ {
		h = newHistory(t, 1, 4, 8)
		now := 0.0
		allocs = testing.AllocsPerRun(1, func() {
			for range 10000 {
				now++
				if _, err := h.Add(now, now); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
	if allocs != 0 {
		t.Errorf("Add allocated %v times", allocs)
	}
	if n, w := len(h.Tier(nil, 3)), h.Width(3); n != 8 || w != 8 {
		t.Errorf("the last tier has %d buckets %v wide, want 8 and 8", n, w)
	}
	if n, w := len(h.Tier(nil, 4)), h.Width(-1); n != 0 || w != 0 {
		t.Errorf("a tier that does not exist has %d buckets %v wide", n, w)
	}
}

func TestHistoryRefusesBadInput(t *testing.T) {
	for _, c := range []struct {
		width       float64
		tiers, size int
	}{{0, 1, 2}, {math.NaN(), 1, 2}, {math.Inf(1), 1, 2}, {1, 0, 2}, {1, 54, 2}, {1, 1, 1}, {1, 2, math.MaxInt}} {
		if _, err := trend.NewHistory(c.width, c.tiers, c.size); err == nil {
			t.Errorf("NewHistory%v gave no error", c)
		}
	}
	h := newHistory(t, 1, 2, 2)
	for _, c := range []struct {
		t, v float64
		want error
	}{{5, 1, nil}, {4, 1, trend.ErrOutOfOrder}, {math.NaN(), 1, trend.ErrNotFinite}, {6, math.Inf(-1), trend.ErrNotFinite}} {
		if _, err := h.Add(c.t, c.v); !errors.Is(err, c.want) {
			t.Errorf("Add(%v, %v) = %v, want %v", c.t, c.v, err, c.want)
		}
	}
	if got := h.Series(nil, 0); len(got) != 1 || got[0].Count != 1 {
		t.Errorf("refused samples were recorded: %+v", got)
	}
}
