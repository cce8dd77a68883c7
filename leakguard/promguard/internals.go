package promguard

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/leakguard/go-leakguard/internal/unexported"
)

// This file has all that is read of client_golang's unexported fields. Its API gives a
// metric's name only in a formatted string, and its labels only with a copy of its values.
// Each function reports whether it found what it expects, and its caller has another way.

var (
	descType   = reflect.TypeFor[prometheus.Desc]()
	clientPath = descType.PkgPath()
	descName   = fieldIndex[string](descType, "fqName")
	descErr    = fieldIndex[error](descType, "err")
)

// fieldIndex returns the position of a struct's own field, or -1 unless it is a T.
func fieldIndex[T any](t reflect.Type, name string) int {
	if f, ok := t.FieldByName(name); ok && len(f.Index) == 1 && f.Type == reflect.TypeFor[T]() {
		return f.Index[0]
	}
	return -1
}

func canReadDescs() bool { return descName >= 0 && descErr >= 0 }

// readDesc returns a descriptor's name, and what is wrong with it. It needs canReadDescs.
func readDesc(d *prometheus.Desc) (string, error) {
	v := reflect.ValueOf(d).Elem()
	return v.Field(descName).String(), *unexported.Address[error](v.Field(descErr))
}

// clientType returns the name of the struct that t points to, if client_golang defines it.
func clientType(t reflect.Type) string {
	if t.Kind() != reflect.Pointer || t.Elem().PkgPath() != clientPath {
		return ""
	}
	return t.Elem().Name()
}

// A labelReader reads the labels of the metrics that vectors hold, which never change.
type labelReader struct {
	// Metrics come in runs of one type. index is that of its field, or -1.
	last  reflect.Type
	index int
	// single is set for a type that always has one series.
	single bool
}

func (r *labelReader) read(m prometheus.Metric) (labels []*dto.LabelPair, ok bool) {
	v := reflect.ValueOf(m)
	if t := v.Type(); t != r.last {
		r.last, r.index = t, -1
		name := clientType(t)
		if r.single = name == "counter" || name == "gauge"; r.single || name == "histogram" || name == "summary" || name == "noObjectivesSummary" {
			r.index = fieldIndex[[]*dto.LabelPair](t.Elem(), "labelPairs")
		}
	}
	if r.index < 0 {
		return nil, false
	}
	return *unexported.Address[[]*dto.LabelPair](v.Elem().Field(r.index)), true
}

// asMetric returns a collector that is a lone metric, such as a Counter.
func (r *labelReader) asMetric(c prometheus.Collector) (prometheus.Metric, bool) {
	m, ok := c.(prometheus.Metric)
	if ok {
		_, ok = r.read(m)
	}
	return m, ok
}

// Up to mostOrdered collectors come in a fixed order, so that the same sketches get the budget in each take.
const mostOrdered = 2048

// registered returns a registry's collectors. Registry.Collect, unlike Gather, holds
// the registry's lock while they run, so one that registers a metric would deadlock every scrape.
// Unless wait is set, it gives up if the lock is taken.
func registered(c prometheus.Collector, wait bool) (all []prometheus.Collector, ok bool) {
	if _, ok := c.(*prometheus.Registry); !ok {
		return nil, false
	}
	v := reflect.ValueOf(c)
	mu := unexported.Field[sync.RWMutex](v, "mtx")
	checked := unexported.Field[map[uint64]prometheus.Collector](v, "collectorsByID")
	unchecked := unexported.Field[[]prometheus.Collector](v, "uncheckedCollectors")
	switch {
	case mu == nil || checked == nil || unchecked == nil:
		return nil, false
	case wait:
		mu.RLock()
	case !mu.TryRLock():
		return nil, false
	}
	defer mu.RUnlock()
	all = make([]prometheus.Collector, 0, len(*checked)+len(*unchecked))
	if len(*checked) > mostOrdered {
		all = slices.AppendSeq(all, maps.Values(*checked))
	} else {
		for _, id := range slices.Sorted(maps.Keys(*checked)) {
			all = append(all, (*checked)[id])
		}
	}
	return append(all, *unchecked...), true
}

// unwrap undoes WrapRegistererWith and WrapRegistererWithPrefix. Their collector makes a
// descriptor for each metric, and runs the inner one where no panic can be recovered.
func unwrap(c prometheus.Collector) (inner prometheus.Collector, prefix string, labels prometheus.Labels, ok bool) {
	v := reflect.ValueOf(c)
	if clientType(v.Type()) != "wrappingCollector" {
		return nil, "", nil, false
	}
	i := unexported.Field[prometheus.Collector](v, "wrappedCollector")
	p, l := unexported.Field[string](v, "prefix"), unexported.Field[prometheus.Labels](v, "labels")
	if i == nil || p == nil || l == nil {
		return nil, "", nil, false
	}
	return *i, *p, *l, true
}

// vectorLength returns about how many metrics a vector holds, if its lock is free.
func vectorLength(c prometheus.Collector) (n int, ok bool) {
	v := reflect.ValueOf(c)
	mu, metrics := unexported.Field[sync.RWMutex](v, "mtx"), unexported.Value(v, "metrics")
	if clientType(v.Type()) == "" || mu == nil || metrics.Kind() != reflect.Map || !mu.TryRLock() {
		return 0, false
	}
	defer mu.RUnlock()
	return metrics.Len(), true
}
