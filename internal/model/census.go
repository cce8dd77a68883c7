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
