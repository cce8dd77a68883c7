package promguard

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leakguard/go-leakguard/internal/metric"
	"github.com/leakguard/go-leakguard/leakguard"
)

// NewCollector returns a collector of the guard's findings and health. A scrape
// reads the latest snapshot, and never waits for the guard.
//
// To put two guards in one registry, give each a label with
// [prometheus.WrapRegistererWith].
func NewCollector(guard *leakguard.Guard) prometheus.Collector {
	if guard == nil {
		return invalid{errors.New("promguard: NewCollector needs the guard that leakguard.Start returned, not nil")}
	}
	return newCollector(guard.Status)
}

type collector struct {
	status  func() leakguard.Status
	metrics []metric.Metric
	descs   []*prometheus.Desc // one for each metric
}

func newCollector(status func() leakguard.Status) *collector {
	c := &collector{status: status, metrics: metric.All()}
	for _, m := range c.metrics {
		var labels []string
		for _, l := range m.Labels {
			labels = append(labels, l.Prometheus)
		}
		c.descs = append(c.descs, prometheus.NewDesc(m.Prometheus, m.Help, labels, nil))
	}
	return c
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, d := range c.descs {
		ch <- d
	}
}

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	status := c.status()
	for i, m := range c.metrics {
		kind := prometheus.GaugeValue
		if m.Counter {
			kind = prometheus.CounterValue
		}
		m.Read(&status, func(value float64, labels ...string) {
			series, err := prometheus.NewConstMetric(c.descs[i], kind, value, labels...)
			if err != nil {
				series = prometheus.NewInvalidMetric(c.descs[i], err)
			}
			ch <- series
		})
	}
}

// invalid is a collector whose registration fails with a reason.
type invalid struct{ err error }

func (c invalid) Describe(ch chan<- *prometheus.Desc) { ch <- prometheus.NewInvalidDesc(c.err) }
func (invalid) Collect(chan<- prometheus.Metric)      {}
