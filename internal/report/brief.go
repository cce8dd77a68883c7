package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

const cannotNameLine = "To find the line, compare two profiles or, in Go, import the guard."

// A brief follows the headline, and says how long there is, why, and what to do. Only Do is never empty.
type brief struct {
	Class string
	// Left is a few words, and LeftDetail the sentences after them.
	Left, LeftDetail string
	Cause            *causeMention
	Do               string
}

func (s *situation) brief(causes *causeList) brief {
	first := s.first()
	switch rank := first.Rank(); {
	case s.off:
		return brief{Class: "quiet", Do: "Nothing is watching this process. To have it watched, unset LEAKGUARD_DISABLE and restart it."}
	case s.stopped:
		return brief{Class: "warn", Left: "Unknown.", LeftDetail: "Nothing is watching this process, and all below is as last seen.",
			Do: "Unless the process is shutting down, restart it. Check that the context given to Start lasts as long as the program, and that Stop is not called early."}
	case s.endLeads():
		return s.endBrief(s.end, s.status.Started, s.now, causes)
	case rank == describe.RankDied && first.Ended:
		b := s.endBrief(first.End, time.Time{}, first.Now, causes)
		b.Class, b.Left, b.LeftDetail = "alarm", "None.", title(first.Finding)+" has not been seen since."
		return b
	case rank == describe.RankDied, rank == describe.RankRestartedLeaking:
		return s.endBrief(first.End, first.End.At, first.Now, causes)
	case rank == describe.RankSpike, rank == describe.RankLeak, rank == describe.RankGrowing:
		return s.risingBrief(describe.ByCause(s.entries)[0], causes)
	case rank == describe.RankTight:
		return tightBrief(first)
	case rank == describe.RankBlind:
		return brief{Class: "warn", Left: "Unknown.", LeftDetail: "A leak there would go unnoticed.",
			Do: sentences(sentence(first.Reason), "Mend that. For a built-in resource, a restart finds it afresh.")}
	case rank == describe.RankEndedBadly:
		return brief{Class: "warn", Left: "No countdown.", LeftDetail: "No leak was found in a series that is still running.",
			Do: "If the same build still runs, watch it for the same growth."}
	case rank == describe.RankStable:
		return brief{Class: "good", Left: "No countdown.", LeftDetail: "No lasting growth has been seen.", Do: "Nothing."}
	case rank == describe.RankEnded:
		return brief{Class: "quiet", Left: "No countdown.", LeftDetail: "None was leaking when last seen.", Do: "If the program should be running, check that it is, and that the query still matches it."}
	case rank == describe.RankLearning && s.Recording != nil:
		return brief{Class: "quiet", Left: "Unknown.", LeftDetail: sentence(first.Reason), Do: "Record for longer, and run this again."}
	case rank == describe.RankLearning:
		return brief{Class: "quiet", Left: "Unknown.", LeftDetail: sentence(first.Reason), Do: "Nothing yet. Look again after that."}
	}
	return brief{Class: "quiet", Do: "See the reasons below."}
}

// endBrief is for a life that has ended badly. The present one began at started, which is zero if there is none.
func (s *situation) endBrief(end *describe.LifeEnd, started, now time.Time, causes *causeList) brief {
	b := brief{Class: "alarm"}
	if suspect, ok := end.Suspect(); ok {
		b.Cause = causes.mention(suspect)
	}
	if end.Kind == describe.Abrupt {
		b.Class, b.Left, b.LeftDetail = "warn", "Unknown.", "No limit was near in its last record."
		if s.ownEnd {
			b.Left = "None."
		}
		b.Do = "Read its exit code with kubectl describe pod, and its last words with kubectl logs --previous. A program that exits without calling Stop also ends this way."
		return b
	}

	switch lasted, age := end.Life.LastSeen.Sub(end.Life.Started), now.Sub(started); {
	case s.ownEnd:
		b.Left, b.LeftDetail = "None.", "It lasted "+human.Duration(lasted)+", and all below is as last seen."
	case end.Kind == describe.WhileLeaking:
		b.Class, b.Left, b.LeftDetail = "warn", "No forecast yet.", "That life lasted "+human.Duration(lasted)+"."
	case age < lasted:
		b.Left, b.LeftDetail = "About "+human.Duration(lasted-age), "if this life goes like that one, which lasted "+human.Duration(lasted)+"."
	default:
		b.Class, b.Left, b.LeftDetail = "warn", "No countdown.", "That life lasted "+human.Duration(lasted)+", and this one has outlived it."
	}
	b.LeftDetail = sentences(b.LeftDetail, end.Pattern())

	remedy := "Roll back, or raise the limit until the cause is fixed."
	if v := end.Finding.Verdict; v == model.Tight || v == model.Stable {
		remedy = "It was not leaking, so raise the limit."
	}
	switch {
	case s.Recording != nil:
		b.Do = sentences(remedy, cannotNameLine)
	case b.Cause != nil && b.Cause.Advice != "":
		b.Do = sentences(b.Cause.Advice, remedy)
	case end.Life.Bundle != "" || s.ownEnd:
		b.Do = sentences(remedy, "Its bundle has the profiles, and the commands that open them.")
	default:
		b.Do = remedy
	}
	return b
}

func (s *situation) risingBrief(c describe.Cause, causes *causeList) brief {
	first := c.Entries[0]
	b := brief{Class: badgeOf(first.Verdict).Class, Cause: causes.mention(c.Suspect)}
	due := first
	if i := slices.IndexFunc(c.Entries, func(e describe.Entry) bool { return !e.LimitAt.IsZero() }); i >= 0 && first.Verdict != model.Spike {
		due = c.Entries[i]
	}
	b.Left, b.LeftDetail = s.countdown(due)

	fix := "No line has been named. Compare the profiles in the bundle."
	switch {
	case b.Cause != nil:
		fix = cmp.Or(b.Cause.Advice, "Start from that suspect.")
	case s.Recording != nil:
		fix = cannotNameLine
	case first.Resource.IsGauge():
		fix = "Find what is creating them, and stop it."
	case s.Live != nil:
		fix = "No line has been named yet. Reload in a few minutes."
	}
	switch {
	case first.Verdict == model.Growing:
		b.Do = "Nothing yet. It is not known to be a leak, so look again later."
	case first.Verdict == model.Spike:
		b.Do = sentences("Take load off it, or raise the limit.", fix)
	case s.Recording != nil:
		b.Do = sentences(s.buyTime(c, due), fix)
	default:
		b.Do = sentences(fix, s.buyTime(c, due))
	}
	return b
}

// countdown says when a rising entry reaches its limit.
func (s *situation) countdown(e describe.Entry) (left, detail string) {
	name, reaches := inSentence(e.Finding), " reaches its limit of "
	if isPlural(e.Finding) {
		reaches = " reach their limit of "
	}
	limit, limited := number(e.Limit)
	switch {
	case e.Verdict == model.Spike:
		return "Very little.", "One more rise like this would reach the limit."
	case !limited && s.Recording != nil:
		return "Unknown.", "Give --limit for a forecast."
	case !limited:
		return "Unknown.", "There is no limit on " + name + " to forecast."
	case e.LimitAt.IsZero() || e.Seen.IsZero():
		return "No countdown.", "The limit is not in sight."
	case !e.LimitAt.After(e.Seen):
		return "None.", "The limit of " + amount(limit, e.Unit) + " has been reached by " + name + "."
	}
	likely, between := timeLeft(e.Finding, e.Seen)
	if detail = "until " + name + reaches + amount(limit, e.Unit); between != "" {
		detail += " (" + between + ")"
	}
	if e.Verdict != model.Leak {
		detail += ", if the growth goes on"
	}
	return "About " + likely, detail + "."
}

// buyTime says how to put the limit off. A restart frees neither files in tmpfs, which are off-heap memory, nor what a gauge counts.
func (s *situation) buyTime(c describe.Cause, due describe.Entry) string {
	outlives := func(e describe.Entry) bool {
		return e.Resource == model.Offheap || (e.Name == "" && e.Resource.IsGauge())
	}
	var state model.RestartState
	if r := s.status.Restart; r != nil {
		state = r.State
	}
	switch {
	case state == model.RestartPending:
		return "The guard will restart it before the limit."
	case state == model.RestartLeaving:
		return "The guard is restarting it now."
	case state == model.RestartRefused:
		return "The guard will not restart it, so raise the limit to buy time."
	case due.LimitAt.IsZero():
		return ""
	case slices.ContainsFunc(c.Entries, outlives):
		return "To buy time, raise the limit."
	}
	return "To buy time, restart it or raise the limit."
}

func tightBrief(e describe.Entry) brief {
	b := brief{Class: "warn", Left: "No countdown.", LeftDetail: "It is not leaking, but a burst could be fatal at any time."}
	b.Do = "Raise the " + suggestion(e.Finding)
	if e.Name != "" {
		b.Do += " of " + e.Name
	}
	if suggested, ok := number(e.SuggestedLimit); ok {
		b.Do += " to " + amount(suggested, e.Unit)
	}
	b.Do += ". A restart would not help."
	return b
}
