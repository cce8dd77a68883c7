package leakguard

import (
	"context"

	"github.com/leakguard/go-leakguard/internal/convert"
	"github.com/leakguard/go-leakguard/internal/engine"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/restart"
	"github.com/leakguard/go-leakguard/internal/sample"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// The engine works with the types of package model, which have the same shape as the public ones.

// engineConfig converts options whose defaults have been filled in. The engine closes the target.
func (o *Options) engineConfig() engine.Config { return o.engineConfigFor(self.Open(o.Holders)) }

// engineConfigIn is for the process that the leakguard command has put in ctx, or else for this one.
func (o *Options) engineConfigIn(ctx context.Context) engine.Config {
	if t, ok := target.FromContext(ctx); ok {
		t.Holders = o.Holders
		return o.engineConfigFor(t)
	}
	return o.engineConfig()
}

func (o *Options) engineConfigFor(t target.Target) engine.Config {
	c := engine.Config{
		Interval: o.Interval, Speedup: model.Speedup(o.Speedup), Caution: o.Caution, Limits: map[model.Resource]float64{},
		Target: t, OwnPackages: o.OwnPackages, DisableTrace: o.DisableTrace,
		Dir: o.Dir, Evidence: evidence.Config{MaxBundles: o.MaxBundles, MaxBytes: o.MaxEvidenceBytes},
		Logger: o.Logger, OnEvent: listener(o.OnEvent), Restart: restart.Options(o.Restart),
		NewCause: func(f model.Finding) error { return &RestartError{convert.To[Finding](f)} },
	}
	for r, limit := range o.Limits {
		c.Limits[model.Resource(r)] = limit
	}
	for _, g := range o.Gauges {
		c.Gauges = append(c.Gauges, sample.Gauge{Resource: model.Resource(g.resource()), Unit: model.Unit(g.Unit), Read: g.Read})
	}
	for _, census := range o.Censuses {
		c.Censuses = append(c.Censuses, model.Census{
			Name: census.Name, Resources: convert.To[[]model.Resource](census.Resources), Cost: census.Cost,
			Take: func(ctx context.Context) ([]model.Tally, error) {
				tallies, err := census.Take(ctx)
				return convert.To[[]model.Tally](tallies), err
			},
		})
	}
	return c
}

func listener(fn func(context.Context, Event)) func(context.Context, model.Event) {
	if fn == nil {
		return nil
	}
	return func(ctx context.Context, e model.Event) { fn(ctx, convert.To[Event](e)) }
}
