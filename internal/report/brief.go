package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

const cannotNameLine = "To find the line, compare two profiles or, in Go, import the guard."

// minTimeToWait is the time left under which "look again later" is bad advice.
const minTimeToWait = time.Hour

// A brief follows the headline, and says how long there is, why, and what to do. Only Do is never empty.
type brief struct {
	Class string
	// Left is a few words, and LeftDetail the sentences after them.
	Left, LeftDetail string
	Cause            *causeMention
	Do               string
	// SearchStatus says what the search for the cause has not explained. It can be long, and is shown below the rest.
	SearchStatus string

	// countdown is nil if Left is not a time. atAnyTime is then set if the end may come without warning.
	countdown *countdown
	atAnyTime bool
	// canWait is set if there is nothing to do yet, and overtakes if the brief is not about the gravest entry.
	canWait, overtakes bool
}

func (s *situation) gravestBrief(causes *causeList) brief {
	first := s.first()
	switch rank := first.Rank(); {
	case s.off:
		return brief{Class: "quiet", Do: "Nothing is watching this process. To have it watched, unset LEAKGUARD_DISABLE and restart it."}
	case s.stopped:
		return brief{Class: "warn", Left: "Unknown.", LeftDetail: "Nothing is watching this process, and all below is as last seen.",
			Do: "Unless the process is shutting down, restart it. Check that the context given to Start lasts as long as the program, and that Stop is not called early."}
	case s.endLeads():
		return s.lastLifeBrief(causes)
	case rank == describe.RankDied && first.Ended:
		b := s.endBrief(first.End, nextLife{}, causes)
		b.Class, b.Left, b.LeftDetail = "alarm", "None.", title(first.Finding)+" has not been seen since."
		b.countdown, b.atAnyTime = nil, true
		return b
	case rank == describe.RankDied, rank == describe.RankRestartedLeaking:
		return s.endBrief(first.End, nextLifeOf(first), causes)
	case rank == describe.RankFell:
		return brief{Class: "warn", Left: "Unknown.", LeftDetail: "The recording cannot tell a kill from the end of a burst.", atAnyTime: true,
			Do: "Look for OOMKilled with kubectl describe pod. Either way it ran out of room, so raise the limit."}
	case rank == describe.RankSpike, rank == describe.RankLeak, rank == describe.RankGrowing:
		return s.risingBrief(describe.ByCause(s.entries)[0], causes)
	case rank == describe.RankTight:
		return tightBrief(first)
	case rank == describe.RankBlind:
		return brief{Class: "warn", Left: "Unknown.", LeftDetail: "A leak there would go unnoticed.",
			Do: sentences(sentence("Mend this error: "+first.Reason), "A restart looks for a built-in resource afresh.")}
	case rank == describe.RankEndedBadly:
		return brief{Class: "warn", Left: "No countdown.", LeftDetail: "No leak was found in a series that is still running.",
			Do: "If the same build still runs, watch it for the same growth."}
	case rank == describe.RankStable:
		return brief{Class: "good", Left: "No countdown.", LeftDetail: "No lasting growth is under way.", Do: "Nothing."}
	case rank == describe.RankEnded:
		return brief{Class: "quiet", Left: "No countdown.", LeftDetail: "None was leaking when last seen.", Do: "If the program should be running, check that it is, and that the query still matches it."}
	case rank == describe.RankLearning:
		return s.learningBrief()
	}
	return brief{Class: "quiet", Do: "See the reasons below."}
}

func (s *situation) risingBrief(c describe.Cause, causes *causeList) brief {
	first := c.Entries[0]
	b := brief{Class: badgeOf(first.Verdict).Class, Cause: causes.mention(c.Suspect)}
	if i := slices.IndexFunc(c.Entries, func(e describe.Entry) bool { return describe.SearchStatus(e.Finding) != "" }); i >= 0 {
		b.SearchStatus = sentence(title(c.Entries[i].Finding) + ": " + describe.SearchStatus(c.Entries[i].Finding))
	}
	due := slices.MinFunc(c.Entries, func(a, b describe.Entry) int { return cmp.Compare(timeToLimit(a), timeToLimit(b)) })
	b.Left, b.LeftDetail = s.countdownWords(due)
	if left := timeToLimit(due); left != model.Forever {
		b.countdown = &countdown{left, due.Finding}
	}

	fix := "No line has been named. Compare the profiles in the bundle."
	switch {
	case b.Cause != nil:
		fix = cmp.Or(b.Cause.Advice, "Fix that suspect, or roll back.")
	case s.Recording != nil:
		fix = cannotNameLine
	case first.Resource.IsGauge():
		fix = "Find what is creating them, and stop it."
	case s.Live != nil:
		fix = "No line has been named yet. Reload in a few minutes."
	}
	switch {
	case first.Verdict == model.Growing && timeToLimit(due) < minTimeToWait:
		b.Do = "It is not known to be a leak, but there is little time to find out. Raise the limit."
	case first.Verdict == model.Growing:
		b.Do, b.canWait = "Nothing yet. It is not known to be a leak, so look again later.", true
	case first.Verdict == model.Spike:
		b.Do = sentences("Take load off it, or raise the limit.", fix)
	case s.Recording != nil:
		b.Do = sentences(s.postponeAdvice(c, due), fix)
	default:
		b.Do = sentences(fix, s.postponeAdvice(c, due))
	}
	return b
}

// countdownWords says when a rising entry reaches its limit.
func (s *situation) countdownWords(e describe.Entry) (left, detail string) {
	name, reaches := inSentence(e.Finding), " reaches its limit of "
	if isPlural(e.Finding) {
		reaches = " reach their limit of "
	}
	limit, limited := number(e.Limit)
	source := limitSource(e.Finding, s.Status.Findings)
	switch {
	case e.Verdict == model.Spike:
		return "Very little.", "One more rise like this would reach the limit."
	case !limited && s.Recording != nil:
		return "Unknown.", "Give --limit for a forecast."
	case !limited:
		return "Unknown.", "No limit on " + name + " is known. Give one in LEAKGUARD_LIMITS or Options.Limits for a forecast."
	case e.LimitAt.IsZero() || e.Seen.IsZero():
		return "No countdown.", "The limit is not in sight."
	case !e.LimitAt.After(e.Seen) && source != "":
		return "None.", "The heap has filled the " + amount(limit, e.Unit) + " that " + source + " leaves it."
	case !e.LimitAt.After(e.Seen):
		return "None.", "The limit of " + amount(limit, e.Unit) + " has been reached by " + name + "."
	}
	likely, between := timeLeft(e.Finding, e.Seen)
	if detail = "until " + name + reaches + amount(limit, e.Unit); source != "" {
		detail = "until the heap fills the " + amount(limit, e.Unit) + " that " + source + " leaves it"
	}
	if between != "" {
		detail += " (" + between + ")"
	}
	if e.Verdict != model.Leak {
		detail += ", if the growth goes on"
	}
	return "About " + likely, detail + "."
}

// postponeAdvice says how to put the limit off. A restart frees neither files in tmpfs, which are off-heap memory, nor what a gauge counts.
func (s *situation) postponeAdvice(c describe.Cause, due describe.Entry) string {
	outlives := func(e describe.Entry) bool {
		return e.Resource == model.Offheap || (e.Name == "" && e.Resource.IsGauge())
	}
	var state model.RestartState
	if r := s.Status.Restart; r != nil {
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

// learningBrief advises waiting, unless a resource has no room to wait in.
func (s *situation) learningBrief() brief {
	for _, e := range s.ranked(describe.RankLearning) {
		// A guard only derives the heap's limit from memory's.
		if derived := e.Name == "" && e.Resource == model.Heap; !derived && e.ShareOfLimit() >= describe.AtLimitShare {
			return brief{Class: "warn", Left: "Perhaps little.", LeftDetail: title(e.Finding) + ": " + describe.Usage(e.Finding) + " already in use.",
				Do: "Raise the limit, which may be reached before there is a verdict."}
		}
	}
	b := brief{Class: "quiet", Left: "Unknown.", LeftDetail: sentence(s.first().Reason), Do: "Nothing yet. Look again after that."}
	if s.Recording != nil {
		b.Do = "Record for longer, and run this again."
	}
	return b
}

func tightBrief(e describe.Entry) brief {
	b := brief{Class: "warn", Left: "No countdown.", LeftDetail: "It is not leaking, but a burst could be fatal at any time.", atAnyTime: true}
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
