package promguard

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"

	"github.com/leakguard/go-leakguard/leakguard"
)

// An unchecked collector describes nothing.
type unchecked func(chan<- prometheus.Metric)

func (unchecked) Describe(chan<- *prometheus.Desc)      {}
func (u unchecked) Collect(ch chan<- prometheus.Metric) { u(ch) }

func constGauge(name, pod string) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc(name, "", []string{"pod"}, nil), prometheus.GaugeValue, 1, pod)
}

func take(t testing.TB, c leakguard.Census) []leakguard.Tally {
	t.Helper()
	tallies, err := c.Take(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return tallies
}

func TestStreamShowsWhatGatherDoes(t *testing.T) {
	registry, nested, second := prometheus.NewRegistry(), prometheus.NewRegistry(), prometheus.NewRegistry()
	for kind, vector := range vectors {
		vector(registry, kind, 3, 40, 1)
		for _, tenant := range []string{"a", "b"} {
			labelled := prometheus.WrapRegistererWith(prometheus.Labels{"tenant": tenant}, nested)
			vector(prometheus.WrapRegistererWithPrefix("inner_", prometheus.WrapRegistererWithPrefix("outer_", labelled)), kind, 1, 1, 1)
		}
	}
	exemplars := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "exemplars"}, []string{"n"})
	exemplars.WithLabelValues("1").(prometheus.ExemplarObserver).ObserveWithExemplar(1e9, prometheus.Labels{"trace": "t"})
	exemplars.WithLabelValues("2").Observe(1)
	shapes := prometheus.NewDesc("shapes", "", []string{"n"}, nil)
	registry.MustRegister(nested, exemplars, collectors.NewGoCollector(), unchecked(func(ch chan<- prometheus.Metric) {
		ch <- constGauge("pods", "a")
		ch <- prometheus.MustNewConstHistogram(shapes, 0, 0, map[float64]uint64{1: 0}, "1")
		ch <- prometheus.MustNewConstHistogram(shapes, 0, 0, map[float64]uint64{1: 0, 2: 0}, "2")
		ch <- prometheus.NewMetricWithTimestamp(time.Now(), constGauge("pods", "b"))
	}))
	second.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "second"}, func() float64 { return 1 }))

	for name, g := range map[string]prometheus.Gatherer{
		"a registry": registry, "several": prometheus.Gatherers{registry, second}, "one that is embedded": struct{ *prometheus.Registry }{registry},
	} {
		streamed, gathered := NewCensus(g), NewCensus(prometheus.GathererFunc(g.Gather))
		if streamed.Cost == nil || gathered.Cost != nil {
			t.Errorf("%s: only a stream has a known cost, not %v and %v", name, streamed.Cost, gathered.Cost)
		}
		if got, want := take(t, streamed), take(t, gathered); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", name, got, want)
		}
	}
}

// A brokenMetric has the name of a metric, and writes what it likes.
type brokenMetric struct {
	prometheus.Metric
	write func() error
}

func (b brokenMetric) Write(*dto.Metric) error { return b.write() }

func TestStreamSurvivesABrokenCollector(t *testing.T) {
	const secret = "hunter2"
	sends := func(m prometheus.Metric) unchecked {
		return func(ch chan<- prometheus.Metric) {
			for range 2 * queueLength {
				ch <- m
			}
		}
	}
	for name, broken := range map[string]unchecked{
		"it panics":             func(chan<- prometheus.Metric) { panic("no") },
		"it exits":              func(chan<- prometheus.Metric) { runtime.Goexit() },
		"a label is not UTF-8":  func(ch chan<- prometheus.Metric) { ch <- constGauge("bad", secret+"\xff") },
		"a nil metric":          sends(nil),
		"an invalid metric":     sends(prometheus.NewInvalidMetric(prometheus.NewDesc("bad", "", nil, nil), errors.New(secret))),
		"an invalid descriptor": sends(prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(errors.New(secret)), nil)),
		"no descriptor":         sends(prometheus.NewInvalidMetric(nil, nil)),
		"a metric panics":       sends(brokenMetric{constGauge("bad", ""), func() error { panic(secret) }}),
		"a metric is empty":     sends(brokenMetric{constGauge("bad", ""), func() error { return nil }}),
	} {
		t.Run(name, func(t *testing.T) {
			registry := prometheus.NewRegistry()
			registry.MustRegister(broken)
			prometheus.WrapRegistererWithPrefix("wrapped_", registry).MustRegister(broken)
			census := NewCensus(registry)
			if _, err := census.Take(t.Context()); err == nil || strings.Contains(err.Error(), secret) {
				t.Errorf("with no other collector: %v", err)
			}
			registry.MustRegister(unchecked(func(ch chan<- prometheus.Metric) { ch <- constGauge("after", "a") }))
			if got := take(t, census); !slices.Equal(got, []leakguard.Tally{{Group: "after", Amount: 1}}) {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestSlowCollectorsWaitTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 2 * time.Second
		registry := prometheus.NewRegistry()
		for _, pod := range []string{"a", "b", "c"} {
			registry.MustRegister(unchecked(func(ch chan<- prometheus.Metric) {
				time.Sleep(each)
				ch <- constGauge("pods", pod)
			}))
		}
		began := time.Now()
		if got := tallyOf(t, NewCensus(registry), "pods"); got.Amount != 3 || time.Since(began) >= 2*each {
			t.Errorf("after %v: %+v", time.Since(began), got)
		}
	})
}

func TestACollectorMayRegisterAMetric(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(unchecked(func(chan<- prometheus.Metric) {
		_ = registry.Register(prometheus.NewGauge(prometheus.GaugeOpts{Name: "lazy"}))
	}))
	census := NewCensus(registry)
	take(t, census)
	tallyOf(t, census, "lazy")
}

func TestCensusNamesTheLabelAmongManyValues(t *testing.T) {
	type row = [3]string // name, node, uid
	id := strconv.Itoa
	for name, c := range map[string]struct {
		before, added func(i int) row
		want          []string
	}{
		"a large label gains":         {func(i int) row { return row{id(i / 4), id(i % 4), ""} }, func(i int) row { return row{"new" + id(i), id(i % 5), ""} }, []string{"name"}},
		"a small one beside it gains": {func(i int) row { return row{id(i), "", ""} }, func(i int) row { return row{"0", id(i % 30), ""} }, []string{"node"}},
		"two gain together":           {func(i int) row { return row{id(i), "", "u" + id(i)} }, func(i int) row { return row{"new" + id(i), "", "v" + id(i)} }, []string{"name", "uid"}},
	} {
		registry := prometheus.NewRegistry()
		vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "g"}, []string{"name", "node", "uid"})
		registry.MustRegister(vec)
		fill := func(n int, values func(int) row) {
			for i := range n {
				r := values(i)
				vec.WithLabelValues(r[:]...)
			}
		}
		census := NewCensus(registry)
		fill(20000, c.before)
		take(t, census)
		fill(10000, c.added)
		if got, want := tallyOf(t, census, "g"), `drop the label "`+strings.Join(c.want, `" and "`)+`"`; got.Advice != want {
			t.Errorf("%s: got %+v, want %s", name, got, want)
		}
	}
}

func TestSketchError(t *testing.T) {
	for budget, tolerance := range map[int]float64{sketchBudget: 0.1, 0: 0.4} { // three standard errors
		for _, n := range []int{fewestHashes, mostHashes, mostHashes + 1, 5000, 100000} {
			var s sketch
			left := budget
			for i := range 2 * n {
				s.add(fmt.Sprint("pod-", i%n), &left)
			}
			exact := n <= fewestHashes || (budget > 0 && n <= mostHashes)
			if ratio := float64(s.count()) / float64(n); s.estimated == exact || (exact && ratio != 1) || ratio < 1-tolerance || ratio > 1+tolerance {
				t.Errorf("with a budget of %d, %d values are counted as %d, estimated %t", budget, n, s.count(), s.estimated)
			}
		}
	}
}

// The census works without these, but copies more.
func TestClientInternalsAreAsExpected(t *testing.T) {
	registry := prometheus.NewRegistry()
	vectors["counter"](prometheus.WrapRegistererWithPrefix("p_", registry), "c", 1, 3, 1)
	var parts []part
	part{Collector: registry}.each(true, func(p part) { parts = append(parts, p) })
	if len(parts) != 1 || clientType(reflect.TypeOf(parts[0].Collector)) != "CounterVec" || !canReadDescs() {
		t.Fatalf("the parts are %v, and descriptors can be read: %t", parts, canReadDescs())
	}
	if n, _ := vectorLength(parts[0].Collector); n != 3 {
		t.Errorf("the vector's length is %d, want 3", n)
	}
}
