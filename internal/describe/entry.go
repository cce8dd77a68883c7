package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// StaleAfter is the least silence after which a recorded series has ended. Prometheus allows the same.
const StaleAfter = 5 * time.Minute

// An Entry is a finding, with what has become of its series. The page, the
// terminal's table and the summary all list entries, in the order of [Sort].
type Entry struct {
	model.Finding
	// Now is the present, and Seen the time of the last sample, if that is known.
	Now, Seen time.Time
	// Ended is set by [Entry.MarkEnded].
	Ended bool
	// Blind is set if the resource could be read once, and cannot be now.
	Blind bool
	// End is how the latest life of a recorded series ended, if not well.
	End *LifeEnd
	// Falls counts a recorded life's sudden falls from its limit, and FellAt is the time of the last.
	// They went no lower than the life had been, so each may be a kill or just the end of a burst.
	Falls  int
	FellAt time.Time
}

// MarkEnded says that no more samples come, and so takes away the forecast.
func (e *Entry) MarkEnded() {
	e.Ended, e.LimitAt, e.LimitAtEarliest, e.LimitAtLatest = true, time.Time{}, time.Time{}, time.Time{}
}

// MarkRestarted says that the latest samples are of a new life, and so takes away what was found of the old one.
func (e *Entry) MarkRestarted() {
	e.Finding = model.Finding{
		Name: e.Name, Resource: e.Resource, Unit: e.Unit, Value: e.Value, Limit: e.Limit,
		Verdict: model.Learning, Reason: "has only just fallen from its limit",
	}
}

// SeenAgo is "last seen 30h ago", for an entry that has ended.
func (e Entry) SeenAgo() string {
	if e.Seen.IsZero() {
		return "no longer seen"
	}
	return "last seen " + Ago(e.Seen, e.Now)
}

// Entries returns those of a status, sorted.
func Entries(s model.Status) []Entry {
	lives := map[string][]model.Life{}
	for _, life := range s.Lives {
		if name := life.Series(); name != "" {
			lives[name] = append(lives[name], life)
		}
	}
	entries := make([]Entry, len(s.Findings))
	for i, f := range s.Findings {
		e := Entry{Finding: f, Now: s.Time, Seen: s.Time, Blind: slices.Contains(s.Health.Blind, f.Resource), End: LastEnd(lives[f.Name])}
		switch {
		case f.Name == "":
		case !f.LastSeen.IsZero():
			e.Seen = f.LastSeen
			e.End = LastEnd(append(slices.Clone(lives[f.Name]), model.Life{LastSeen: e.Seen, Findings: []model.Finding{f}}))
			e.MarkEnded()
		case !f.LimitAt.IsZero() && s.Time.Sub(f.LimitAt) > StaleAfter:
			// An older status does not say when a series ended, but no forecast is earlier than its last sample.
			e.Seen = time.Time{}
			e.MarkEnded()
		}
		entries[i] = e
	}
	Sort(entries)
	return entries
}

// A Rank says how much attention an entry needs. The lowest needs the most.
type Rank int

// The ranks. Those from RankStable on need none.
const (
	RankSpike Rank = iota
	RankLeak
	RankDied
	RankFell
	RankTight
	RankRestartedLeaking
	RankGrowing
	RankBlind
	RankUnknown // a verdict from a later release
	RankEndedBadly
	RankStable
	RankLearning
	RankUnavailable
	RankEnded
)

// Rank puts a series that has just died beside those that leak, and one that has merely ended below all that are running and need attention.
func (e Entry) Rank() Rank {
	rank := e.verdictRank()
	recent := e.End.Recent(e.Now)
	switch ended := e.Ended && e.Name != ""; {
	case recent && e.End.Kind == AtLimit && ended:
		return RankDied
	case recent && e.End.Kind == AtLimit:
		return min(rank, RankDied)
	case ended && (e.End != nil || rank <= RankLeak):
		return RankEndedBadly
	case ended:
		return RankEnded
	case e.Falls > 0 && e.Now.Sub(e.FellAt) <= recentAtLimit:
		return min(rank, RankFell)
	case recent:
		return min(rank, RankRestartedLeaking)
	}
	return rank
}

func (e Entry) verdictRank() Rank {
	switch e.Verdict {
	case model.Spike:
		return RankSpike
	case model.Leak:
		return RankLeak
	case model.Tight:
		return RankTight
	case model.Growing:
		return RankGrowing
	case model.Stable:
		return RankStable
	case model.Learning:
		return RankLearning
	case model.Unavailable:
		if e.Blind {
			return RankBlind
		}
		return RankUnavailable
	}
	return RankUnknown
}

// Sort orders entries by [Compare].
func Sort(entries []Entry) { slices.SortStableFunc(entries, Compare) }

// Compare orders entries by rank, and then by the time left or, where a life has ended, the time since.
func Compare(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Rank(), b.Rank()), cmp.Compare(a.distance(), b.distance()))
}

func (e Entry) distance() time.Duration {
	switch rank := e.Rank(); {
	case rank == RankDied, rank == RankRestartedLeaking:
		return e.Now.Sub(e.End.At)
	case rank == RankFell:
		return e.Now.Sub(e.FellAt)
	case e.Ended:
		return e.Now.Sub(e.Seen)
	case rank < RankStable && !e.LimitAt.IsZero():
		return e.LimitAt.Sub(e.Seen)
	}
	return model.Forever
}

// Outlook is for a table's cell: "5h10m", "died 15m ago", "last seen 30h ago" or "".
func (e Entry) Outlook() string {
	switch rank := e.Rank(); {
	case rank == RankDied:
		return e.End.Verb() + " " + Ago(e.End.At, e.Now)
	case e.Ended:
		return e.SeenAgo()
	case rank == RankRestartedLeaking:
		return "restarted " + Ago(e.End.At, e.Now)
	case !e.LimitAt.IsZero() && !e.LimitAt.After(e.Seen):
		return "none"
	}
	return timeLeft(e.Finding, e.Seen)
}

// EndSentences says how a recorded series has ended, or how its last life did, in sentences. It is "" if there is nothing to say.
func (e Entry) EndSentences() string {
	var fate string
	switch {
	case e.Name == "":
	case e.Ended && (e.End == nil || e.End.Kind == WhileLeaking):
		fate = "It was " + e.SeenAgo() + "."
	case e.Ended:
		fate = "It " + e.End.Phrase(e.Now) + ", and has not been seen since. " + e.End.RepeatSentence()
	case e.Rank() == RankDied:
		fate = "It " + e.End.Phrase(e.Now) + ". " + e.End.RepeatSentence()
	case e.Rank() == RankFell:
		fate = "It " + e.FallPhrase() + "."
	case e.End != nil:
		fate = "Its last life " + e.End.Phrase(e.Now) + ". " + e.End.RepeatSentence()
	}
	return strings.TrimSpace(fate)
}

// FallPhrase tells of an entry's falls from its limit, without a subject.
func (e Entry) FallPhrase() string {
	when := Ago(e.FellAt, e.Now)
	if e.Falls > 1 {
		when = fmt.Sprintf("%d times, last %s", e.Falls, when)
	}
	return "fell from its limit " + when + ", and may have been killed"
}

// A Cause is the entries that one thing explains, the most urgent first.
type Cause struct {
	Entries []Entry
	// Suspect is zero if there is none.
	Suspect model.Suspect
}

// ByCause groups sorted entries. One that is not rising, or is a recorded series, stands alone.
func ByCause(entries []Entry) (causes []Cause) {
	var own []model.Finding
	for _, e := range entries {
		if e.Name == "" {
			own = append(own, e.Finding)
		}
	}
	shared := model.Causes(own)
	for _, e := range entries {
		i := slices.IndexFunc(shared, func(c model.Cause) bool {
			return e.Name == "" && slices.ContainsFunc(c.Findings, func(f model.Finding) bool { return f.Resource == e.Resource })
		})
		c := Cause{Entries: []Entry{e}}
		if i < 0 {
			if len(e.Suspects) > 0 {
				c.Suspect = e.Suspects[0]
			}
			causes = append(causes, c)
			continue
		}
		// Weak suspects make no shared cause for the guard, but one that is named twice needs saying only once.
		c.Suspect = shared[i].Suspect
		at := slices.IndexFunc(causes, func(known Cause) bool {
			first := known.Entries[0]
			together := slices.ContainsFunc(shared[i].Findings, func(f model.Finding) bool { return f.Resource == first.Resource })
			return first.Name == "" && (together || (c.Suspect.What != "" && c.Suspect.SameCause(known.Suspect)))
		})
		if at < 0 {
			causes = append(causes, c)
		} else {
			causes[at].Entries = append(causes[at].Entries, e)
		}
	}
	return causes
}

// Rate gives a finding's rate as its reason does, so that a reader meets one figure for it: "718 an hour", or "".
func Rate(f model.Finding) string {
	switch {
	case f.RatePerHour == nil:
		return ""
	case f.ShortRise:
		return human.Separated(*f.RatePerHour/time.Hour.Seconds(), f.Unit == model.Bytes) + " a second"
	}
	return human.Separated(*f.RatePerHour, f.Unit == model.Bytes) + " an hour"
}
