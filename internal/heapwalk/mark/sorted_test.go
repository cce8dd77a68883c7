//go:build linux

package mark

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// distant is a fake that is read in batches. It counts the objects that are wanted from below the one before.
type distant struct {
	*fake
	last     uint64
	backward int
}

func (d *distant) Want(addr, size uint64) {
	if size == 2*word {
		if addr < d.last {
			d.backward++
		}
		d.last = addr
	}
}

func TestALongContainerIsReadInTheOrderOfItsAddressesIfThereIsMemory(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		const entries = 2 * leastSorted
		var links []uint64
		for range entries {
			links = append(links, value[link](f, 0, 0))
		}
		rand.New(rand.NewPCG(1, 1)).Shuffle(entries, func(i, j int) { links[i], links[j] = links[j], links[i] })
		type list struct{ All []*link }
		variable[list](f, value[list](f, slice[link](f, links...)...))
		for _, refusal := range []error{nil, errors.New("no room")} {
			source, config := &distant{fake: f}, f.config()
			config.Runtime.Memory, config.Ask = rt.NewMemory(source), func(float64) error { return refusal }
			mustWalk(t, config).expect(t, "var0 > mark.list > All", total{Slice, entries, entries*3*word + rt.PageSize})
			if sorted := source.backward < entries/100; sorted != (refusal == nil) {
				t.Errorf("with %v, %d of %d went backward", refusal, source.backward, entries)
			}
		}
	})
}
