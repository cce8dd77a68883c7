package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// DescriptorCensus counts the open descriptors by kind, peer and path pattern,
// largest group first. It may be called from any goroutine.
func DescriptorCensus(p target.Process) ([]model.Tally, error) {
	if p == nil {
		return nil, errors.New("descriptors cannot be listed without /proc")
	}
	counted, _, err := countDescriptors(context.Background(), p)
	if err != nil {
		return nil, err
	}
	keys := counted.largestFirst()
	// Narrow groups are listed first, and what remains of a wide one after them.
	depth := func(key uint64) int { return len(counted.samples[key].within) }
	slices.SortStableFunc(keys, func(a, b uint64) int { return cmp.Compare(depth(b), depth(a)) })
	const maxNarrow = 200
	var list []model.Tally
	for _, key := range keys {
		g, n := counted.samples[key], counted.amounts[key]
		tooMany := len(list) >= maxNarrow || (n == 1 && len(keys) > maxNarrow)
		if n == 0 || (len(g.within) > 0 && tooMany) {
			continue
		}
		for _, wide := range g.within {
			if wider := counted.samples[wide]; wider != nil {
				counted.amounts[wide] -= n
				wider.deleted -= g.deleted
				wider.hungUp -= g.hungUp
			}
		}
		list = append(list, model.Tally{Group: g.name, Amount: n, Detail: g.detail()})
	}
	slices.SortFunc(list, func(a, b model.Tally) int {
		return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.Group, b.Group))
	})
	return list, nil
}
