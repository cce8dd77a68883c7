package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

// maxSubjectBytes is the length from which names are a paragraph, and no headline.
const maxSubjectBytes = 64

// headline says the worst that has happened, and names what the brief is about if that is something else.
func (s *situation) headline(b brief) string {
	switch {
	case s.off:
		return "The guard is switched off"
	case s.stopped:
		return "The guard has stopped, and last sampled " + describe.Ago(s.Status.Time, s.now)
	case s.ownEnd:
		return "This process " + s.end.Phrase(time.Time{})
	case s.endLeads():
		return "The last life " + s.end.Phrase(s.now)
	case len(s.entries) == 0:
		return "Nothing has been measured"
	case s.showsEnd():
		return s.worst() + ". The last life " + s.end.Phrase(s.now)
	}
	died := s.ranked(describe.RankDied)
	switch {
	case b.overtakes && b.countdown.of.Verdict == model.Growing && b.countdown.left < minTimeToWait:
		return s.worst() + ", and " + shortName(b.countdown.of) + " may soon reach a limit"
	case s.first().Rank() >= describe.RankDied || len(died) == 0:
		return s.worst()
	case len(died) == 1:
		return s.worst() + ", and " + shortName(died[0].Finding) + " " + died[0].End.Phrase(died[0].Now)
	}
	return fmt.Sprintf("%s, and %d more died at their limits", s.worst(), len(died))
}

// shortName is for the second subject of a headline.
func shortName(f model.Finding) string {
	if name := inSentence(f); len(name) <= maxSubjectBytes/2 {
		return name
	}
	return "another"
}

// worst names the entries of the first rank, and says what is wrong with them.
func (s *situation) worst() string {
	first := s.first()
	one, many := "needs a look", "need a look"
	switch first.Rank() {
	case describe.RankSpike:
		one, many = "is racing toward its limit", "are racing toward their limits"
	case describe.RankLeak:
		one, many = "is leaking", "are leaking"
	case describe.RankDied:
		one, many = first.End.Phrase(first.Now), "died at their limits"
	case describe.RankFell:
		one, many = first.FallPhrase(), "fell from their limits, and may have been killed"
	case describe.RankTight:
		one, many = "has too low a limit", "have too low a limit"
	case describe.RankRestartedLeaking:
		one, many = "was leaking when it restarted "+describe.Ago(first.End.At, first.Now), "were leaking when they restarted"
	case describe.RankGrowing:
		one, many = "is growing, and may yet level off", "are growing, and may yet level off"
	case describe.RankBlind:
		one, many = "can no longer be read", "can no longer be read"
	case describe.RankEndedBadly:
		one, many = "was leaking, and was "+first.SeenAgo(), "have ended, at their limits or while leaking"
		if first.End != nil && first.End.Kind == describe.AtLimit {
			one = first.End.Phrase(first.Now)
		}
	case describe.RankStable:
		return "No leak found"
	case describe.RankLearning:
		return "Too early to say"
	case describe.RankEnded:
		return "Every series has ended, and the latest was " + first.SeenAgo()
	case describe.RankUnavailable:
		return "Nothing can be read here"
	}

	// What all of them measure is said once, after the last.
	ranked, shared := s.ranked(first.Rank()), measured(first.Finding)
	if slices.ContainsFunc(ranked, func(e describe.Entry) bool { return measured(e.Finding) != shared }) {
		shared = ""
	}
	names := []string{strings.TrimSuffix(title(first.Finding), shared)}
	for _, e := range ranked[1:] {
		names = append(names, strings.TrimSuffix(inSentence(e.Finding), shared))
	}
	subject := list(names)
	if len(subject) > maxSubjectBytes {
		kind := "resources"
		if first.Name != "" {
			kind = "series"
		}
		subject = fmt.Sprintf("%d of %d %s", len(names), len(s.entries), kind)
	}
	subject += shared
	if len(names) > 1 || isPlural(first.Finding) {
		return subject + " " + many
	}
	return subject + " " + one
}
