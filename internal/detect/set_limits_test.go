package detect

import (
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// playLimits samples a host every 10 s, until a restart is asked for or the minutes are over.
// It returns the last finding at index i, and the minute of the restart or 0.
func playLimits(i int, minutes float64, host func(minute float64, s *model.Sample)) (model.Finding, float64) {
	var all []Series
	for _, r := range model.Builtin() {
		all = append(all, Series{Resource: r, Unit: r.Unit()})
	}
	set := NewSet(all, Config{Caution: 1, Speedup: 1}, time.Unix(0, 0))
	for t := 0.0; t <= minutes*minute; t += 10 {
		o := Observation{Time: t, Wall: time.Unix(int64(t), 0), Lead: 30 * time.Second}
		o.Readings[model.MemoryIndex] = model.NewReading(100<<20, 256<<20)
		host(t/minute, &o.Sample)
		if snap := set.Observe(&o); snap.States[i].Result.Restart {
			return snap.Finding(i, nil), t / minute
		}
	}
	return set.Last().Finding(i, nil), 0
}

func TestLimitsThatOneSeriesDoesNotShow(t *testing.T) {
	const mib = 1 << 20
	// container has doubled at minute 30, and is expected to again at minute 60.
	stepwise := func(array, fatal bool, underway float64) func(float64, *model.Sample) {
		return func(m float64, s *model.Sample) {
			s.Readings[model.HeapIndex] = model.NewReading(70*mib, 200*mib)
			if m >= 30 {
				s.Stepwise = model.Stepwise{
					Array: array, Steps: 4, First: 4 * minute, Last: 30 * minute, Size: 64 * mib, Rate: mib / minute,
					FatalSize: 128 * mib, FatalNext: fatal, FatalAt: hour, Earliest: 56 * minute, Underway: m >= underway,
				}
			}
		}
	}
	// underSoftLimit is a live heap that thrashes at 60 MiB.
	underSoftLimit := func(live func(minute float64) float64) func(float64, *model.Sample) {
		return func(m float64, s *model.Sample) {
			s.Collector.GOMEMLIMIT = 64 * mib
			s.Readings[model.HeapIndex] = model.NewReading(live(m)*mib, 60*mib)
			s.Readings[model.HeapIndex].Bound = model.BoundGOMEMLIMIT
		}
	}
	watchers := func(count func(minute float64) float64) func(float64, *model.Sample) {
		return func(m float64, s *model.Sample) {
			s.Readings[model.FDsIndex] = model.NewReading(20+count(m), 1<<20)
			s.Inotify = model.Inotify{Reading: model.NewReading(count(m), 128), UserLimit: 128}
		}
	}
	// crowded opens 26 instances in a warm-up of an hour, after which a neighbour takes the rest.
	crowded := func(table float64) func(float64, *model.Sample) {
		return func(m float64, s *model.Sample) {
			watchers(func(m float64) float64 { return min(26, 8+0.3*m) })(m, s)
			s.Readings[model.FDsIndex].Limit, s.Inotify.Exhausted = table, m >= 60
		}
	}
	fullTable := func(stuck bool) func(float64, *model.Sample) {
		return func(m float64, s *model.Sample) {
			s.Readings[model.FDsIndex] = model.NewReading(min(1024, 20+500*max(0, m-20)), 1024)
			if stuck {
				s.Readings[model.FDsIndex].FullFor = max(0, m-22) * minute
			}
		}
	}
	const heap, fds, never = model.HeapIndex, model.FDsIndex, 1000
	for name, c := range map[string]struct {
		index    int
		host     func(minute float64, s *model.Sample)
		verdict  model.Verdict
		reason   string
		from, to float64 // the minutes between which it is restarted, or 0
	}{
		"an array whose next step is fatal": {heap, stepwise(true, true, never), model.Leak, "the copy to 128 MiB may not fit", 50, 55.5},
		"an array with steps to go":         {heap, stepwise(true, false, never), model.Growing, "reallocated 4 times in 26m, to 64 MiB", 0, 0},
		"a map that begins a fatal step":    {heap, stepwise(false, true, 58), model.Leak, "as a map does", 58, 58.5},
		"a map that does not begin it":      {heap, stepwise(false, true, never), model.Growing, "at 128 MiB it would not fit", 0, 0},

		"a leak past GOMEMLIMIT":     {heap, underSoftLimit(func(m float64) float64 { return 10 + m }), model.Leak, "so the collector thrashes", 50, 52},
		"a cache just under it":      {heap, underSoftLimit(func(m float64) float64 { return min(58, 10+m) }), model.Tight, "would leave room", 0, 0},
		"a heap that starts above":   {heap, underSoftLimit(func(float64) float64 { return 80 }), model.Tight, "so the collector thrashes", 0, 0},
		"inotify instances leak":     {fds, watchers(func(m float64) float64 { return 10 + 2*m }), model.Leak, "max_user_instances", 45, 58},
		"many inotify instances":     {fds, watchers(func(float64) float64 { return 120 }), model.Tight, "it holds 120 of the 128", 0, 0},
		"a neighbour takes the rest": {fds, crowded(1 << 20), model.Tight, "other processes hold the rest", 0, 0},
		"that, with a small table":   {fds, crowded(100), model.Tight, "no inotify instance is left", 0, 0},
		"a table that stays full":    {fds, fullTable(true), model.Leak, "has been full for 10m", 32, 32.5},
		"a full table that is used":  {fds, fullTable(false), model.Tight, "not leaking", 0, 0},
	} {
		f, at := playLimits(c.index, 120, c.host)
		if f.Verdict != c.verdict || !strings.Contains(f.Reason, c.reason) || at < c.from || at > c.to {
			t.Errorf("%s: %s, restarted in minute %.1f: %s", name, f.Verdict, at, f.Reason)
		}
	}
}

func TestAdviceOnGOMEMLIMITFitsTheMemoryLimit(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		memory, offheap float64
		advice          string
		suggested       float64
	}{
		"room to spare":              {256, 4, "; GOMEMLIMIT=140MiB would leave room", 0},
		"no memory limit":            {0, 4, "; GOMEMLIMIT=140MiB would leave room", 0},
		"above the limit":            {128, 4, "; the memory limit of 128 MiB must rise too: GOMEMLIMIT=140MiB in 155 MiB would leave room", 155},
		"just under the limit":       {144, 4, "must rise too", 155},
		"other memory is in the way": {256, 120, "must rise too", 280},
	} {
		f, _ := playLimits(model.HeapIndex, 30, func(_ float64, s *model.Sample) {
			s.Collector.GOMEMLIMIT = 100 * mib
			s.Readings[model.MemoryIndex] = model.NewReading((96+c.offheap)*mib, c.memory*mib)
			s.Readings[model.OffheapIndex] = model.NewReading(c.offheap*mib, 0)
			s.Readings[model.HeapIndex] = model.NewReading(88*mib, 88*mib)
			s.Readings[model.HeapIndex].Bound = model.BoundGOMEMLIMIT
		})
		suggested := 0.0
		if f.SuggestedLimit != nil {
			suggested = *f.SuggestedLimit / mib
		}
		if !strings.Contains(f.Reason, c.advice) || suggested != c.suggested {
			t.Errorf("%s: suggests %v MiB: %s", name, suggested, f.Reason)
		}
	}
}
