package goroutines

import (
	"context"
	"runtime"
	"sync"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// censusBase is what any census holds, and groupBytes what each group adds once its stack is described.
	censusBase, groupBytes = 64 << 10, 2 << 10
	// usualGroups is assumed before the first census.
	usualGroups = 64
)

// A Counter takes censuses, and remembers the last. It is safe for concurrent use, and its zero value uses the runtime's profile.
type Counter struct {
	mu sync.Mutex
	// reader is nil if there is none, or it has failed.
	reader  model.GoroutineReader
	profile profileSize
	last    *Census
}

// NewCounter returns one that uses reader for as long as that works. It may be nil.
func NewCounter(reader model.GoroutineReader) *Counter { return &Counter{reader: reader} }

// Price is that of the next census.
func (c *Counter) Price() allowance.Price {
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
func (c *Counter) Take(ctx context.Context) (*Census, error) {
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

// Last returns the latest census, or nil.
func (c *Counter) Last() *Census {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

func (c *Counter) readRuntime(ctx context.Context) (*table, error) {
	raw, t := newTable(), newTable()
	err := c.reader.ReadGoroutines(ctx, func(returns []uintptr, labelKeys []string) { raw.add(returns, labelKeys, 1) })
	if err != nil && ctx.Err() == nil {
		c.reader = nil
	}
	for _, g := range raw.groups {
		if pcs := expand(g.PCs); pcs != nil {
			t.add(pcs, g.LabelKeys, g.Count)
		}
		raw.total -= g.Count
	}
	t.total += raw.total
	return t, err
}
