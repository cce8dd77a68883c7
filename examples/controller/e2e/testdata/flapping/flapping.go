// Package flapping has gauges that keep coming near their limits.
package flapping

import (
	"context"
	"fmt"

	"github.com/leakguard/go-leakguard/leakguard"
)

// AddGauges adds one that is tight again and again, one that spikes again and again, and forty that
// become tight together once those have flapped. It prints each of their verdicts.
func AddGauges(o *leakguard.Options) {
	const limit, calm, readsAMinute = 100, 10, 6
	o.Limits = map[leakguard.Resource]float64{}
	add := func(name string, value func(minute int) float64) {
		reads := 0
		o.Limits[leakguard.Resource("app:"+name)] = limit
		o.Gauges = append(o.Gauges, leakguard.Gauge{Name: name, Read: func(context.Context) (float64, error) {
			reads++
			return max(calm, value(reads/readsAMinute)), nil
		}})
	}
	add("pool", func(minute int) float64 { return map[int]float64{0: 101, 12: 101, 28: 101, 44: 101}[minute] })
	add("queue", func(minute int) float64 { return map[int]float64{12: 62, 17: 73, 22: 81}[minute] })
	for i := range 40 {
		add(fmt.Sprint("shard", i), func(minute int) float64 {
			if minute < 48 {
				return calm
			}
			return 101
		})
	}
	o.OnEvent = func(_ context.Context, e leakguard.Event) {
		if e.Kind == leakguard.EventVerdict {
			fmt.Println(e.Finding.Resource, "is", e.Finding.Verdict)
		}
	}
}
