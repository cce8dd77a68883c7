package heapwalk

import (
	"context"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
)

// Search is this package as the guard sees it.
type Search struct{}

// NewFinder implements [model.HolderSearch].
func (Search) NewFinder(isUser func(pkgPath string) bool, duty float64) (model.HolderFinder, error) {
	return guardFinder{New(Config{IsUser: isUser, Duty: duty})}, Supported()
}

type guardFinder struct{ *Finder }

func (f guardFinder) Reached() float64 { return float64(f.last.bytes) }

func (f guardFinder) Walk(ctx context.Context, duty float64, ask func(bytes float64) error) (found []model.GrowingHolder, err error) {
	holders, err := f.walkWithin(ctx, min(duty, f.config.Duty), ask)
	for _, h := range holders {
		g := model.GrowingHolder{
			Holder:  model.Holder{Name: h.Name, Type: h.Type, Path: slices.Clone(h.Path), Entries: h.Entries, Informer: h.Informer},
			Element: h.Element, Closure: h.Closure, Total: h.Total, Growth: h.Growth, Rate: h.Rate,
			Pins: h.Pins, Stack: h.Stack, FrameShare: h.FrameShare, Paused: h.Paused, Refilling: h.Refilling, Slice: h.Slice,
		}
		for _, site := range h.Sites {
			g.Sites = append(g.Sites, model.AllocationSite(site))
		}
		found = append(found, g)
	}
	return found, err
}
