package engine

import (
	"context"

	"github.com/leakguard/go-leakguard/internal/model"
)

// A sliceSearch hands the growing slices that each walk finds to the sampler, which follows their lengths.
type sliceSearch struct {
	model.HolderSearch
	sampler Sampler
}

// holderSearch is nil if the search is switched off.
func (e *Engine) holderSearch() model.HolderSearch {
	if e.config.Target.Holders == nil {
		return nil
	}
	return sliceSearch{e.config.Target.Holders, e.sampling.sampler}
}

func (s sliceSearch) NewFinder(isUser func(pkgPath string) bool, duty float64) (model.HolderFinder, error) {
	finder, err := s.HolderSearch.NewFinder(isUser, duty)
	if finder == nil {
		return nil, err
	}
	return sliceFinder{finder, s.sampler}, err
}

type sliceFinder struct {
	model.HolderFinder
	sampler Sampler
}

func (f sliceFinder) Walk(ctx context.Context, duty float64, ask func(bytes float64) error) ([]model.GrowingHolder, error) {
	holders, err := f.HolderFinder.Walk(ctx, duty, ask)
	var slices []model.SliceReader
	for i := range holders {
		if read := holders[i].Slice; read != nil {
			slices = append(slices, read)
		}
	}
	// One that has stopped growing is no longer found, and must still be seen to have stopped.
	if slices != nil {
		f.sampler.WatchSlices(slices)
	}
	return holders, err
}
