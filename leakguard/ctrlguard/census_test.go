package ctrlguard

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A listed is a real cache, of a cluster that has three objects of each kind in each namespace, and forbids Secrets.
type listed struct {
	*countedCache
	t     *testing.T
	paths sync.Map // those that were listed
}

func startCache(t *testing.T, opts cache.Options) *listed {
	l := &listed{t: t}
	kinds, mapper := map[string]string{}, meta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"Pod", "ConfigMap", "Service", "Secret"} {
		kinds[strings.ToLower(kind)+"s"] = kind
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind+"List"), meta.RESTScopeNamespace) // as discovery does
	}
	config := serve(t, func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(r.URL.Path, "/")
		kind, namespace, version := kinds[parts[len(parts)-1]], parts[len(parts)-2], "v1"
		switch {
		case kind == "Secret" || r.URL.Query().Has("sendInitialEvents"):
			w.WriteHeader(http.StatusForbidden)
			return
		case r.URL.Query().Has("watch"):
			<-r.Context().Done()
			return
		case strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata"):
			kind, version = "PartialObjectMetadata", "meta.k8s.io/v1"
		}
		l.paths.Store(r.URL.Path, true)
		var items []string
		for i := range 3 {
			items = append(items, fmt.Sprintf(`{"metadata":{"namespace":%q,"name":"o%d"}}`, namespace, i))
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"1"},"items":[%s]}`, version, kind, strings.Join(items, ","))
	})
	opts.Mapper = mapper
	c, err := CountObjects(nil)(config, opts)
	must(t, err)
	l.countedCache = c.(*countedCache)
	go func() { _ = c.Start(t.Context()) }()
	c.WaitForCacheSync(t.Context())
	return l
}

func (l *listed) wantCounts(want map[string]float64) {
	l.t.Helper()
	tallies, err := l.census().Take(l.t.Context())
	got := map[string]float64{}
	for _, tally := range tallies {
		got[tally.Group] = tally.Amount
	}
	if err != nil || !maps.Equal(got, want) {
		l.t.Errorf("Take = %v, %v; want %v", got, err, want)
	}
}

func TestCensusSumsInformersByKind(t *testing.T) {
	ctx, c := t.Context(), startCache(t, cache.Options{})
	c.wantCounts(nil)

	must(t, client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: "a", Name: "none"}, &corev1.Pod{})))
	must(t, c.List(ctx, &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}))
	_, err := c.GetInformer(ctx, &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}})
	must(t, err)
	_, err = c.GetInformerForKind(ctx, corev1.SchemeGroupVersion.WithKind("Service"))
	must(t, err)
	_, err = c.GetInformer(ctx, &corev1.Secret{}, cache.BlockUntilSynced(false)) // it never syncs
	must(t, err)
	c.wantCounts(map[string]float64{"v1 Pod": 6, "v1 ConfigMap": 3, "v1 Service": 3})

	must(t, c.RemoveInformer(ctx, &corev1.Pod{}))
	c.wantCounts(map[string]float64{"v1 Pod": 3, "v1 ConfigMap": 3, "v1 Service": 3})
}

func TestCensusCopiesNothing(t *testing.T) {
	for name, opts := range map[string]cache.Options{"everywhere": {}, "in namespaces": {DefaultNamespaces: map[string]cache.Config{"a": {}, "b": {}}}} {
		ctx, c := t.Context(), startCache(t, opts)
		for _, object := range []client.Object{&corev1.Pod{}, &corev1.Service{}, &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}} {
			_, err := c.GetInformer(ctx, object)
			must(t, err)
		}
		quote, cost := c.census().Cost.Quote(), math.Inf(1)
		for range 20 { // the least, since other goroutines allocate too
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := c.census().Take(ctx)
			runtime.ReadMemStats(&after)
			must(t, err)
			cost = min(cost, float64(after.TotalAlloc-before.TotalAlloc))
		}
		t.Logf("%s: quoted at %+v, and allocates %.0f bytes", name, quote, cost)
		if listed := c.listed.Load(); listed > 0 || quote.Partial || quote.Bytes > 2*cost || quote.Bytes < cost/2 {
			t.Errorf("%s: it listed %d objects, or its quote is wrong", name, listed)
		}
	}
}

func TestCensusStartsNoInformerInAnotherNamespace(t *testing.T) {
	ctx, c := t.Context(), startCache(t, cache.Options{DefaultNamespaces: map[string]cache.Config{"a": {}, "b": {}}})
	must(t, c.Get(ctx, client.ObjectKey{Namespace: "a", Name: "o1"}, &corev1.Pod{}))
	c.wantCounts(map[string]float64{"v1 Pod": 3})
	if _, ok := c.paths.Load("/api/v1/namespaces/b/pods"); ok {
		t.Error("the census listed namespace b")
	}
	must(t, c.List(ctx, &corev1.PodList{}))
	c.wantCounts(map[string]float64{"v1 Pod": 6})
}

func TestCensusStartsNoInformerBesideThatOfTheOtherNamespaces(t *testing.T) {
	ctx, c := t.Context(), startCache(t, cache.Options{DefaultNamespaces: map[string]cache.Config{"a": {}, cache.AllNamespaces: {}}})
	must(t, client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: "other", Name: "o1"}, &corev1.Pod{})))
	if keys := c.keys(); len(keys) > 0 {
		t.Errorf("the census would list %v, and so start the informer of namespace a", keys)
	}
	must(t, c.List(ctx, &corev1.PodList{}))
	c.wantCounts(map[string]float64{"v1 Pod": 6})
}
