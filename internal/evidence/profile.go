package evidence

import (
	"context"
	"fmt"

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
	take, price := s.config.Target.Heap.Profile, s.config.Target.Heap.ProfilePrice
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
	return census.Profile("")
}

func (s *Store) goroutineProfilePrice() allowance.Price {
	p := s.config.Target.Goroutines.Price()
	p.Heap, p.WorstHeap = p.Heap+target.ProfileBytes, p.WorstHeap+target.ProfileBytes
	return p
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
