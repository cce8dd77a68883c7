package trend

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

func agree(got, want, tolerance float64) bool {
	return got == want || math.Abs(got-want) <= tolerance*math.Abs(want)
}

func TestAgreesWithSciPy(t *testing.T) {
	data, err := os.ReadFile("testdata/scipy.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Cases []struct {
			Name string
			X, Y []float64
			Fit
			Tau float64 `json:"tau_b"`
			P   float64 `json:"p_two_sided"`
		}
	}
	if err := json.Unmarshal(data, &file); err != nil || len(file.Cases) != 17 {
		t.Fatalf("read %d cases: %v", len(file.Cases), err)
	}
	var e Estimator
	for _, c := range file.Cases {
		for _, list := range []bool{true, false} {
			f, err := e.theilSen(c.X, c.Y, 0.95, list)
			if err != nil || !agree(f.Slope, c.Slope, 1e-9) || !agree(f.Intercept, c.Intercept, 1e-9) ||
				!agree(f.Low, c.Low, 1e-9) || !agree(f.High, c.High, 1e-9) {
				t.Errorf("%s, listing %t: got %+v, %v; want %+v", c.Name, list, f, err, c.Fit)
			}
		}
		if k, err := e.MannKendall(c.X, c.Y); err != nil || !agree(k.Tau, c.Tau, 1e-9) || !agree(k.P, c.P, 1e-9) {
			t.Errorf("%s: got %+v, %v; want tau %v, p %v", c.Name, k, err, c.Tau, c.P)
		}
	}
}

func anyFloat(r *rand.Rand) float64 {
	for {
		if v := math.Float64frombits(r.Uint64()); finite(v) {
			return v
		}
	}
}

func extreme(r *rand.Rand) float64 {
	v := []float64{0, 5e-324, 1e-323, 1e-308, 1, 1 + 0x1p-52, 1e308, math.MaxFloat64}
	return v[r.IntN(len(v))] * float64(1-2*r.IntN(2))
}

// shapes draw the point at index i.
var shapes = map[string]func(r *rand.Rand, i float64) (x, y float64){
	"noisy":        func(r *rand.Rand, i float64) (x, y float64) { return i, i/3 + 9*r.NormFloat64() },
	"tied y":       func(r *rand.Rand, i float64) (x, y float64) { return i, float64(r.IntN(3)) },
	"tied x and y": func(r *rand.Rand, _ float64) (x, y float64) { return float64(r.IntN(4)), float64(r.IntN(4)) },
	"two x":        func(r *rand.Rand, _ float64) (x, y float64) { return float64(r.IntN(2)), r.Float64() },
	"stairs":       func(_ *rand.Rand, i float64) (x, y float64) { return i, math.Floor(i / 7) },
	"flat":         func(_ *rand.Rand, i float64) (x, y float64) { return i, 42 },
	"exact line":   func(_ *rand.Rand, i float64) (x, y float64) { return 3 * i, 7 - i },
	"rounded line": func(_ *rand.Rand, i float64) (x, y float64) { return 0.7 * i, 0.1 * i },
	"unix time": func(r *rand.Rand, i float64) (x, y float64) {
		return 1.79e9 + i/1000, 4e8 + 4096*(i+float64(r.IntN(5)))
	},
	"last digits": func(r *rand.Rand, _ float64) (x, y float64) {
		return 1<<52 + float64(r.IntN(50)), 1<<52 + float64(r.IntN(50))
	},
	"tiny": func(r *rand.Rand, i float64) (x, y float64) { return i * 5e-324, float64(r.IntN(99)) * 5e-324 },
	"huge": func(r *rand.Rand, _ float64) (x, y float64) {
		return (2*r.Float64() - 1) * 1.7e308, (2*r.Float64() - 1) * 1.7e308
	},
	"any float": func(r *rand.Rand, _ float64) (x, y float64) { return anyFloat(r), anyFloat(r) },
	"extremes":  func(r *rand.Rand, _ float64) (x, y float64) { return extreme(r), extreme(r) },
}

func draw(shape string, r *rand.Rand, n int) (x, y []float64) {
	x, y = make([]float64, n), make([]float64, n)
	for i := range x {
		x[i], y[i] = shapes[shape](r, float64(i))
	}
	return x, y
}

// everyPair lists the slopes, and counts Kendall's S.
func everyPair(x, y []float64) (slopes []float64, s int64) {
	slopes = make([]float64, 0, len(x)*(len(x)-1)/2)
	for i := range x {
		for j := range i {
			if x[i] != x[j] {
				slopes = append(slopes, slopeOf(point{x[j], y[j]}, point{x[i], y[i]}))
				if y[i] != y[j] {
					s += int64(2*bit((x[i] > x[j]) == (y[i] > y[j])) - 1)
				}
			}
		}
	}
	return slopes, s
}

func TestAgreesWithBruteForce(t *testing.T) {
	// Slopes within the search's slack count as equal.
	same := func(got, want float64) bool {
		a, b := ordinalOf(got), ordinalOf(want)
		return a <= b+3*slack && b <= a+3*slack
	}
	var e Estimator
	for shape := range shapes {
		r := rand.New(rand.NewPCG(1, 1))
		for range 40 {
			x, y := draw(shape, r, 2+r.IntN(1+r.IntN(260)))
			slopes, s := everyPair(x, y)
			if len(slopes) == 0 {
				continue
			}
			slices.Sort(slopes)
			if k, err := e.MannKendall(x, y); err != nil || k.S != s || !(k.P >= 0 && k.P <= 1) {
				t.Fatalf("%s, %d points: got %+v, %v; want S = %d", shape, len(x), k, err, s)
			}

			n := int64(len(slopes))
			at := e.tally().ranks(n, 0.9)
			want := Fit{Slope: midpoint(slopes[at[1]], slopes[at[2]]), Low: slopes[at[0]], High: slopes[at[3]]}
			overflows := !finite(want.Low) || !finite(want.High) || !finite(e.intercept(want.Slope))
			for _, list := range []bool{true, false} {
				f, err := e.theilSen(x, y, 0.9, list)
				if overflows && errors.Is(err, ErrNotFinite) {
					continue
				}
				if err != nil || !same(f.Slope, want.Slope) || !same(f.Low, want.Low) || !same(f.High, want.High) {
					t.Fatalf("%s, %d points, listing %t: got %+v, %v; want %+v", shape, len(x), list, f, err, want)
				}
			}

			// The hardest ranks are the ends, and the edges of a group of equal slopes.
			edge, _ := slices.BinarySearch(slopes, slopes[r.IntN(len(slopes))])
			for _, k := range []int64{0, n - 1, int64(edge), max(int64(edge)-1, 0)} {
				if got := e.search.slope(k); !same(got, slopes[k]) {
					t.Fatalf("%s, %d points: slope %d is %v, want %v", shape, len(x), k, got, slopes[k])
				}
			}
		}
	}
}

func TestSlopeBelowIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	rat := func(v float64) *big.Rat { return new(big.Rat).SetFloat64(v) }
	for shape := range shapes {
		for range 150 {
			var p, q point
			p.x, p.y = shapes[shape](r, float64(r.IntN(100)))
			q.x, q.y = shapes[shape](r, float64(r.IntN(100)))
			if p.x >= q.x {
				continue
			}
			at := (ordinalOf(slopeOf(p, q)) + ordinal(r.IntN(5)-2)).float()
			if !finite(at) {
				continue
			}
			dx, dy := new(big.Rat).Sub(rat(q.x), rat(p.x)), new(big.Rat).Sub(rat(q.y), rat(p.y))
			if want := dy.Cmp(dx.Mul(dx, rat(at))) < 0; slopeBelow(p, q, at) != want {
				t.Fatalf("slopeBelow(%v, %v, %v) is not %t", p, q, at, want)
			}
		}
	}
}

func TestLargeExactLine(t *testing.T) {
	x, y := draw("exact line", nil, 20_000)
	if f, err := TheilSen(x, y, 0.95); err != nil || f.Slope != -1.0/3 || f.Low != f.Slope || f.High != f.Slope {
		t.Errorf("got %+v, %v; want a slope of exactly -1/3", f, err)
	}
}

func TestBadInput(t *testing.T) {
	for _, c := range []struct {
		x, y []float64
		is   error
		says string
	}{
		{nil, nil, ErrTooFewPoints, "got 0"},
		{[]float64{1}, []float64{1}, ErrTooFewPoints, "got 1"},
		{[]float64{1, 2}, []float64{1}, nil, "2 x and 1 y"},
		{[]float64{1, 2}, []float64{1, math.NaN()}, ErrNotFinite, "point 1 is (2, NaN)"},
		{[]float64{math.Inf(-1), 2}, []float64{1, 2}, ErrNotFinite, "point 0 is (-Inf, 1)"},
		{[]float64{3, 3, 3}, []float64{1, 2, 3}, ErrConstantX, "at 3"},
	} {
		_, fitErr := TheilSen(c.x, c.y, 0.95)
		_, testErr := MannKendall(c.x, c.y)
		for _, err := range []error{fitErr, testErr} {
			if err == nil || c.is != nil && !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%v, %v: got %v, want %q", c.x, c.y, err, c.says)
			}
		}
	}
	for _, confidence := range []float64{0, 1, 95, math.NaN()} {
		if _, err := TheilSen([]float64{1, 2}, []float64{1, 2}, confidence); err == nil {
			t.Errorf("confidence %v was accepted", confidence)
		}
	}
	if _, err := TheilSen([]float64{0, 1e-300}, []float64{0, 1e300}, 0.95); !errors.Is(err, ErrNotFinite) {
		t.Errorf("a slope of 1e600 gave %v", err)
	}
}

func TestEstimatorAllocatesNothingAndKeepsItsInput(t *testing.T) {
	for _, n := range []int{16, 64, 1000} {
		x, y := draw("tied x and y", rand.New(rand.NewPCG(3, 3)), n)
		x0, y0 := slices.Clone(x), slices.Clone(y)
		want, _ := TheilSen(x, y, 0.95)
		var e Estimator
		allocs := testing.AllocsPerRun(3, func() {
			f, fitErr := e.TheilSen(x, y, 0.95)
			if _, err := e.MannKendall(x, y); err != nil || fitErr != nil || f != want {
				t.Errorf("got %+v, %v, %v; want %+v", f, fitErr, err, want)
			}
		})
		if allocs != 0 || !slices.Equal(x, x0) || !slices.Equal(y, y0) {
			t.Errorf("%d points: %v allocations, or the input changed", n, allocs)
		}
	}
}
