package cases

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
	"github.com/leakguard/go-leakguard/leakguard/promguard"
)

func metricLabel() zoo.Case {
	return zoo.Case{
		Name:   "metric-label",
		About:  "a metric is labelled by node name; a busier family has thousands of series, but no new ones",
		Limits: memoryBudget(128 * miB),
		Setup: func(e *zoo.Env) error {
			drains := prometheus.NewHistogramVec(
				prometheus.HistogramOpts{Name: "drain_duration_seconds", Help: "Time to drain a node."},
				[]string{"action", "node"})
			requests := prometheus.NewCounterVec(
				prometheus.CounterOpts{Name: "api_requests_total", Help: "Requests to the API."},
				[]string{"namespace", "code"})
			registry := prometheus.NewRegistry()
			registry.MustRegister(drains, requests)
			e.Census(promguard.NewCensus(registry))

			e.Garbage(heavyGarbage / 2)
			e.Every(time.Second, func(context.Context) error {
				for range 4 {
					recordDrain(drains, fmt.Sprintf("node-%012x.compute.internal", rand.Int64N(1<<48)))
				}
				return nil
			})
			e.Every(time.Second, func(context.Context) error {
				for range 40 {
					recordRequest(requests)
				}
				return nil
			})
			return nil
		},
	}
}

func recordDrain(drains *prometheus.HistogramVec, node string) {
	drains.WithLabelValues("cordon-and-drain", node).Observe(rand.ExpFloat64()) //zoo:guilty
}

//zoo:innocent
func recordRequest(requests *prometheus.CounterVec) {
	requests.WithLabelValues("team-"+strconv.Itoa(rand.N(1000)), strconv.Itoa(200+100*rand.N(4))).Inc()
}
