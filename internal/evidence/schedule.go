package evidence

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// The flight record is written this often when all is calm, and when something rises near its limit.
	calmRecordGap, nearRecordGap = 5 * time.Minute, time.Minute
	// Near a limit it is also refreshed this often, if the allowance has room.
	refreshGap = 10 * time.Second
	nearShare  = 0.75
	// It is written each time a leak adds this share to memory, so that it shows where a limit that cannot be read ended the life.
	leakStep = 0.03
	// leastRecordGap is real time under any Speedup.
	leastRecordGap = 100 * time.Millisecond

	// A heap profile is taken each time memory climbs another markStep of its limit, from firstMark on.
	firstMark, markStep = 0.25, 0.08
	// The runtime's profile is up to this many collections behind, so it is taken again after each.
	profileLag = 2
	// The high-water mark is forgotten after this long, so that a start-up peak hides no later one.
	markLife = time.Hour
)

// A Task is some routine work of a [Writer]. Several can be joined with |.
type Task uint32

// The tasks.
const (
	TaskRecord Task = 1 << iota
	// TaskRefresh is the flight record again, if the allowance has room.
	TaskRefresh
	TaskPeakHeap
	TaskEarlyHeap
	TaskEarlyGoroutines
)

// A Schedule says when the flight record and the profiles beside it are due. It has no clock.
type Schedule struct {
	Speedup model.Speedup

	recorded, refreshed float64
	// leakedTo is that of the last record.
	leakedTo float64

	// mark is memory's high-water mark, and retakes the profiles still to be taken of it.
	mark, markedAt float64
	retakes        int
	// profiled is the number of collections at the last peak profile, plus one.
	profiled uint64

	// baselines counts the early profiles that have been due, whose times run from origin.
	baselines int
	origin    float64
}

// Due returns the tasks for a new snapshot. firstBaseline is the age for the first early profiles.
func (s *Schedule) Due(before, now *detect.Snapshot, firstBaseline time.Duration) (tasks Task) {
	rising, near := false, false
	for i := range now.States {
		if st := &now.States[i]; st.Verdict.Rising() {
			rising, near = true, near || (st.Reading.Limit > 0 && st.Reading.Value > nearShare*st.Reading.Limit)
		}
	}
	passed := func(since float64, gap time.Duration) bool {
		return model.Seconds(now.Time-since) >= max(leastRecordGap, s.Speedup.Scale(gap))
	}
	climbed := s.climbed(before, now)
	switch {
	case climbed, now.VerdictChanged(before), passed(s.recorded, calmRecordGap), near && passed(s.recorded, nearRecordGap),
		now.LeakedTo > (1+leakStep)*s.leakedTo && passed(s.recorded, refreshGap):
		tasks, s.recorded, s.leakedTo = TaskRecord, now.Time, now.LeakedTo
	case near && passed(max(s.recorded, s.refreshed), refreshGap):
		tasks, s.refreshed = TaskRefresh, now.Time
	}
	// The heap profile changes only at a collection.
	if cycle := now.Collector.Cycles + 1; climbed && s.profiled != cycle {
		tasks, s.profiled = tasks|TaskPeakHeap, cycle
	}

	// The early profiles are taken soon, in case the life is short, and again as
	// the warm-up ends, unless something is rising by then.
	if now.Relearns != before.Relearns {
		s.baselines, s.origin = 1, now.Time
	}
	ages := [...]time.Duration{firstBaseline, s.Speedup.Scale(2 * time.Minute), s.Speedup.Scale(15 * time.Minute)}
	if s.baselines < len(ages) && model.Seconds(now.Time-s.origin) >= ages[s.baselines] {
		if s.baselines == 0 || !rising {
			tasks |= TaskEarlyHeap | TaskEarlyGoroutines
		}
		s.baselines++
	}
	return tasks
}

// climbed reports whether memory is at a new high-water mark, or a collection has since made its profile more complete.
func (s *Schedule) climbed(before, now *detect.Snapshot) bool {
	memory := &now.States[model.MemoryIndex].Reading
	if !memory.Known || memory.Limit == 0 {
		return false
	}
	step := markStep * memory.Limit
	if model.Seconds(now.Time-s.markedAt) > s.Speedup.Scale(markLife) && memory.Value < s.mark-step {
		s.mark, s.markedAt = memory.Value, now.Time
	}
	switch {
	case memory.Value >= max(firstMark*memory.Limit, s.mark+step):
		s.mark, s.markedAt, s.retakes = memory.Value, now.Time, profileLag
		return true
	case s.retakes > 0 && now.Collector.Cycles != before.Collector.Cycles:
		s.retakes--
		return memory.Value > s.mark-step // once the peak has passed, the profile of it is worth more
	}
	return false
}
