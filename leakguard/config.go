package leakguard

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/leakguard/go-leakguard/internal/convert"
	"github.com/leakguard/go-leakguard/internal/model"
)

// The defaults that [Options] documents.
const (
	defaultInterval         = 10 * time.Second
	defaultJitter           = time.Minute
	defaultDrain            = 5 * time.Second
	defaultShutdownTime     = 30 * time.Second
	defaultMaxRestarts      = 3
	defaultWindow           = time.Hour
	defaultMaxBundles       = 10
	defaultMaxEvidenceBytes = 64 << 20

	minInterval            = time.Millisecond
	minCaution, maxCaution = 0.5, 4
	// maxSpeedup already turns ten minutes into less than one sample.
	maxSpeedup = 1e6
	// maxGaugeName keeps a name fit for a metric label and a termination message.
	maxGaugeName = 128
)

// withDefaults returns checked options with every default filled in, sharing
// nothing that the caller could still change.
func (o Options) withDefaults() (Options, error) {
	if err := errors.Join(o.check(), o.checkNames(), o.Restart.check()); err != nil {
		return Options{}, fmt.Errorf("leakguard: %w", err)
	}
	o.Speedup, o.Caution = cmp.Or(o.Speedup, 1), cmp.Or(o.Caution, 1)
	o.Interval = cmp.Or(o.Interval, max(minInterval, o.scaled(defaultInterval)))
	o.MaxBundles = cmp.Or(o.MaxBundles, defaultMaxBundles)
	o.MaxEvidenceBytes = cmp.Or(o.MaxEvidenceBytes, defaultMaxEvidenceBytes)
	o.Limits = maps.Clone(o.Limits)
	o.OwnPackages = slices.Clone(o.OwnPackages)
	o.Gauges = slices.Clone(o.Gauges)
	for i := range o.Gauges {
		o.Gauges[i].Unit = cmp.Or(o.Gauges[i].Unit, Count)
	}

	r := &o.Restart
	r.Jitter = max(0, cmp.Or(r.Jitter, o.scaled(defaultJitter)))
	r.Drain = max(0, cmp.Or(r.Drain, o.scaled(defaultDrain)))
	r.ShutdownTime = cmp.Or(r.ShutdownTime, o.scaled(defaultShutdownTime))
	r.MaxRestarts = cmp.Or(r.MaxRestarts, defaultMaxRestarts)
	r.Window = cmp.Or(r.Window, o.scaled(defaultWindow))
	return o, nil
}

// scaled applies Speedup to a built-in time.
func (o *Options) scaled(d time.Duration) time.Duration {
	return model.Speedup(o.Speedup).Scale(d)
}

// problems collects everything that is wrong, so that one run shows it all.
type problems []error

func (p *problems) unless(ok bool, format string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Errorf(format, args...))
	}
}

func (o *Options) check() error {
	var p problems
	p.unless(o.Interval == 0 || o.Interval >= minInterval, "Options.Interval is %v; it must be at least %v", o.Interval, minInterval)
	p.unless(o.Speedup == 0 || (o.Speedup >= 1 && o.Speedup <= maxSpeedup), "Options.Speedup is %v; it must be from 1 to %.0f", o.Speedup, maxSpeedup)
	p.unless(o.Caution == 0 || (o.Caution >= minCaution && o.Caution <= maxCaution), "Options.Caution is %v; it must be from %v to %v", o.Caution, minCaution, maxCaution)
	p.unless(o.MaxBundles == 0 || o.MaxBundles >= 2, "Options.MaxBundles is %d; it must be at least 2, for the first and the latest", o.MaxBundles)
	p.unless(o.MaxEvidenceBytes >= 0, "Options.MaxEvidenceBytes is %d; it must not be negative", o.MaxEvidenceBytes)
	p.unless(!slices.Contains(o.OwnPackages, ""), "Options.OwnPackages has an empty prefix, which would match all code")
	return errors.Join(p...)
}

// checkNames checks the gauges, and everything that refers to a resource.
func (o *Options) checkNames() error {
	var p problems
	builtin := model.Builtin()
	known := convert.To[[]Resource](builtin[:])
	for i, g := range o.Gauges {
		p.unless(g.Name != "" && len(g.Name) <= maxGaugeName && utf8.ValidString(g.Name) && !strings.ContainsFunc(g.Name, unicode.IsControl),
			"Options.Gauges[%d].Name is %q; it must be 1 to %d bytes of UTF-8 without control characters", i, g.Name, maxGaugeName)
		p.unless(!slices.Contains(known, g.resource()), "Options.Gauges has two gauges named %q", g.Name)
		p.unless(g.Unit == "" || g.Unit == Count || g.Unit == Bytes, "Options.Gauges[%d].Unit is %q; it must be Count or Bytes", i, g.Unit)
		p.unless(g.Read != nil, "Options.Gauges[%d] (%q) has no Read function", i, g.Name)
		known = append(known, g.resource())
	}
	for _, r := range slices.Sorted(maps.Keys(o.Limits)) {
		limit := o.Limits[r]
		p.unless(slices.Contains(known, r), "Options.Limits names the unknown resource %q; the resources are %q", r, known)
		p.unless(validLimit(limit), "Options.Limits[%q] is %v; it must be positive and finite, or left out", r, limit)
	}
	for i, c := range o.Censuses {
		p.unless(c.Name != "", "Options.Censuses[%d] has no Name", i)
		p.unless(c.Take != nil, "Options.Censuses[%d] (%q) has no Take function", i, c.Name)
		for _, r := range c.Resources {
			p.unless(slices.Contains(known, r), "Options.Censuses[%d] (%q) names the unknown resource %q; the resources are %q", i, c.Name, r, known)
		}
	}
	return errors.Join(p...)
}

func validLimit(limit float64) bool { return limit > 0 && !math.IsInf(limit, 0) }

// units has an entry for each resource.
func (o *Options) units() map[Resource]Unit {
	units := map[Resource]Unit{}
	for _, r := range model.Builtin() {
		units[Resource(r)] = Unit(r.Unit())
	}
	for _, g := range o.Gauges {
		units[g.resource()] = g.Unit
	}
	return units
}

func (r *RestartOptions) check() error {
	var p problems
	p.unless(r.ShutdownTime >= 0, "Options.Restart.ShutdownTime is %v; it must not be negative", r.ShutdownTime)
	p.unless(r.ExitAfter >= 0, "Options.Restart.ExitAfter is %v; it must not be negative", r.ExitAfter)
	p.unless(r.Window >= 0, "Options.Restart.Window is %v; it must not be negative", r.Window)
	p.unless(r.MaxRestarts >= 0, "Options.Restart.MaxRestarts is %d; it must not be negative", r.MaxRestarts)
	p.unless(r.Shutdown != nil || r.DryRun || (r.Permit == nil && r.ExitAfter == 0),
		"Options.Restart has Permit or ExitAfter, which do nothing without Shutdown")
	return errors.Join(p...)
}

func (g Gauge) resource() Resource { return Resource(model.GaugePrefix + g.Name) }
