package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// A cacheCensus counts the objects in a manager's cache by kind. A heap profile
// says only that they were decoded; this says which kind piles up.
//
// It learns of each informer as the cache makes it. So it needs no list of
// kinds, sees the informers that a stray Get starts, and starts none itself.
type cacheCensus struct {
	scheme *runtime.Scheme

	mu        sync.Mutex
	informers []kindInformer
}

type kindInformer struct {
	toolscache.SharedIndexInformer
	kind string
}

// NewInformer is for the field of that name in the manager's cache options.
func (c *cacheCensus) NewInformer(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	informer := toolscache.NewSharedIndexInformer(source, example, resync, indexers)
	kind := fmt.Sprintf("%T", example)
	if gvk, err := apiutil.GVKForObject(example, c.scheme); err == nil {
		kind = gvk.GroupVersion().String() + " " + gvk.Kind
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.informers = append(c.live(), kindInformer{informer, kind})
	return informer
}

// Census is for [leakguard.Options.Censuses].
func (c *cacheCensus) Census() leakguard.Census {
	return leakguard.Census{Name: "cached objects", Take: c.take}
}

func (c *cacheCensus) take(context.Context) ([]leakguard.Tally, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A kind may have several informers: one for each namespace, or for metadata only.
	counts := map[string]int{}
	for _, informer := range c.live() {
		counts[informer.kind] += len(informer.GetStore().ListKeys())
	}
	var tallies []leakguard.Tally
	for kind, n := range counts {
		tallies = append(tallies, leakguard.Tally{
			Group:  kind,
			Amount: float64(n),
			Advice: "delete the objects that are finished with, or narrow the cache with a selector in cache.Options.ByObject",
		})
	}
	return tallies, nil
}

// live forgets the informers that have stopped, so that their objects can be
// freed, and returns the rest. The caller holds mu.
func (c *cacheCensus) live() []kindInformer {
	c.informers = slices.DeleteFunc(c.informers, kindInformer.IsStopped)
	return c.informers
}
