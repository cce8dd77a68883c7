package trend

import (
	"math/bits"
	"slices"
)

// place reorders v, which holds no NaN, so that at each of the ascending ranks
// it has the value that sorting would put there.
func place(v []float64, ranks ...int) {
	placeWithin(v, 0, ranks, 3*bits.Len(uint(len(v))))
}

// placeWithin is quickselect for several ranks at once, on a part that begins
// at offset. It sorts once bad pivots have used up its budget of passes.
func placeWithin(v []float64, offset int, ranks []int, budget int) {
	for ; len(ranks) > 0; budget-- {
		if len(v) <= 6 {
			insertionSort(v)
			return
		}
		if budget <= 0 {
			slices.Sort(v)
			return
		}
		pivot := pivotOf(v)
		less := partition(v, pivot)
		next := less
		if less == 0 {
			// The pivot is the minimum. Setting its equals aside keeps ties cheap.
			next = partitionEqual(v, pivot)
		}
		left := 0
		for left < len(ranks) && ranks[left] < offset+next {
			left++
		}
		if left == len(ranks) && less > 0 {
			v = v[:less]
			continue
		}
		if left > 0 && less > 0 {
			placeWithin(v[:less], offset, ranks[:left], budget-1)
		}
		v, offset, ranks = v[next:], offset+next, ranks[left:]
	}
}

// partition moves the values below pivot to the front, and counts them.
//
//go:noinline
func partition(v []float64, pivot float64) (n int) {
	for i, x := range v {
		v[i] = v[n]
		v[n] = x
		n += bit(x < pivot)
	}
	return n
}

//go:noinline
func partitionEqual(v []float64, least float64) (n int) {
	for i, x := range v {
		v[i] = v[n]
		v[n] = x
		n += bit(x <= least)
	}
	return n
}

func pivotOf(v []float64) float64 {
	n := len(v)
	if n < 64 {
		return median3(v[n/4], v[n/2], v[n-1-n/4])
	}
	s := n / 9
	return median3(median3(v[0], v[3*s], v[6*s]), median3(v[s], v[4*s], v[7*s]), median3(v[2*s], v[5*s], v[8*s]))
}

func median3(a, b, c float64) float64 {
	v := [4]float64{a, b, c}
	ab, bc, ac := bit(a < b), bit(b < c), bit(a < c)
	// b is the middle if it lies between the others; if not, one more comparison decides.
	return v[(1^ab^bc|(ab^bc)*(1^ab^ac)*2)&3]
}

func insertionSort(v []float64) {
	for i := 1; i < len(v); i++ {
		x, j := v[i], i
		for ; j > 0 && x < v[j-1]; j-- {
			v[j] = v[j-1]
		}
		v[j] = x
	}
}
