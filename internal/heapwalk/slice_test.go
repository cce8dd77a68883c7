package heapwalk

import (
	"bytes"
	"runtime"
	"slices"
	"testing"
)

type journal struct {
	rows [][8]int64
	text bytes.Buffer
}

//go:noinline
func newJournal() *journal { return new(journal) }

func TestAGrowingSliceIsReadAgainWithoutAWalk(t *testing.T) {
	f, j := newFinder(t), newJournal()
	add := func() {
		j.rows = append(j.rows, make([][8]int64, 8<<10)...)
		j.text.Write(make([]byte, 300<<10))
	}
	var holders []Holder
	for range 4 {
		add()
		holders = mustWalk(t, f)
	}
	for range 5 {
		add()
	}
	for _, want := range [][2]int{{64 * len(j.rows), 64 * cap(j.rows)}, {j.text.Len(), j.text.Cap()}} {
		if !slices.ContainsFunc(holders, func(h Holder) bool {
			if h.Slice == nil {
				return false
			}
			length, capacity := h.Slice()
			return [2]int{int(length), int(capacity)} == want
		}) {
			t.Errorf("none of %+v reads %v", holders, want)
		}
	}
	runtime.KeepAlive(j)
}
