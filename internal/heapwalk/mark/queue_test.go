package mark

import (
	"slices"
	"testing"
)

func TestAQueueGivesItsOldestUntilItIsLong(t *testing.T) {
	q := queue{items: make([]item, 16)}
	take := func() (addrs []uint64) {
		for _, it := range q.takeBatch(make([]item, 2)) {
			addrs = append(addrs, it.addr)
		}
		return addrs
	}
	for addr := range uint64(5) {
		q.add().addr = addr + 1
	}
	q.addFirst(item{addr: 0}) // at the other end of the ring
	for _, want := range [][]uint64{{4, 5}, {0, 1}, {2, 3}, nil} {
		if got := take(); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
