package detect

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Finding describes a result, given the latest value and limit. at converts the detector's times.
func (r *Result) Finding(series Series, value, limit float64, at func(float64) time.Time) model.Finding {
	f := model.Finding{
		Resource: series.Resource, Unit: series.Unit, Verdict: r.Verdict, Reason: r.Reason(), VerdictSince: at(r.Since),
		Value: new(value), Limit: positive(limit), SuggestedLimit: positive(r.SuggestedLimit),
	}
	if r.HasRate {
		f.RatePerHour, f.Fitted, f.Onset = new(r.Rate*hour), new(r.Level), at(r.Onset)
		f.ShortRise = r.why.isShort()
	}
	if r.HasForecast && limit > 0 {
		f.LimitAt, f.LimitAtEarliest = at(r.LimitAt), at(r.Earliest)
		if r.Latest != 0 {
			f.LimitAtLatest = at(r.Latest)
		}
	}
	return f
}

// appendRemark ends a finding's reason with something that the trend does not show.
func appendRemark(f *model.Finding, remark string) {
	f.Reason, f.Remark = joinClauses(f.Reason, remark), joinClauses(f.Remark, remark)
}

// prependRemark is [appendRemark] for what matters more than the trend.
func prependRemark(f *model.Finding, remark string) {
	f.Reason, f.Remark = joinClauses(remark, f.Reason), joinClauses(remark, f.Remark)
}

func joinClauses(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "; " + b
}

func positive(v float64) *float64 {
	if v > 0 {
		return &v
	}
	return nil
}

// Finding describes the resource at index i. If it is rising, it gets its suspects.
func (s *Snapshot) Finding(i int, found model.Explanations) model.Finding {
	st := &s.States[i]
	reading := &st.Reading
	f := model.Finding{Resource: st.Resource, Unit: st.Unit, Verdict: st.Verdict, Limit: positive(reading.Limit)}
	switch {
	case reading.Err != nil:
		f.Reason, f.Limit = reading.Err.Error(), nil
	case !reading.Known && i == model.HeapIndex:
		f.Reason = "waiting for the first garbage collection"
	case !reading.Known:
		f.Reason = "waiting for the first reading"
	case st.Verdict == st.Result.Verdict:
		f = st.Result.Finding(st.Series, reading.Value, reading.Limit, s.At)
		if i == model.HeapIndex {
			s.explainHeap(&f)
		}
	case i == model.MemoryIndex && st.Result.Verdict != model.Tight:
		f.Value, f.Reason = new(reading.Value), "is held flat by GOMEMLIMIT, so growth shows in the heap"
	default:
		f.Value, f.Reason = new(reading.Value), "is not growing"
	}
	s.explainLimit(i, &f)
	f.VerdictSince = s.At(st.since)
	if f.Limit != nil {
		f.LimitKind = st.limitKind()
	}
	if st.Verdict.Rising() {
		e := found[st.Resource]
		f.Suspects, f.Unexplained, f.SearchNote = e.Suspects, e.Unexplained, e.SearchNote
	}
	return f
}

// explainHeap adds what the collector and the memory limit mean for the heap's finding.
func (s *Snapshot) explainHeap(f *model.Finding) {
	heap, gc := &s.States[model.HeapIndex], s.Collector
	if heap.Verdict.Rising() && gc.Squeezed {
		// Less room for garbage means more collections, even when a minute's count does not show it.
		remark := "GOMEMLIMIT holds memory down at a rising GC cost"
		if math.Round(gc.PerMinute) > math.Round(gc.UnsqueezedPerMinute) {
			remark += fmt.Sprintf(", now %.0f collections a minute, up from %.0f", gc.PerMinute, gc.UnsqueezedPerMinute)
		}
		appendRemark(f, remark)
	}
	// The heap's limit is only derived. What an operator can set is memory's, and GOMEMLIMIT.
	memory := s.States[model.MemoryIndex].Reading.Limit
	if f.SuggestedLimit == nil || heap.Budgeted() || memory == 0 {
		return
	}
	// softShare of the memory that the runtime can have leaves room for the kernel's, and for overshoot.
	const mib, softShare = 1 << 20, 0.9
	suggested := math.Ceil(memory**f.SuggestedLimit/cmp.Or(heap.Reading.BurstLimit, heap.Reading.Limit)/mib) * mib
	danger, remedy := "with its garbage it nearly fills", "a memory limit of "+human.Bytes(suggested)
	if heap.Reading.BurstLimit > 0 {
		danger = "a burst of garbage could take it to"
	}
	soft := math.Floor(softShare * (memory - s.States[model.OffheapIndex].Reading.Value) / mib)
	if unset := gc.GOMEMLIMIT == 0 || gc.GOMEMLIMIT > memory; unset && heap.Reading.Value < softShare*soft*mib {
		remedy = fmt.Sprintf("GOMEMLIMIT=%.0fMiB or %s", soft, remedy)
	}
	f.SuggestedLimit = &suggested
	f.Reason = fmt.Sprintf("is not leaking, but %s the memory limit of %s; %s would leave room", danger, human.Bytes(memory), remedy)
}
