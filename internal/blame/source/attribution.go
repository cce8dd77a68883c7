package source

import (
	"context"
	"maps"
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

const (
	// A line is named on fewSightings, and is sure on enoughSightings if their
	// number rose meanwhile. With overwhelming ones no other group need agree.
	fewSightings, enoughSightings, manySightings, overwhelming = 2, 3, 8, 32
	// Where more evidence comes quickly it is waited for: nothing is sure before
	// shortestWatch, and only manySightings are before shortWatch.
	shortestWatch, shortWatch = 150 * time.Millisecond, time.Second
	// leastSimilarity is how far a line's count may be from what the census expects.
	// Rates wander on a busy machine, and one call may leave several items.
	leastSimilarity = 0.3
	// rivalSimilarity is how close a second line must come to put the first in doubt.
	rivalSimilarity = 0.6
	// A line is checked again when its group has grown staleGrowth times over,
	// or its rate no longer fits: what filled a pool at first may not be what
	// leaks later. Growth alone puts it in doubt only at twice that, unconfirmed.
	staleGrowth, staleSimilarity = 4, 0.4
	maxAnswers                   = 2 * maxGrown
)

// An Attribution answers, from execution traces, which line is behind a group.
type Attribution struct {
	code     *code.Map
	evidence *ancestry.Evidence // nil until a trace has been read
	readings int
	answers  map[uint64]*rememberedAnswer
	// used marks the answers that the latest offers asked for.
	used map[uint64]bool
}

// NewAttribution returns one that has read no trace.
func NewAttribution(m *code.Map) *Attribution {
	return &Attribution{code: m, answers: map[uint64]*rememberedAnswer{}, used: map[uint64]bool{}}
}

// Read takes in the next part of a trace.
func (t *Attribution) Read(ctx context.Context, part target.TracePart) error {
	if t.evidence == nil {
		t.evidence = ancestry.New(t.code)
	}
	err := t.evidence.Read(ctx, part)
	if err == nil {
		t.readings++
	}
	return err
}

// Readings counts the parts that were read.
func (t *Attribution) Readings() int { return t.readings }

// Full reports, after a Read, that there is no room for more of this trace.
func (t *Attribution) Full() bool { return t.evidence.Full() }

// EndTrace keeps the little that the next trace can build on.
func (t *Attribution) EndTrace() {
	if t.evidence != nil {
		t.evidence.Pause()
	}
}

// DropEvidence forgets the traces, and keeps the answers.
func (t *Attribution) DropEvidence() { t.evidence = nil }

// Reset forgets the traces and the answers.
func (t *Attribution) Reset() {
	t.DropEvidence()
	clear(t.answers)
}

// MarkStale has every confirmed line checked again.
func (t *Attribution) MarkStale() {
	for _, a := range t.answers {
		a.doubted = a.confirmed
	}
}

// BeginOffers is called before the sources make their offers.
func (t *Attribution) BeginOffers() { clear(t.used) }

func (t *Attribution) survivors(like *code.Stack) ancestry.Tally {
	if t.evidence == nil {
		return ancestry.Tally{}
	}
	return t.evidence.Survivors(like)
}

// A question gets a trace's tally for a group, and perhaps a test for lines
// that other evidence contradicts.
type question func() (tally ancestry.Tally, contradicted func(ancestry.Candidate) bool)

// A lineShare is a line with its share of a group's growth.
type lineShare struct {
	ancestry.Candidate
	share float64
}

// An answer is what traces say of one group.
type answer struct {
	lines     []lineShare
	confirmed bool
	// needsTrace is set while it is not confirmed, or is to be checked again, and weak
	// unless that check is only routine.
	needsTrace, weak bool
}

// A rememberedAnswer is an answer that is remembered.
type rememberedAnswer struct {
	answer
	then growth.Growth // the group, when the answer became confirmed
	// stale is set once it is to be checked again, and doubted once there is cause to doubt it.
	stale, doubted bool
	// lead is the best line so far, and sightings its count when it took the lead.
	lead      model.Frame
	sightings float64
	asked     int // the reading at which it was last worked out
}

// attribute answers for a group whose rate says how many items to expect.
func (t *Attribution) attribute(g growth.Growth, ask question) answer {
	return t.remember(g, func() ([]lineShare, bool) {
		tally, contradicted := ask()
		lines, sure := matchRate(tally.Candidates, g.Rate*tally.Watched.Seconds(), contradicted)
		return lines, sure && tally.Watched >= shortestWatch && (tally.Watched >= shortWatch || lines[0].Count >= manySightings)
	})
}

// remember works an answer out once for each reading of the trace. It is confirmed
// only when the same line has gone on leaving things behind, which one that
// merely has work in flight does not.
func (t *Attribution) remember(g growth.Growth, work func() (lines []lineShare, sure bool)) answer {
	f := t.answers[g.Key]
	if f == nil {
		if len(t.answers) >= maxAnswers {
			maps.DeleteFunc(t.answers, func(key uint64, _ *rememberedAnswer) bool { return !t.used[key] })
		}
		f = &rememberedAnswer{asked: -1}
		t.answers[g.Key] = f
	}
	t.used[g.Key] = true
	moved := g.Rising && math.Abs(g.Now-f.then.Now) >= manySightings && similarity(g.Rate, f.then.Rate) < staleSimilarity
	if grown := g.Amount / max(f.then.Amount, manySightings); f.confirmed {
		f.doubted = f.doubted || moved || grown > 2*staleGrowth
		f.stale = f.stale || f.doubted || grown > staleGrowth
	}
	if (!f.confirmed || f.stale) && f.asked != t.readings && t.evidence != nil {
		f.asked = t.readings
		lines, sure := work()
		switch {
		case len(lines) > 0 && lines[0].Stack.Site() != f.lead:
			f.lead, f.sightings = lines[0].Stack.Site(), lines[0].Count
		case sure && lines[0].Count > f.sightings:
			*f = rememberedAnswer{answer: answer{lines: lines, confirmed: true}, then: g, asked: f.asked}
		}
		if !f.confirmed {
			f.lines = lines
		}
	}
	f.needsTrace, f.weak = !f.confirmed || f.stale, !f.confirmed || f.doubted
	return f.answer
}

// locate gives a candidate the line that acquires a kind and does not release it.
func (t *Attribution) locate(s *Candidate, g growth.Growth, kind ancestry.Kind) {
	if kind == 0 {
		return
	}
	g.Key ^= code.Hash("call") + uint64(kind) // the keys of censuses may coincide
	var found answer
	if s.Unit == model.Count {
		found = t.attribute(g, func() (ancestry.Tally, func(ancestry.Candidate) bool) { return t.evidence.Unreleased(kind), nil })
	} else {
		found = t.remember(g, func() ([]lineShare, bool) { return matchAlone(t.evidence.Unreleased(kind).Candidates) })
	}
	s.NeedsTrace = found.needsTrace
	if len(found.lines) > 0 {
		s.setSite(found.lines[0].Stack)
		s.Weak = found.weak
		if found.lines[0].Pooled {
			s.Advice = advisePool
		}
	}
}

// locateInC gives a candidate the call into C that no release matches. One with a line keeps it, unless that call is sure.
func (t *Attribution) locateInC(s *Candidate, g growth.Growth) {
	g.Key ^= code.Hash("C")
	found := t.remember(g, func() ([]lineShare, bool) { return matchInC(t.evidence.UnmatchedInC()) })
	if len(found.lines) == 0 || (found.weak && s.Function != "") {
		return
	}
	call := found.lines[0]
	s.setSite(call.Stack)
	s.What, s.Advice = "memory outside the Go runtime, from calls of C."+call.CFunction+" that no release matches", adviseForeign
	if !call.Allocates {
		s.What, s.Advice = "memory outside the Go runtime, which grows while C."+call.CFunction+" is called", "see whether this call allocates, and what frees that; no Go profile will show this memory"
	}
	s.NeedsTrace, s.Weak = found.needsTrace, found.weak
}
