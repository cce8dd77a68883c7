package report

import (
	"fmt"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A nextLife follows one that ended badly. Its finding is of the resource that was at fault.
type nextLife struct {
	model.Finding
	age time.Duration
}

func nextLifeOf(e describe.Entry) nextLife { return nextLife{e.Finding, e.Now.Sub(e.End.At)} }

// lastLifeBrief is for the end of a guard's last life.
func (s *situation) lastLifeBrief(causes *causeList) brief {
	return s.endBrief(s.end, nextLife{s.Status.Finding(s.end.Finding.Resource), s.now.Sub(s.Status.Started)}, causes)
}

// endBrief is for a life that has ended badly.
func (s *situation) endBrief(end *describe.LifeEnd, next nextLife, causes *causeList) brief {
	b := brief{Class: "alarm"}
	if suspect, ok := end.Suspect(); ok {
		b.Cause = causes.mention(suspect)
	}
	if end.Kind == describe.Abrupt {
		b.Class, b.Left, b.LeftDetail = "warn", "Unknown.", "No fatal limit was near in its last record."
		if s.ownEnd {
			b.Left = "None."
		}
		if b.Cause != nil {
			b.Cause.Weak = true // it explains the leak, which may not be what ended the life
		}
		b.Do = describe.AbruptCauses + " Look for OOMKilled or an exit code with kubectl describe pod, and read kubectl logs --previous."
		return b
	}

	// How long a life lasted foretells the next only if it filled up as it went, or if lives keep ending so.
	verdict, lasted := end.Finding.Verdict, end.Life.LastSeen.Sub(end.Life.Started)
	level := verdict == model.Tight || verdict == model.Stable
	sudden := (level || verdict == model.Spike) && end.Repeats == 0
	remedy, that := "Roll back, or raise the limit until the cause is fixed.", "That life lasted "+human.Duration(lasted)
	if level {
		remedy = "It was not leaking, so raise the limit."
	}
	switch {
	case s.ownEnd:
		b.Left, b.LeftDetail = "None.", "It lasted "+human.Duration(lasted)+", and all below is as last seen."
	case sudden:
		b.Left, b.LeftDetail = "Unknown.", that+" and ended with little warning, as this one could at any time."
		b.atAnyTime = true
	case verdict == model.Leak && next.Verdict == model.Stable && next.age > lasted/2: // the same leak would show by now
		b.Class, b.Left, b.LeftDetail = "warn", "No countdown.", that+". This one has shown no lasting growth in "+human.Duration(next.age)+"."
		remedy = "Unless the leak has been fixed, expect it back."
	case end.Kind == describe.WhileLeaking && end.Finding.Limit == nil:
		b.Class, b.Left, b.LeftDetail = "warn", "Unknown.", that+". Give --limit to see whether it died at its limit."
	case end.Kind == describe.WhileLeaking:
		b.Class, b.Left, b.LeftDetail = "warn", "No forecast yet.", that+"."
	case next.age < lasted:
		b.Left, b.LeftDetail = "About "+human.Duration(lasted-next.age), "if this life goes like the last, which lasted "+human.Duration(lasted)+"."
		b.countdown = &countdown{lasted - next.age, end.Finding}
		if next.Name != "" {
			b.LeftDetail = "for " + inSentence(next.Finding) + ", " + b.LeftDetail
		}
	default:
		b.Class, b.Left, b.LeftDetail = "warn", "No countdown.", that+", and this one has outlived it."
	}
	if end.Repeats > 0 {
		b.LeftDetail += fmt.Sprintf(" That makes %d such ends in a row.", end.Repeats+1)
	}

	switch {
	case s.Recording != nil && !level:
		b.Do = sentences(remedy, cannotNameLine)
	case b.Cause != nil && b.Cause.Advice != "":
		b.Do = sentences(b.Cause.Advice, remedy)
	case s.ownEnd, s.Live.Serves(end.Life.Bundle), s.Live == nil && end.Life.Bundle != "":
		b.Do = sentences(remedy, "Its bundle has the profiles, and the commands that open them.")
	default:
		b.Do = remedy
	}
	return b
}
