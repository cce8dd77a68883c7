package detect

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// limitChanged is a change of limit that is more than the wobble of the heap's.
const limitChanged = 0.05

// A Series is one resource of a [Set].
type Series struct {
	Resource model.Resource
	Unit     model.Unit
	// Budget is the user's limit for it, or 0.
	Budget float64
}

// A Set judges all the resources of one process. It has a [Detector] for each,
// and the rules that span resources. It is not safe for concurrent use.
type Set struct {
	detectors []*perCgroupDetector
	// inotify judges the inotify instances among the descriptors. It is made, with countConfig, once there are many.
	inotify     *perCgroupDetector
	countConfig Config
	// memory and heap are their last few minutes, on the detectors' sped-up axis.
	memory, heap climb
	speedup      float64
	last         *Snapshot
}

// NewSet takes the built-in resources in their order, and then the gauges. Time 0 is at epoch.
func NewSet(all []Series, config Config, epoch time.Time) *Set {
	s := &Set{countConfig: config, speedup: cmp.Or(config.Speedup, 1), last: &Snapshot{Epoch: epoch}}
	for _, series := range all {
		config.Bytes = series.Unit == model.Bytes
		s.detectors = append(s.detectors, newPerCgroupDetector(config))
		s.last.States = append(s.last.States, State{Series: series, Verdict: model.Learning})
	}
	return s
}

// An Observation is one moment of a process.
type Observation struct {
	// Time is in seconds on the monotonic clock, and Wall is the same moment.
	Time float64
	Wall time.Time
	model.Sample
	Gauges []model.Reading
	// Lead is how long a restart would take now.
	Lead time.Duration
	// Relearns counts the changes of workload so far.
	Relearns uint64
	// DiedOf are the resources that an earlier life of this build died of.
	DiedOf []model.Resource
}

// Last returns the latest snapshot, which has no readings before the first observation.
func (s *Set) Last() *Snapshot { return s.last }

// Observe judges an observation. Without gauges, it allocates only the snapshot.
func (s *Set) Observe(o *Observation) *Snapshot {
	before, now := s.last, s.last.clone()
	now.Time, now.Samples, now.Relearns = o.Time, before.Samples+1, o.Relearns
	now.Collector, now.Offheap, now.KillLevel, now.Lead = o.Collector, o.Offheap, o.KillLevel, o.Lead
	if epoch := o.Wall.Round(0).Add(-model.Seconds(o.Time)); epoch.Sub(now.Epoch).Abs() > time.Second {
		now.Epoch = epoch // the wall clock was stepped, or the machine slept
	}
	for i, d := range s.detectors {
		st := &now.States[i]
		if i < model.BuiltinCount {
			st.Reading = o.Readings[i]
		} else {
			st.Reading = o.Gauges[i-model.BuiltinCount]
		}
		d.setDiedBefore(slices.Contains(o.DiedOf, st.Resource))
		if now.Relearns != before.Relearns {
			d.relearn(now.Time)
		}
		now.feed(i, d)
	}
	if memory := &now.States[model.MemoryIndex].Reading; memory.Known {
		s.memory.observe(now.Time*s.speedup, memory.Judged)
	}
	if heap := &now.States[model.HeapIndex].Reading; heap.Known {
		s.heap.observe(now.Time*s.speedup, heap.Value)
	}
	now.limits = limitFacts{}
	s.judgeMemory(now, &o.Sample)
	s.judgeClimb(now, o.Cycle)
	now.judgeThrashing()
	s.judgeStepwise(now, o.Stepwise, o.Cycle)
	s.judgeInotify(now, o.Inotify)
	s.judgeFullTable(now)
	for i := range now.States {
		if st, verdict := &now.States[i], now.verdict(i); verdict != st.Verdict {
			st.Verdict, st.since = verdict, now.Time
		}
	}
	s.noteMemory(now)
	s.last = now
	return now
}

// History returns the whole life of the resource at index i. See [Detector.History].
func (s *Set) History(i int) (points []model.Point) {
	for _, b := range s.detectors[i].current.History(nil) {
		points = append(points, model.Point{Time: s.last.At(b.Time), Low: b.Low, Mean: b.Mean, High: b.High})
	}
	return points
}

// feed gives the reading at index i to its detector, and takes the result.
func (s *Snapshot) feed(i int, d *perCgroupDetector) {
	st := &s.States[i]
	limit := st.Reading.Limit
	// The heap has a new value only after a collection, and a resize cannot wait for that.
	if resized := math.Abs(limit-st.judgedLimit) > limitChanged*st.judgedLimit; st.Reading.Fresh || (st.Reading.Known && resized) {
		st.judgedLimit = limit
		if i == model.OffheapIndex && limit == 0 {
			limit = s.States[model.MemoryIndex].Reading.Limit // what its growth is measured against
		}
		d.observe(s.Time, &st.Reading, limit, s.Lead.Seconds())
	}
	st.Result, st.EverKnown = d.current.Result(), st.EverKnown || st.Reading.Known
}

// verdict applies the rules that span resources to the detector's verdict at index i.
func (s *Snapshot) verdict(i int) model.Verdict {
	st := &s.States[i]
	switch tight := st.Result.Verdict == model.Tight; {
	case st.Reading.Err != nil:
		return model.Unavailable
	case tight && st.Reading.Limit == 0:
		return model.Stable // offheap has no limit of its own, and memory reports that one is near
	case tight && i == model.HeapIndex && s.States[model.MemoryIndex].Verdict.Rising():
		return model.Stable // other memory is lowering the heap's limit, and is reported as memory
	case i == model.MemoryIndex && s.onlyHeapGrows():
		return model.Stable // the growth is reported as the heap's
	}
	return st.Result.Verdict
}

// onlyHeapGrows reports whether GOMEMLIMIT holds memory flat, so that its detector,
// which leaves garbage out, sees nothing but the heap's growth a second time.
// Near the limit, or once the heap has outgrown GOMEMLIMIT, memory is reported again.
func (s *Snapshot) onlyHeapGrows() bool {
	memory, heap := &s.States[model.MemoryIndex], &s.States[model.HeapIndex].Reading
	if heap.Bound == model.BoundGOMEMLIMIT && heap.Value > s.Collector.GOMEMLIMIT {
		return false
	}
	r := &memory.Result
	return s.Collector.Squeezed && memory.Reading.Judged < memory.Reading.Value &&
		(r.Verdict == model.Growing || r.Verdict == model.Leak) && !r.Near && !r.Restart &&
		!s.States[model.OffheapIndex].Verdict.Rising() && !s.States[model.GoroutinesIndex].Verdict.Rising()
}
