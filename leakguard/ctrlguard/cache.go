package ctrlguard

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// CountObjects lets [Run] count the manager's cached objects by group, version and
// kind. It is optional, and goes in the manager's options:
//
//	NewCache: ctrlguard.CountObjects(cache.New),
//
// Holders name a store by its Go type, so this adds the most where objects are
// unstructured, or where the search for holders is off. It needs no list of kinds,
// sees the informers that a stray Get starts, and starts none itself. Nil means [cache.New].
// If the cache has other wrappers, this must be the outermost.
func CountObjects(newCache cache.NewCacheFunc) cache.NewCacheFunc {
	if newCache == nil {
		newCache = cache.New
	}
	return func(config *rest.Config, opts cache.Options) (cache.Cache, error) {
		inner, err := newCache(config, opts)
		if err != nil {
			return nil, err
		}
		c := &countedCache{Cache: inner, scheme: opts.Scheme, defaultNamespaces: opts.DefaultNamespaces, namespaces: map[schema.GroupVersionKind]map[string]cache.Config{}}
		if c.scheme == nil {
			c.scheme = scheme.Scheme
		}
		for object, by := range opts.ByObject {
			if kind, ok := c.kindOf(object); ok && by.Namespaces != nil {
				c.namespaces[kind.GroupVersionKind] = by.Namespaces
			}
		}
		return c, nil
	}
}

// A countedCache notes which informers its calls have started. Before v0.20,
// controller-runtime has no hook that shows them being made.
type countedCache struct {
	cache.Cache
	scheme *runtime.Scheme
	// A namespace that is named in the options has informers of its own.
	defaultNamespaces map[string]cache.Config
	namespaces        map[schema.GroupVersionKind]map[string]cache.Config

	// informers is a set of informerKey.
	informers sync.Map
	// removing keeps a count from starting an informer again that has just been removed.
	removing sync.Mutex
	// listed is how many objects the last census had to list.
	listed atomic.Int64
}

// A form is how objects are decoded. Each form of a kind has an informer of its own.
type form uint8

const (
	typedForm form = iota
	unstructuredForm
	metadataForm
)

type cachedKind struct {
	schema.GroupVersionKind
	form form
}

type informerKey struct {
	cachedKind
	// namespace is empty if the kind is cached wherever the cache looks.
	namespace string
}

func (c *countedCache) kindOf(object runtime.Object) (kind cachedKind, ok bool) {
	gvk, err := apiutil.GVKForObject(object, c.scheme)
	if _, isList := object.(client.ObjectList); isList {
		if _, isObject := object.(client.Object); !isObject {
			gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
		}
	}
	kind.GroupVersionKind = gvk
	switch object.(type) {
	case runtime.Unstructured:
		kind.form = unstructuredForm
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		kind.form = metadataForm
	}
	return kind, err == nil
}

// note records the informer behind a call that has succeeded.
func (c *countedCache) note(kind cachedKind, namespace string) {
	named, ok := c.namespaces[kind.GroupVersionKind]
	if !ok {
		named = c.defaultNamespaces
	}
	if _, own := named[namespace]; !own {
		if _, others := named[cache.AllNamespaces]; others && len(named) > 1 && namespace != "" {
			return // listing the other namespaces would start the informers of the named ones
		}
		namespace = ""
	}
	key := informerKey{kind, namespace}
	if _, known := c.informers.Load(key); !known {
		c.informers.Store(key, struct{}{})
	}
}

func (c *countedCache) noteObject(object runtime.Object, namespace string, err error) {
	if kind, ok := c.kindOf(object); ok && err == nil {
		c.note(kind, namespace)
	}
}

func (c *countedCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	err := c.Cache.Get(ctx, key, object, opts...)
	c.noteObject(object, key.Namespace, client.IgnoreNotFound(err))
	return err
}

func (c *countedCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	err := c.Cache.List(ctx, list, opts...)
	c.noteObject(list, new(client.ListOptions).ApplyOptions(opts).Namespace, err)
	return err
}

func (c *countedCache) GetInformer(ctx context.Context, object client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, object, opts...)
	c.noteObject(object, "", err)
	return informer, err
}

func (c *countedCache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformerForKind(ctx, gvk, opts...)
	if err == nil {
		c.note(cachedKind{gvk, typedForm}, "")
	}
	return informer, err
}

func (c *countedCache) IndexField(ctx context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	err := c.Cache.IndexField(ctx, object, field, extract)
	c.noteObject(object, "", err)
	return err
}

func (c *countedCache) RemoveInformer(ctx context.Context, object client.Object) error {
	c.removing.Lock()
	defer c.removing.Unlock()
	if kind, ok := c.kindOf(object); ok {
		for _, key := range c.keys() {
			if key.cachedKind == kind {
				c.informers.Delete(key)
			}
		}
	}
	return c.Cache.RemoveInformer(ctx, object)
}

func (c *countedCache) keys() (keys []informerKey) {
	for key := range c.informers.Range {
		keys = append(keys, key.(informerKey))
	}
	return keys
}

func (k cachedKind) String() string { return fmt.Sprint(k.GroupVersion(), " ", k.Kind) }
