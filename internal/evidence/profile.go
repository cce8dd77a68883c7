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
	take, price := s.takeHeapProfile, s.heapProfilePrice
	if p == EarlyGoroutines {
		take, price = s.takeGoroutineProfile, s.goroutineProfilePrice
	}
	return s.do(func() error {
		data, err := s.produce(price(), take)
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
		p.Garbage += float64(len(last.Groups)) * target.GroupProfileBytes
	}
	return p
}

// A heapProfile is the latest. The runtime's changes only at a collection, and each encoding of it leaves over a MiB of garbage.
type heapProfile struct {
	data        []byte
	collections uint64
}

// currentHeapProfile returns nil if there has been a collection since the latest.
func (s *Store) currentHeapProfile() (p *heapProfile, collections uint64) {
	now, err := s.config.Target.Runtime.Read()
	if p = s.heap.Value(); p == nil || err != nil || p.collections != now.GCCycles {
		return nil, now.GCCycles
	}
	return p, now.GCCycles
}

func (s *Store) takeHeapProfile() ([]byte, error) {
	p, collections := s.currentHeapProfile()
	if p != nil {
		return p.data, nil
	}
	data, err := s.config.Target.Heap.Profile()
	if err == nil {
		s.heap = weak.Make(&heapProfile{data, collections})
	}
	return data, err
}

func (s *Store) heapProfilePrice() allowance.Price {
	if p, _ := s.currentHeapProfile(); p != nil {
		return negligible
	}
	return s.config.Target.Heap.ProfilePrice()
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
