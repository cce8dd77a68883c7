package detect

import "github.com/leakguard/go-leakguard/internal/model"

const (
	// recentTime is how far back a climb is looked at to see that it still goes on.
	recentTime = minute / 2
	// visibleGain is the share of the limit that a minute must add for its absence to be seen.
	visibleGain = 0.0025
	// ownShare of the limit is what the guard's own work can add to the memory of a process that is near it.
	ownShare = 0.015
	// paceError is how much sooner than foreseen memory may meet its limit, since no pace of allocation is exact.
	paceError = 1.2
)

// judgeMemory checks a leak of memory against what is measured in each sample. The heap is read only at a
// collection, against a limit that is only derived, and memory's own trend lags its peaks by a cycle.
func (s *Set) judgeMemory(now *Snapshot, sample *model.Sample) {
	memory, heap := &now.States[model.MemoryIndex], &now.States[model.HeapIndex]
	if !memory.Reading.Known || memory.Reading.Limit == 0 {
		return
	}
	limit, leak, speed := memory.Reading.Limit, model.MemoryIndex, memory.Result.course.speed
	if sample.Cycle.Peak > 0 {
		high := memory.Reading.Value
		if memory.Result.course.leaking && memory.Result.yieldToMeasure(&sample.Stepwise) && !sample.Stepwise.Array {
			high = max(high, memory.Result.course.peak)
		}
		if derived := heap.Reading.Bound == model.BoundUsual && !heap.Budgeted(); derived && heap.Result.course.leaking && heap.Reading.Limit > 0 {
			leak, speed = model.HeapIndex, max(speed, heap.Result.course.speed*limit/heap.Reading.Limit)
			heap.Result.yieldToMeasure(&sample.Stepwise)
		}
		if now.States[leak].Result.course.leaking && !memory.Result.course.inBurst && !heap.Result.course.inBurst {
			s.meetPeak(now, leak, sample.Cycle, high, speed)
		}
	}
	if r := &now.States[leak].Result; !r.course.tallBursts && s.stalls(now, sample.Cycle, leak, speed) {
		memory.Result.Stalled, r.Stalled = true, true
	}
}

// stalls reports whether a leak that should show within minutes has not, while there is room to wait for it.
// The guard's own work lifts memory too, so a leak of heap must also have shown at the last collection.
func (s *Set) stalls(now *Snapshot, cycle model.Cycle, leak int, speed float64) bool {
	memory, heap := &now.States[model.MemoryIndex].Reading, &now.States[model.HeapIndex].Result
	if speed*minute/s.speedup < visibleGain*memory.Limit || s.endsWithin(cycle, 2*s.lead(now)) {
		return false
	}
	left := 1 - max(memory.Judged, cycle.Peak)/memory.Limit
	if leak == model.HeapIndex && s.heap.speed(longestDip+recentTime)*s.speedup < keptUp*heap.Rate {
		return left > dangerZone-ownShare
	}
	return left > dangerZone && s.memory.speed(minute)*s.speedup < keptUp*speed
}

// yieldToMeasure withdraws the restart that a trend calls for, and reports whether it did. It stands if it is
// for bursts that recur, since no sample foretells those, unless they are the steps of an array that is followed.
func (r *Result) yieldToMeasure(c *model.Stepwise) bool {
	if steps := c.Array && c.Last > r.Onset; r.course.tallBursts && !steps {
		return false
	}
	r.spare()
	return true
}

// meetPeak applies the rule to the leak at index i, given how high memory has been measured and the speed of its peaks.
func (s *Set) meetPeak(now *Snapshot, i int, cycle model.Cycle, high, speed float64) {
	memory, r, lead := &now.States[model.MemoryIndex].Reading, &now.States[i].Result, s.lead(now)
	room := (1-dangerZone)*memory.Limit - max(high, cycle.Peak)
	margin := (restartMargin - ownShare) * memory.Limit
	// Allocation shows at once if a heap stops growing. It says less of stacks and other memory.
	ofHeap := now.States[model.GoroutinesIndex].Result.Verdict != model.Leak && now.States[model.OffheapIndex].Result.Verdict != model.Leak
	// The margin gives a slow leak time for its turn. One that crosses it within minutes goes on while it has twice its lead in hand.
	inHand := !s.endsWithin(cycle, 2*lead) && memory.Limit-high > 2*paceError*lead*speed
	if ofHeap && inHand && speed*climbTime/s.speedup > margin-dangerZone*memory.Limit {
		margin = dangerZone * memory.Limit
	}
	left, byPace := approach{room, speed, lead}.timeToLeave(), max(0, min(cycle.Soonest, climbTime/s.speedup)-paceError*lead)
	switch {
	case cycle.Overruns:
		left = min(left, byPace)
	case ofHeap && room > 0 && memory.Limit-high > margin:
		left = max(left, byPace) // a later collection will tell in time
	}
	if s.last.States[i].Result.Restart {
		margin *= 2 // a wobble does not call it off
	}
	due := left == 0 || memory.Limit-high <= margin
	if due || r.course.goesOn {
		r.foresee(now.Time+max(left, r.course.respite), due)
	}
	if due {
		r.meetsLimitBy(now.Time + max(0, memory.Limit-memory.Value)/speed)
	}
}

// judgeClimb lets memory leave without a verdict, if it has climbed for minutes and is about to meet its limit.
// Such a climb may be a healthy one that is about to end, so it has no margin beyond the time that leaving takes.
func (s *Set) judgeClimb(now *Snapshot, cycle model.Cycle) {
	memory := &now.States[model.MemoryIndex]
	reading, r := &memory.Reading, &memory.Result
	steady := s.memory.steadySpeed() * s.speedup
	// A limit that was passed before the climb is a budget set too low.
	if !reading.Known || steady == 0 || s.memory.high(climbTime/3) >= reading.Limit || now.States[model.HeapIndex].Result.Due() {
		return
	}
	room := max(0, (1-dangerZone)*reading.Limit-max(reading.Judged, cycle.Peak))
	left, lead := room/max(steady, s.memory.speed(minute)*s.speedup), paceError*s.lead(now)
	switch {
	case room > steady*longestDip/s.speedup:
		return // it would take a burst, and those end by themselves
	case cycle.Overruns:
		left = cycle.Soonest
	case cycle.Peak > 0:
		left = max(left, cycle.Soonest)
	case s.memory.speed(recentTime)*s.speedup < keptUp*steady:
		return // under GOMEMLIMIT the collector frees all that it can, so flat highs mean no growth
	}
	if s.last.States[model.MemoryIndex].Result.Restart {
		lead *= 2 // a wobble does not call it off
	}
	if left > lead {
		return
	}
	r.Stalled = false
	r.foresee(now.Time, true)
	r.meetsLimitBy(now.Time + left)
	if r.Verdict != model.Leak {
		r.Verdict, r.SuggestedLimit = model.Spike, 0
		r.why = facts{reason: racing, bytes: true, span: climbTime / s.speedup, amount: s.memory.speed(climbTime) * climbTime, limit: reading.Limit}
	}
}

// endsWithin reports whether allocation takes memory to its limit within some seconds.
func (s *Set) endsWithin(cycle model.Cycle, seconds float64) bool {
	return cycle.Peak > 0 && cycle.Soonest <= paceError*seconds
}

// lead is the seconds until the next sample, and for leaving after it.
func (s *Set) lead(now *Snapshot) float64 {
	return now.Lead.Seconds() + min(now.Time-s.last.Time, minute/s.speedup)
}

// noteMemory keeps what is asked later of memory's past.
func (s *Set) noteMemory(now *Snapshot) {
	memory := &now.States[model.MemoryIndex]
	if !memory.Reading.Known {
		return
	}
	// This goes by the detector's own verdict, since memory that GOMEMLIMIT holds flat is growing.
	// A climb is too young for any verdict.
	climbs := memory.Reading.Limit > 0 && s.memory.speed(longestDip)*minute > visibleGain*memory.Reading.Limit
	if s.last.Samples == 0 || (memory.Result.Verdict == model.Stable && !climbs) {
		now.LastStable = MemoryLevel{memory.Reading.Judged, now.Offheap}
	}
	if now.LeakedTo = max(now.LeakedTo, memory.Reading.Value); memory.Verdict != model.Leak && now.States[model.HeapIndex].Verdict != model.Leak {
		now.LeakedTo = 0
	}
}
