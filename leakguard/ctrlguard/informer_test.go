package ctrlguard

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
)

// This test is here because this module is built with both the oldest client-go and the newest.

// A fakeSource lists nothing, and then gives what is added to it.
type fakeSource struct {
	*toolscache.ListWatch
	*watch.FakeWatcher
}

func (fakeSource) IsWatchListSemanticsUnSupported() bool { return true }

func newFakeSource() fakeSource {
	w := watch.NewFake()
	return fakeSource{&toolscache.ListWatch{
		ListFunc:  func(metav1.ListOptions) (apiruntime.Object, error) { return &corev1.ConfigMapList{}, nil },
		WatchFunc: func(metav1.ListOptions) (watch.Interface, error) { return w, nil },
	}, w}
}

func TestInformersStoresAreRecognised(t *testing.T) {
	if err := heapwalk.Supported(); err != nil {
		t.Skip(err)
	}
	type runner interface{ Run(stop <-chan struct{}) }
	object, ignore := &corev1.ConfigMap{}, toolscache.ResourceEventHandlerFuncs{}
	byNamespace := toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc}
	for name, c := range map[string]struct {
		// start returns the store that grows.
		start func(toolscache.ListerWatcher) (toolscache.Store, runner)
		want  bool
	}{
		"NewSharedIndexInformer": {func(source toolscache.ListerWatcher) (toolscache.Store, runner) {
			informer := toolscache.NewSharedIndexInformer(source, object, 0, byNamespace)
			return informer.GetStore(), informer
		}, true},
		"NewInformerWithOptions": {func(source toolscache.ListerWatcher) (toolscache.Store, runner) {
			return toolscache.NewInformerWithOptions(toolscache.InformerOptions{ListerWatcher: source, ObjectType: object, Handler: ignore})
		}, true},
		"NewIndexerInformer": {func(source toolscache.ListerWatcher) (toolscache.Store, runner) {
			return toolscache.NewIndexerInformer(source, object, 0, ignore, byNamespace) //nolint:staticcheck // controllers still use it
		}, true},
		"a store that a handler fills": {func(source toolscache.ListerWatcher) (toolscache.Store, runner) {
			var informers toolscache.Store
			var informer runner
			own := toolscache.NewStore(toolscache.MetaNamespaceKeyFunc)
			informers, informer = toolscache.NewInformerWithOptions(toolscache.InformerOptions{
				ListerWatcher: source, ObjectType: object,
				Handler: toolscache.ResourceEventHandlerFuncs{AddFunc: func(added any) { _, _ = informers.Delete(added), own.Add(added) }},
			})
			return own, informer
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			source := newFakeSource()
			store, informer := c.start(source)
			go informer.Run(t.Context().Done())
			finder := heapwalk.New(heapwalk.Config{Duty: 1, IsUser: func(string) bool { return false }})
			added := 0
			eventually(t, "the store to be a holder", func() bool {
				for range 500 {
					added++
					source.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(added)}, BinaryData: map[string][]byte{"k": make([]byte, 2048)}})
				}
				eventually(t, "the informer", func() bool { return len(store.ListKeys()) == added })
				runtime.GC()
				holders, err := finder.Walk(t.Context())
				must(t, err)
				at := slices.IndexFunc(holders, func(h heapwalk.Holder) bool { return strings.Contains(h.Element, "ConfigMap") })
				if at >= 0 && holders[at].Informer != c.want {
					t.Errorf("the holder is %+v", holders[at])
				}
				return at >= 0
			})
		})
	}
}
