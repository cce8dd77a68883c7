package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"

	"github.com/leakguard/go-leakguard/internal/human"
)

// What a profile allocates. All of it counts, garbage included, as no
// collection need come in time. TestCostsAreNotUnderestimated holds these to the runtime.
const (
	// profileBaseCost is the compressor and the symbol tables.
	profileBaseCost = 2 << 20
	// heapSiteCost is for each allocation site that the runtime has sampled.
	heapSiteCost = 1 << 10
	// A goroutine costs about 45 bytes a frame, up to the 128 that are recorded.
	// Depth is unknown beforehand, so each stack is taken to be full of small
	// frames, but for the part that the runtime keeps free.
	minGoroutineCost, maxGoroutineCost = 1 << 10, 6 << 10
	unusedStackBytes                   = 700
)

// A census allocates most for a socket, whose addresses it looks up.
const censusBaseCost, descriptorCost = 512 << 10, 600

// ErrNoRoom marks a dump that was left out because it might not fit in memory.
// It is the store working as it should, and no failure of the directory.
var ErrNoRoom = errors.New("not enough memory")

// A budget is what is left of a [Room].
type budget struct {
	Room
	tmpfs bool
}

// spend takes cost from the budget, or says why it cannot.
func (b *budget) spend(cost float64) error {
	if cost > b.Bytes {
		return fmt.Errorf("%w: it needs about %s, and %s can be spared", ErrNoRoom, human.Bytes(cost), human.Bytes(max(b.Bytes, 0)))
	}
	b.Bytes -= cost
	return nil
}

// store pays for a file of n bytes, which on tmpfs is memory too.
func (b *budget) store(n int) error {
	if !b.tmpfs {
		return nil
	}
	if err := b.spend(float64(n)); err != nil {
		return fmt.Errorf("the directory is on tmpfs, and there is %w", err)
	}
	return nil
}

func heapCost() float64 {
	sites, _ := runtime.MemProfile(nil, true)
	return profileBaseCost + heapSiteCost*float64(sites)
}

func goroutineCost(atLeast int) float64 {
	running := runtime.NumGoroutine()
	stack := runtimeBytes("/memory/classes/heap/stacks:bytes") / float64(running)
	each := min(max(stack-unusedStackBytes, minGoroutineCost), maxGoroutineCost)
	return profileBaseCost + each*float64(max(running, atLeast))
}

// censusCost stops at the heap's goal, since nearly all that a census allocates is garbage at once.
func censusCost(descriptors int) float64 {
	return censusBaseCost + min(descriptorCost*float64(descriptors), runtimeBytes("/gc/heap/goal:bytes"))
}

// runtimeBytes is +Inf for a metric that this runtime does not have.
func runtimeBytes(name string) float64 {
	sample := []metrics.Sample{{Name: name}}
	if metrics.Read(sample); sample[0].Value.Kind() != metrics.KindUint64 {
		return math.Inf(1)
	}
	return float64(sample[0].Value.Uint64())
}

func (b *budget) heapProfile() ([]byte, error) { return b.profile("heap", heapCost()) }

func (b *budget) goroutineProfile() ([]byte, error) {
	return b.profile("goroutine", goroutineCost(b.Goroutines))
}

// profile takes a profile in its binary form, the only one that stops the world for no time to speak of.
func (b *budget) profile(name string, cost float64) ([]byte, error) {
	if err := b.spend(cost); err != nil {
		return nil, err
	}
	var buf bytes.Buffer
	err := pprof.Lookup(name).WriteTo(&buf, 0)
	return buf.Bytes(), err
}

// SaveBaseline takes the early heap and goroutine profiles, which go into each
// later bundle. One that does not fit leaves the one before it in place, and
// the error wraps [ErrNoRoom].
func (s *Store) SaveBaseline(ctx context.Context, room Room) error {
	b := budget{room, s.tmpfs}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.saveProfile(heapEarlyFile, &b, b.heapProfile); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.saveProfile(goroutineEarlyFile, &b, b.goroutineProfile)
}

// SavePeak replaces the heap profile of the high-water mark. If it does not
// fit, the one before it stays, and the error wraps [ErrNoRoom].
func (s *Store) SavePeak(room Room) error {
	b := budget{room, s.tmpfs}
	return s.saveProfile(heapPeakFile, &b, b.heapProfile)
}

func (s *Store) saveProfile(file string, b *budget, take func() ([]byte, error)) error {
	return s.do(func() error {
		data, err := take()
		if err == nil {
			err = b.store(len(data))
		}
		if err != nil {
			return fmt.Errorf("%s was skipped: %w", file, err)
		}
		return s.keep(file, data)
	})
}
