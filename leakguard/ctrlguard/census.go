package ctrlguard

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/leakguard"
)

// syncWait bounds the wait for an informer that has not synced. One that has answers at once.
const syncWait = 10 * time.Millisecond

// A take allocates about informerBytes for each kind, and listedBytes for each object that it has to list.
const informerBytes, listedBytes = 1536, 32

// census counts the cached objects by kind. A heap profile says only that they were decoded.
func (c *countedCache) census() leakguard.Census {
	return leakguard.Census{Name: "cached objects", Take: c.take, Cost: c}
}

func (c *countedCache) take(ctx context.Context) ([]leakguard.Tally, error) {
	c.removing.Lock()
	defer c.removing.Unlock()
	counts, listed := map[string]int{}, 0
	for _, key := range c.keys() {
		if key.namespace != "" && c.cachesEverywhere(key.cachedKind) {
			continue
		}
		// An informer that has not started or synced has no count yet.
		if n, synced, ok := c.length(ctx, key); ok {
			if synced {
				counts[key.String()] += n
			}
		} else if n, err := c.list(ctx, key); err == nil {
			counts[key.String()] += n
			listed += n
		}
	}
	c.listed.Store(int64(listed))
	var tallies []leakguard.Tally
	for kind, n := range counts {
		tallies = append(tallies, leakguard.Tally{
			Group: kind, Amount: float64(n), Detail: fmt.Sprint(n, " now"),
			Advice: "delete the objects that are finished with, narrow the cache with a selector in cache.Options.ByObject, or raise the limit",
		})
	}
	return tallies, ctx.Err()
}

// Quote implements [leakguard.CensusCost].
func (c *countedCache) Quote() model.Quote {
	listed := c.listed.Load()
	quote := model.Quote{Bytes: float64(listed * listedBytes), Partial: listed > 0}
	for _, key := range c.keys() {
		quote.Bytes += informerBytes
		quote.Partial = quote.Partial || (key.namespace != "" && !c.cachesEverywhere(key.cachedKind))
	}
	return quote
}

func (c *countedCache) cachesEverywhere(kind cachedKind) bool {
	_, ok := c.informers.Load(informerKey{cachedKind: kind})
	return ok
}

// length reads the length of a kind's stores. It is not ok if they cannot be reached.
func (c *countedCache) length(ctx context.Context, key informerKey) (n int, synced, ok bool) {
	if key.namespace != "" {
		return 0, false, false // GetInformer would start those of the other namespaces
	}
	object, ok := c.newObject(key.cachedKind)
	if !ok {
		return 0, false, false
	}
	informer, err := c.Cache.GetInformer(ctx, object, cache.BlockUntilSynced(false))
	if err != nil {
		return 0, false, false
	}
	n, ok = storeLength(informer)
	return n, informer.HasSynced(), ok
}

func (c *countedCache) newObject(kind cachedKind) (object client.Object, ok bool) {
	switch kind.form {
	case unstructuredForm:
		object = &unstructured.Unstructured{}
	case metadataForm:
		object = &metav1.PartialObjectMetadata{}
	default:
		typed, _ := c.scheme.New(kind.GroupVersionKind)
		if object, ok = typed.(client.Object); !ok {
			return nil, false
		}
	}
	object.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
	return object, true
}

// list counts by listing, which copies a reference to each object.
func (c *countedCache) list(ctx context.Context, key informerKey) (int, error) {
	list, err := c.newList(key.cachedKind)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	counter := &countingSelector{Selector: labels.Nothing()}
	err = c.Cache.List(ctx, list, &client.ListOptions{Namespace: key.namespace, LabelSelector: counter})
	return counter.seen, err
}

func (c *countedCache) newList(kind cachedKind) (list client.ObjectList, err error) {
	gvk := kind.GroupVersion().WithKind(kind.Kind + "List")
	switch kind.form {
	case unstructuredForm:
		list = &unstructured.UnstructuredList{}
	case metadataForm:
		list = &metav1.PartialObjectMetadataList{}
	default:
		object, err := c.scheme.New(gvk)
		if list, _ = object.(client.ObjectList); list == nil {
			return nil, fmt.Errorf("the scheme has no list %v: %w", gvk, err)
		}
	}
	list.GetObjectKind().SetGroupVersionKind(gvk)
	return list, nil
}

// A countingSelector counts the objects that it is shown and selects none, so that none is copied.
type countingSelector struct {
	labels.Selector
	seen int
}

func (s *countingSelector) Matches(labels.Labels) bool {
	s.seen++
	return false
}
