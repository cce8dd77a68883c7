package promguard

import (
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/leakguard/go-leakguard/leakguard"
)

// A vector registers a family of n metrics. Its first few labels have a value for each, and the others have five.
type vector func(r prometheus.Registerer, name string, labels, n, unique int)

func vectorOf[V interface {
	prometheus.Collector
	WithLabelValues(...string) M
}, M any](newVec func(name string, labels []string) V) vector {
	return func(r prometheus.Registerer, name string, labels, n, unique int) {
		vec, values := newVec(name, []string{"a", "b", "c", "d"}[:labels]), make([]string, labels)
		r.MustRegister(vec)
		for i := range n {
			for l := range values {
				if values[l] = strconv.Itoa(i % 5); l < unique {
					values[l] = "object-" + strconv.Itoa(i)
				}
			}
			vec.WithLabelValues(values...)
		}
	}
}

var vectors = map[string]vector{
	"counter": vectorOf(func(name string, labels []string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name}, labels)
	}),
	"gauge": vectorOf(func(name string, labels []string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name}, labels)
	}),
	"histogram": vectorOf(func(name string, labels []string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name}, labels)
	}),
	"summary": vectorOf(func(name string, labels []string) *prometheus.SummaryVec {
		return prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: name}, labels)
	}),
	"quantiles": vectorOf(func(name string, labels []string) *prometheus.SummaryVec {
		return prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: name, Objectives: map[float64]float64{0.5: 0.05}, AgeBuckets: 1, BufCap: 1}, labels)
	}),
}

// registries each get n sets of label values.
func registries(t testing.TB, n int) map[string]func(*prometheus.Registry) {
	families := func(count, labels, unique int) func(*prometheus.Registry) {
		return func(r *prometheus.Registry) {
			for i := range count {
				vectors["counter"](r, fmt.Sprint("family_", i), labels, n/count, unique)
			}
		}
	}
	all := map[string]func(*prometheus.Registry){
		"20 families": families(20, 3, 1), "200 families": families(200, 3, 3), "1000 families": families(1000, 2, 1),
		"wrapped": func(r *prometheus.Registry) {
			vectors["counter"](prometheus.WrapRegistererWith(prometheus.Labels{"shard": "1"}, r), "leaky", 1, n, 1)
		},
		"registered one by one": func(r *prometheus.Registry) {
			for i := range n {
				r.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "leaky", ConstLabels: prometheus.Labels{"a": strconv.Itoa(i)}}))
			}
		},
		"default collectors": func(r *prometheus.Registry) {
			r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
			vectors["counter"](r, "leaky", 2, n, 1)
		},
		"controller": func(r *prometheus.Registry) {
			guard, err := leakguard.Start(t.Context(), leakguard.Options{Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(guard.Stop)
			r.MustRegister(NewCollector(guard), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
				collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(collectors.MetricsAll)))
			for i := range 25 {
				vectors["histogram"](r, fmt.Sprint("steady_", i), 2, 5, 0)
			}
			vectors["counter"](r, "leaky", 2, n, 1)
		},
	}
	for kind, vector := range vectors {
		all[kind+", 1 label"] = func(r *prometheus.Registry) { vector(r, "leaky", 1, n, 1) }
		all[kind+", 4 labels"] = func(r *prometheus.Registry) { vector(r, "leaky", 4, n, 2) }
	}
	return all
}

func allocatedBy(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// cost is the least of a few first takes, since other goroutines allocate too.
func cost(t testing.TB, registry *prometheus.Registry) float64 {
	var takes [3]float64
	for i := range takes {
		census := NewCensus(registry)
		takes[i] = allocatedBy(func() { take(t, census) })
	}
	return slices.Min(takes[:])
}

func TestQuoteIsWithinTwiceTheCost(t *testing.T) {
	for name, fill := range registries(t, 6000) {
		registry := prometheus.NewRegistry()
		fill(registry)
		quote, cost := NewCensus(registry).Cost.Quote(), cost(t, registry)
		t.Logf("%s: quoted at %.2f of its cost", name, quote.Bytes/cost)
		if quote.Partial || quote.Bytes > 2*cost || quote.Bytes < cost/2 {
			t.Errorf("%s: the first take is quoted at %+v, and allocates %.0f bytes", name, quote, cost)
		}
	}
}

func TestCostDoesNotGrowWithTheSeries(t *testing.T) {
	for kind, vector := range vectors {
		few, many := prometheus.NewRegistry(), prometheus.NewRegistry()
		vector(few, "leaky", 3, mostHashes, 2)
		vector(many, "leaky", 3, 5*mostHashes, 2)
		// Anything at all for each metric would be 8 bytes.
		if few, many := cost(t, few), cost(t, many); many-few > 4*mostHashes {
			t.Errorf("%s: %.0f bytes for few metrics, and %.0f for five times as many", kind, few, many)
		}
	}
}

func TestQuoteOfTheApplicationsCollectorIsPartial(t *testing.T) {
	registry, desc := prometheus.NewRegistry(), prometheus.NewDesc("pods", "", []string{"pod"}, nil)
	registry.MustRegister(unchecked(func(ch chan<- prometheus.Metric) {
		for i := range 2000 {
			ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, 1, strconv.Itoa(i))
		}
	}))
	census := NewCensus(registry)
	take(t, census)
	if quote, cost := census.Cost.Quote(), cost(t, registry); !quote.Partial || quote.Bytes > 2*cost || quote.Bytes < cost/2 {
		t.Errorf("the second take is quoted at %+v, and allocates %.0f bytes", quote, cost)
	}
}

// BenchmarkCensus counts 100,000 sets of label values. A take holds no more at once than the B/op that it allocates in all.
func BenchmarkCensus(b *testing.B) {
	all := registries(b, 100_000)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b.Run(name, func(b *testing.B) {
			registry := prometheus.NewRegistry()
			all[name](registry)
			census := NewCensus(registry)
			quote := census.Cost.Quote()
			live := func() float64 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.GC() // empties the pools
				runtime.ReadMemStats(&stats)
				return float64(stats.HeapAlloc)
			}
			// The last collector runs when all the others have been counted.
			before, held := live(), 0.0
			registry.MustRegister(unchecked(func(chan<- prometheus.Metric) {
				if held == 0 {
					held = live() - before
				}
			}))
			take(b, census)
			b.ReportAllocs()
			for b.Loop() {
				take(b, census)
			}
			b.ReportMetric(held, "held-B")
			b.ReportMetric(quote.Bytes, "quoted-B")
		})
	}
}
