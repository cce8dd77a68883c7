package model

import (
	"context"
	"sync/atomic"
)

// A Census is one of the application's own.
type Census struct {
	Name string
	// Resources are those that it may explain: heap and memory if empty.
	Resources []Resource
	Take      func(context.Context) ([]Tally, error)
	// Cost is nil for a census whose cost is known only by taking it.
	Cost Quoter
}

// A Quoter knows what a census will cost before it is taken.
type Quoter interface {
	// Quote never blocks, and runs none of the application's code.
	Quote() Quote
}

// A Quote is the cost of a census's next take.
type Quote struct {
	// Bytes is about what it allocates.
	Bytes float64
	// Partial says that the take also runs code whose cost is not known, such as the application's collectors.
	Partial bool
}

type seriesKey struct{}

// WatchForSeries returns a context for a census, in which [CountsSeries] sets the flag.
func WatchForSeries(ctx context.Context, flag *atomic.Bool) context.Context {
	return context.WithValue(ctx, seriesKey{}, flag)
}

// CountsSeries says that the census being taken counts the series of metrics, so
// that it can be joined to the line that makes them. The mark goes through the
// context in order to survive a census that is renamed or wrapped.
func CountsSeries(ctx context.Context) {
	if flag, ok := ctx.Value(seriesKey{}).(*atomic.Bool); ok {
		flag.Store(true)
	}
}
