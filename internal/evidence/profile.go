package evidence

import (
	"context"
	"fmt"
	"weak"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/target"
)

// A Profile is one that a life keeps beside its record, for its later bundles.
type Profile string

// The kept profiles.
const (
	EarlyHeap       Profile = heapEarlyFile
	EarlyGoroutines Profile = goroutineEarlyFile
	// PeakHeap is the heap profile at the high-water mark.
	PeakHeap Profile = heapPeakFile
)

// SaveProfile replaces a kept profile. If it does not fit in memory, the one
// before it stays, and the error wraps [allowance.ErrNoRoom].
func (s *Store) SaveProfile(p Profile) error {
	return s.do(func() error {
		price, take := s.goroutineProfilePrice(), s.takeGoroutineProfile
		if p != EarlyGoroutines {
			price, take = s.planHeapProfile(false)
		}
		data, err := s.produce(price, take)
		if err != nil {
			return fmt.Errorf("%s was skipped: %w", p, err)
		}
		return s.keep(string(p), data)
	})
}

func (s *Store) takeGoroutineProfile() ([]byte, error) {
	census, err := s.config.Target.Goroutines.Take(context.Background())
	if err != nil {
		return nil, err
	}
	return census.Profile(""), nil
}

func (s *Store) goroutineProfilePrice() allowance.Price {
	p := s.config.Target.Goroutines.Price()
	if last := s.config.Target.Goroutines.Last(); last != nil {
		p.Garbage += float64(len(last.Groups)) * target.EncodingBytes
	}
	return p
}

// A heapProfile is the latest. The runtime's changes only at a collection, and each encoding of it leaves over a MiB of garbage.
type heapProfile struct {
	data        []byte
	collections uint64
}

// planHeapProfile returns the best heap profile that there is room for. last is set before a restart.
func (s *Store) planHeapProfile(last bool) (allowance.Price, func() ([]byte, error)) {
	heap := s.config.Target.Heap
	now, err := s.config.Target.Runtime.Read()
	if p := s.heap.Value(); p != nil && err == nil && p.collections == now.GCCycles {
		return negligible, func() ([]byte, error) { return p.data, nil }
	}
	whole, brief := heap.ProfilePrice(), heap.RecordsPrice(false)
	brief.Garbage += (1 + brief.Heap/target.RecordBytes) * target.EncodingBytes
	if whole.Essential = last; brief.Heap+brief.Garbage < whole.Heap && s.config.Allowance.Check(whole) != nil {
		return brief, func() ([]byte, error) {
			records, err := heap.Records(context.Background(), false)
			return target.EncodeHeap(records, heap.SampleRate(), "Memory was short, so this has only the sites with live objects, and 32 frames of each."), err
		}
	}
	whole.Essential = true
	return whole, func() ([]byte, error) {
		data, err := heap.Profile()
		if err == nil {
			s.heap = weak.Make(&heapProfile{data, now.GCCycles})
		}
		return data, err
	}
}

// produce makes a file's content, if the allowance grants its price. On tmpfs the file is memory too.
func (s *Store) produce(price allowance.Price, content func() ([]byte, error)) (data []byte, err error) {
	err = s.config.Allowance.Do(price, func() error {
		cost := allowance.Stopwatch()
		data, err = content()
		s.account.Charge(cost())
		return err
	})
	if err != nil || !s.tmpfs {
		return data, err
	}
	if err := s.config.Allowance.Check(allowance.Price{Other: float64(len(data)), Essential: price.Essential}); err != nil {
		return nil, fmt.Errorf("the directory is on tmpfs, and there is %w", err)
	}
	return data, nil
}
