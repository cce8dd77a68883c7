package self

import (
	"context"
	"runtime"
	"sync"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

const (
	// censusBase is what any census holds, and groupBytes what each group adds once its stack is described.
	censusBase, groupBytes = 64 << 10, 2 << 10
	// usualGroups is assumed before the first census.
	usualGroups = 64
)

// A goroutineProfiler takes censuses, and remembers the last.
type goroutineProfiler struct {
	mu sync.Mutex
	// reader is nil if there is none, or it has failed.
	reader  model.GoroutineReader
	profile profileSize
	last    *target.GoroutineCensus
}

// NewGoroutineProfiler returns one that uses reader for as long as that works, and else the runtime's profile. reader may be nil.
func NewGoroutineProfiler(reader model.GoroutineReader) target.GoroutineProfiler {
	return &goroutineProfiler{reader: reader}
}

func (c *goroutineProfiler) Price() allowance.Price {
	c.mu.Lock()
	defer c.mu.Unlock()
	var p allowance.Price
	n := runtime.NumGoroutine()
	if c.reader == nil {
		p = c.profile.price(float64(n))
	}
	groups := min(n, usualGroups)
	if c.last != nil {
		groups = len(c.last.Groups)
	}
	p.Heap += censusBase + groupBytes*float64(groups)
	p.WorstHeap += censusBase + groupBytes*float64(groups)
	return p
}

// Take counts the goroutines. After the reader has failed, later censuses use the profile, at its price.
func (c *goroutineProfiler) Take(ctx context.Context) (*target.GoroutineCensus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	take := c.readProfile
	if c.reader != nil {
		take = c.readRuntime
	}
	t, err := take(ctx)
	if err != nil {
		return nil, err
	}
	c.last = t.census()
	return c.last, nil
}

func (c *goroutineProfiler) Last() *target.GoroutineCensus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

func (c *goroutineProfiler) readRuntime(ctx context.Context) (*table, error) {
	raw, t := newTable(), newTable()
	err := c.reader.ReadGoroutines(ctx, func(returns []uintptr, labelKeys []string) { raw.add(returns, labelKeys, 1) })
	if err != nil && ctx.Err() == nil {
		c.reader = nil
	}
	for _, g := range raw.groups {
		if pcs := expand(g.pcs); pcs != nil {
			t.add(pcs, g.labelKeys, g.count)
		}
		raw.total -= g.count
	}
	t.total += raw.total
	return t, err
}
