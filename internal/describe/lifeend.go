package describe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// AtLimitShare is the share of a limit from which a resource is at that limit.
	AtLimitShare = 0.9
	// After an abrupt end less will do, since the last record can lag behind a climb.
	abruptShare = 0.75
	// A leak that could have reached its limit this soon after it was last seen has done so.
	dueWithin = 10 * time.Minute

	// An end at a limit is news for a day, and one whose cause is unknown for less.
	recentAtLimit, recentOtherwise = day, 6 * time.Hour
)

// AbruptCauses says what may be behind an end of the kind [Abrupt].
const AbruptCauses = "It may have been a sudden OOM kill between two samples, another kill, a crash, or an exit without Stop."

// An EndKind says what was wrong with the end of a life.
type EndKind int

// The kinds of end.
const (
	// AtLimit is a death at a limit.
	AtLimit EndKind = iota
	// ByGuard is the guard's own restart.
	ByGuard
	// Abrupt is a kill, a crash or an exit, with no limit near.
	Abrupt
	// WhileLeaking is the end of a recorded life that was leaking, with no limit near or none known.
	WhileLeaking
)

// A LifeEnd is the end of a life that did not end well.
type LifeEnd struct {
	Kind EndKind
	Life model.Life
	// Finding is the last one of the resource at fault. It is zero if that is unknown.
	Finding model.Finding
	At      time.Time
	// Repeats counts the lives just before it that ended in the same way.
	Repeats int
}

// LastEnd describes the end of the last of some lives, which are oldest first. It returns nil if nothing was wrong with it.
func LastEnd(lives []model.Life) (last *LifeEnd) {
	for _, life := range slices.Backward(lives) {
		end := endOf(life)
		if end == nil || (last != nil && end.Kind != last.Kind) {
			break
		}
		if last == nil {
			last = end
		} else {
			last.Repeats++
		}
	}
	return last
}

func endOf(life model.Life) *LifeEnd {
	end := &LifeEnd{Life: life, At: life.LastSeen}
	fatal, atLimit := FindingAtLimit(life)
	leaks := slices.DeleteFunc(slices.Clone(life.Findings), func(f model.Finding) bool { return f.Verdict != model.Leak })
	if len(leaks) > 0 {
		end.Finding = slices.MaxFunc(leaks, byShareOfLimit)
	}
	switch {
	case life.Ending == model.EndingStopped:
		return nil
	case life.Ending == model.EndingRestart:
		end.Kind = ByGuard
	case life.LikelyOOMKill:
		end.Kind, end.Finding = AtLimit, model.Status{Findings: life.Findings}.Finding(model.Memory)
		end.Finding.Resource = model.Memory
	case atLimit:
		end.Kind, end.Finding = AtLimit, fatal
	case life.Ending != "":
		end.Kind = Abrupt
	case len(leaks) > 0:
		end.Kind = WhileLeaking
	default:
		return nil
	}
	return end
}

// FindingAtLimit returns the finding of the resource that was at its limit when a life was last seen.
func FindingAtLimit(life model.Life) (model.Finding, bool) {
	abrupt := life.Ending == model.EndingAbrupt
	fatal := slices.DeleteFunc(slices.Clone(life.Findings), func(f model.Finding) bool {
		share := f.ShareOfLimit()
		due := f.Verdict == model.Leak && !f.LimitAtEarliest.IsZero() && f.LimitAtEarliest.Sub(life.LastSeen) < dueWithin
		climbing := f.Verdict == model.Spike || (abrupt && share > abruptShare && f.Verdict != model.Stable)
		// A guard only derives the heap's limit from memory's, so the heap may well be above it.
		derived := abrupt && f.Resource == model.Heap && f.Verdict != model.Leak
		// Nothing kills a process for an application's gauge, or for a limit on the heap alone.
		harmless := (f.Name == "" && f.Resource.IsGauge()) || HasHeapOnlyLimit(f)
		return derived || harmless || (share < AtLimitShare && !due && !climbing)
	})
	if len(fatal) == 0 {
		return model.Finding{}, false
	}
	worst := slices.MaxFunc(fatal, byShareOfLimit)
	// The heap is a part of memory, whose limit is the one that kills. Half of that may be garbage to come.
	if memory := (model.Status{Findings: life.Findings}).Finding(model.Memory); isMemory(worst) && memory.ShareOfLimit() > 0.5 {
		return memory, true
	}
	return worst, true
}

// HasHeapOnlyLimit reports whether a finding is the heap's, with a limit that does not stand for memory's.
func HasHeapOnlyLimit(f model.Finding) bool {
	return f.Resource == model.Heap && (f.LimitKind == model.LimitBudget || f.LimitKind == model.LimitFromGOMEMLIMIT)
}

func byShareOfLimit(a, b model.Finding) int { return cmp.Compare(a.ShareOfLimit(), b.ShareOfLimit()) }

func isMemory(f model.Finding) bool { return f.Resource.Unit() == model.Bytes }

// Recent reports whether the end still calls for attention. A nil one does not.
func (e *LifeEnd) Recent(now time.Time) bool {
	switch {
	case e == nil:
		return false
	case e.Kind == AtLimit, e.Kind == ByGuard:
		return now.Sub(e.At) <= recentAtLimit
	}
	return now.Sub(e.At) <= recentOtherwise
}

// Phrase says what happened and when, without a subject: "died at its limit 15m ago, still rising".
// With a zero now it leaves out when.
func (e *LifeEnd) Phrase(now time.Time) string {
	when, f := "", e.Finding
	if !now.IsZero() {
		when = " " + Ago(e.At, now)
	}
	switch {
	case e.Kind == ByGuard && f.Resource != "":
		return "was restarted by the guard" + when + ", for a leak of " + Noun(f.Resource)
	case e.Kind == ByGuard:
		return "was restarted by the guard" + when
	case e.Kind == Abrupt && f.Resource != "":
		return "ended abruptly" + when + ", while leaking " + Noun(f.Resource)
	case e.Kind == Abrupt:
		return "ended abruptly" + when
	case e.Kind == WhileLeaking:
		return "ended" + when + " while leaking"
	case e.Life.Ending == "" && f.Verdict.Rising():
		return "died at its limit" + when + ", still rising"
	case e.Life.Ending == "":
		return e.Verb() + " at its limit" + when
	case f.Resource == model.Memory:
		return "died" + when + ", most likely of an OOM kill"
	}
	return "died" + when + ", near its limit of " + Noun(f.Resource)
}

// Verb is "died", unless a recorded life had long been level at its limit, in which case it may just have been replaced.
func (e *LifeEnd) Verb() string {
	if v := e.Finding.Verdict; e.Life.Ending == "" && (v == model.Tight || v == model.Stable) {
		return "ended"
	}
	return "died"
}

// RepeatSentence is "So did the 3 lives before it." or "".
func (e *LifeEnd) RepeatSentence() string {
	verb := "did"
	if e.Kind == ByGuard && e.Repeats == 1 {
		verb = "was"
	} else if e.Kind == ByGuard {
		verb = "were"
	}
	switch e.Repeats {
	case 0:
		return ""
	case 1:
		return "So " + verb + " the life before it."
	}
	return fmt.Sprintf("So %s the %d lives before it.", verb, e.Repeats)
}

// Suspect returns the likeliest cause of the end. The heap's largest sites explain only a lack of memory.
func (e *LifeEnd) Suspect() (model.Suspect, bool) {
	suspects := e.Finding.Suspects[:min(1, len(e.Finding.Suspects))]
	if isMemory(e.Finding) || e.Kind == ByGuard {
		suspects = slices.Concat(suspects, e.Life.Suspects)
	}
	if len(suspects) == 0 {
		return model.Suspect{}, false
	}
	firm := slices.IndexFunc(suspects, func(s model.Suspect) bool { return !s.Weak })
	return suspects[max(firm, 0)], true
}

// Noun is what to call a resource in a sentence.
func Noun(r model.Resource) string {
	switch r {
	case model.Offheap:
		return "off-heap memory"
	case model.FDs:
		return "file descriptors"
	case model.PIDs:
		return "PIDs"
	}
	return string(r)
}

// LatestFirst returns lives in the order of their ends, whichever series they are of.
func LatestFirst(lives []model.Life) []model.Life {
	lives = slices.Clone(lives)
	slices.Reverse(lives)
	slices.SortStableFunc(lives, func(a, b model.Life) int { return b.LastSeen.Compare(a.LastSeen) })
	return lives
}
