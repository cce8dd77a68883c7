package ctrlguard

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/leakguard/go-leakguard/internal/unexported"
)

// This file has all that is read of controller-runtime's and client-go's unexported
// fields. A function that does not find what it expects returns nothing.

// managerField returns a field of controller-runtime's manager, which may be embedded in others.
func managerField[T any](mgr manager.Manager, name string) (value T) {
	const mostWrappers = 8
	for range mostWrappers {
		v := reflect.ValueOf(mgr)
		if field := unexported.Field[T](v, name); field != nil {
			return *field
		}
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			break
		}
		field, ok := v.Type().FieldByName("Manager")
		if !ok {
			break
		}
		inner, err := v.FieldByIndexErr(field.Index)
		if err != nil || !inner.CanInterface() {
			break
		}
		mgr, _ = inner.Interface().(manager.Manager)
	}
	return value
}

// readinessChecks returns those of a manager that has started, when they no longer change.
func readinessChecks(mgr manager.Manager) map[string]healthz.Checker {
	if handler := managerField[*healthz.Handler](mgr, "readyzHandler"); handler != nil {
		return handler.Checks
	}
	return nil
}

// metricsPatterns returns those of the metrics server's extra handlers.
func metricsPatterns(mgr manager.Manager) []string {
	server := reflect.ValueOf(managerField[metricsserver.Server](mgr, "metricsServer"))
	mu, options := unexported.Field[sync.RWMutex](server, "mu"), unexported.Field[metricsserver.Options](server, "options")
	if mu == nil || options == nil {
		return nil
	}
	mu.RLock()
	defer mu.RUnlock()
	return slices.Sorted(maps.Keys(options.ExtraHandlers))
}

// storeLength returns the number of an informer's objects. A store's methods all copy a list of them.
func storeLength(informer cache.Informer) (n int, ok bool) {
	if several := unexported.Field[map[string]cache.Informer](reflect.ValueOf(informer), "namespaceToInformer"); several != nil {
		for _, one := range *several {
			more, ok := storeLength(one)
			if !ok {
				return 0, false
			}
			n += more
		}
		return n, true
	}
	shared, ok := informer.(toolscache.SharedInformer)
	if !ok {
		return 0, false
	}
	storage := unexported.Field[toolscache.ThreadSafeStore](reflect.ValueOf(shared.GetStore()), "cacheStorage")
	if storage == nil {
		return 0, false
	}
	v := reflect.ValueOf(*storage)
	mu, items := unexported.Field[sync.RWMutex](v, "lock"), unexported.Value(v, "items")
	if mu == nil || items.Kind() != reflect.Map {
		return 0, false
	}
	mu.RLock()
	defer mu.RUnlock()
	return items.Len(), true
}
