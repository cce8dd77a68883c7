package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A countdown is the time until something reaches a limit.
type countdown struct {
	left time.Duration
	// of is the finding that it is about.
	of model.Finding
}

// brief is about the gravest thing on the page, but gives the nearest limit that is known. Where that
// is another's, and calls for action of its own, all of the brief is about that other.
func (s *situation) brief(causes *causeList) brief {
	gravest := s.gravestBrief(causes)
	timed := s.timedBriefs(causes)
	if len(timed) == 0 {
		return gravest
	}
	nearest := slices.MinFunc(timed, func(a, b brief) int { return cmp.Compare(a.countdown.left, b.countdown.left) })
	switch {
	case gravest.countdown != nil && gravest.countdown.left <= nearest.countdown.left:
	case !nearest.canWait:
		nearest.overtakes = true
		if gravest.Class == "alarm" {
			nearest.Class = gravest.Class
		}
		return nearest
	case gravest.atAnyTime:
		gravest.LeftDetail += " The nearest forecast is about " + human.Duration(nearest.countdown.left) + ", for " + inSentence(nearest.countdown.of) + "."
	default:
		gravest.Left, gravest.LeftDetail = nearest.Left, nearest.LeftDetail
	}
	return gravest
}

// timedBriefs has a brief for each cause, and each end of a life, from which a time left follows.
func (s *situation) timedBriefs(causes *causeList) (briefs []brief) {
	if s.stopped || s.ownEnd {
		return nil
	}
	for _, c := range describe.ByCause(s.entries) {
		e := c.Entries[0]
		if e.Ended {
			continue
		}
		if e.Verdict.Rising() {
			briefs = append(briefs, s.risingBrief(c, causes))
		}
		if e.Rank() == describe.RankDied {
			briefs = append(briefs, s.endBrief(e.End, nextLifeOf(e), causes))
		}
	}
	if s.showsEnd() && !s.leaksAgain() {
		briefs = append(briefs, s.lastLifeBrief(causes))
	}
	return slices.DeleteFunc(briefs, func(b brief) bool { return b.countdown == nil })
}

// leaksAgain reports whether what ended a guard's last life has a forecast in this one, which is the better guide.
func (s *situation) leaksAgain() bool {
	return slices.ContainsFunc(s.entries, func(e describe.Entry) bool {
		same := e.Resource == s.end.Finding.Resource || e.SameCause(s.end.Finding)
		return same && e.Verdict == model.Leak && timeToLimit(e) != model.Forever
	})
}

// timeToLimit is [model.Forever] for an entry with no forecast.
func timeToLimit(e describe.Entry) time.Duration {
	switch _, limited := number(e.Limit); {
	case e.Verdict == model.Spike:
		return 0
	case !limited || e.LimitAt.IsZero() || e.Seen.IsZero():
		return model.Forever
	}
	return max(0, e.LimitAt.Sub(e.Seen))
}
