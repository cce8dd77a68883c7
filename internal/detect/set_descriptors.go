package detect

import (
	"fmt"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// judgeInotify reports descriptors by their inotify instances, if those are in more trouble.
func (s *Set) judgeInotify(now *Snapshot, instances model.Inotify) {
	fds := &now.States[model.FDsIndex]
	if !instances.Known || !fds.Reading.Known {
		return
	}
	if s.inotify == nil {
		s.inotify = newPerCgroupDetector(s.countConfig)
	}
	if now.Relearns != s.last.Relearns {
		s.inotify.relearn(now.Time)
	}
	if instances.Fresh {
		s.inotify.observe(now.Time, &instances.Reading, instances.Limit, now.Lead.Seconds())
	}
	r, own := s.inotify.current.Result(), &fds.Result
	others, limit := fds.Reading.Value-instances.Value, instances.Limit
	// What the neighbours have used up is no leak of this process, and a restart would not bring it back.
	if instances.Exhausted && rank(r.Verdict) <= rank(model.Tight) {
		r, limit = Result{Verdict: model.Tight, StartPeak: r.StartPeak}, instances.Value
	}
	sooner := r.HasForecast && (!own.HasForecast || r.LimitAt < own.LimitAt)
	worse := rank(r.Verdict) > rank(own.Verdict) || (r.Verdict == own.Verdict && sooner) || r.Restart || instances.FullFor > 0
	if !worse || own.Restart || others+limit >= fds.Reading.Limit {
		return
	}
	if r.HasRate {
		r.Level += others
	}
	fds.Result, now.limits.inotify = r, instances
	fds.Reading.Limit, fds.Reading.Bound, fds.Reading.FullFor = others+limit, model.BoundInotify, instances.FullFor
}

// judgeFullTable calls descriptors a leak if they have long been full and the same. They can rise no further to show it.
func (s *Set) judgeFullTable(now *Snapshot) {
	fds := &now.States[model.FDsIndex]
	if fds.Reading.FullFor*s.speedup < lasting {
		return
	}
	now.limits.stuck = true
	fds.Result = Result{Verdict: model.Leak, StartPeak: fds.Result.StartPeak, Near: true, Restart: true, Foreseen: true, Dying: true, Deadline: now.Time}
}

func (s *Snapshot) explainDescriptors(f *model.Finding) {
	reading, instances := &s.States[model.FDsIndex].Reading, &s.limits.inotify
	switch {
	case s.limits.stuck && instances.Known:
		f.Reason = "has had no inotify instance left for " + human.Seconds(reading.FullFor)
	case s.limits.stuck:
		f.Reason = fmt.Sprintf("the table has been full for %s, and its descriptors do not turn over", human.Seconds(reading.FullFor))
	case instances.Exhausted && f.Verdict == model.Tight:
		f.Reason = "no inotify instance is left"
	case instances.Known && f.Verdict == model.Tight:
		f.Reason, f.SuggestedLimit = "is not leaking, but few inotify instances are left", nil
	case instances.Known:
		f.Reason = "inotify instances: " + f.Reason
	}
	if instances.Known {
		remark := fmt.Sprintf("it holds %.0f of the %.0f that fs.inotify.max_user_instances allows a user", instances.Value, instances.UserLimit)
		if instances.Exhausted {
			remark += ", and other processes hold the rest"
		}
		appendRemark(f, remark)
	}
}
