package heapwalk

import (
	"context"

	"github.com/leakguard/go-leakguard/internal/model"
)

// Search is this package as the guard sees it.
type Search struct{}

// NewFinder implements [model.HolderSearch].
func (Search) NewFinder(isUser func(pkgPath string) bool, duty float64) (model.HolderFinder, error) {
	return guardFinder{New(Config{IsUser: isUser, Duty: duty})}, Supported()
}

type guardFinder struct{ *Finder }

func (f guardFinder) Reached() float64 { return float64(f.last.bytes - f.last.stacks) }

func (f guardFinder) Walk(ctx context.Context, duty float64, ask func(bytes float64) error) ([]model.GrowingHolder, error) {
	return f.walkWithin(ctx, min(duty, f.config.Duty), ask)
}
