package ctrlguard

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/leakguard/go-leakguard/leakguard"
)

// syncWait bounds the wait for an informer that has not synced. One that has answers at once.
const syncWait = 10 * time.Millisecond

// census counts the cached objects by kind. A heap profile says only that they were decoded.
func (c *countedCache) census() leakguard.Census {
	return leakguard.Census{Name: "cached objects", Take: c.take}
}

func (c *countedCache) take(ctx context.Context) ([]leakguard.Tally, error) {
	c.removing.Lock()
	defer c.removing.Unlock()
	counts := map[string]int{}
	for _, key := range c.keys() {
		if _, everywhere := c.informers.Load(informerKey{cachedKind: key.cachedKind}); everywhere && key.namespace != "" {
			continue
		}
		// An informer that has not started or synced has no count yet.
		if n, err := c.count(ctx, key); err == nil {
			counts[key.String()] += n
		}
	}
	var tallies []leakguard.Tally
	for kind, n := range counts {
		tallies = append(tallies, leakguard.Tally{
			Group: kind, Amount: float64(n), Detail: fmt.Sprint(n, " now"),
			Advice: "delete the objects that are finished with, narrow the cache with a selector in cache.Options.ByObject, or raise the limit",
		})
	}
	return tallies, ctx.Err()
}

func (c *countedCache) count(ctx context.Context, key informerKey) (int, error) {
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
