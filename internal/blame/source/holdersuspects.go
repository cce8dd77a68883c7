package source

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

func (s *holderSource) candidate(h model.GrowingHolder, seen float64) Candidate {
	c := Candidate{Score: h.Rate, Rate: h.Rate, Steady: true, Rising: true, Refilling: h.Refilling, Seen: seen, kind: heapHolder}
	c.Suspect = model.Suspect{What: holderWhat(h), Growth: math.Round(h.Growth), Unit: model.Bytes, Holder: &h.Holder, Advice: holderAdvice(h)}
	var sites []Candidate
	for _, site := range h.Sites {
		stack := s.env.Code.Stack(s.env.Binary.Symbols().Stack(site.PCs).Frames(nil))
		at := Candidate{Score: site.Bytes, gathered: gathersSeries(stack)}
		if at.setSite(stack); makesSeries(stack) {
			at.kind, at.Advice = seriesAllocation, seriesAdvice(stack)
		}
		sites, c.sites = append(sites, at), append(c.sites, at.Site())
	}
	if h.Stack {
		c = c.times(1 - h.FrameShare)
		c.Growth, c.kind = math.Round(c.Growth), framesHolder
		return c
	}
	if sites = mergeByLine(sites); len(sites) > 0 {
		c.setAllocation(s.mainSite(&c, sites))
	}
	if i := slices.IndexFunc(sites, func(at Candidate) bool { return at.Advice != "" }); i >= 0 {
		c.kind, c.Advice = seriesAllocation, sites[i].Advice
	}
	if len(h.SetAt) > 0 {
		c.moveToCause(s.env.Code.Stack(h.SetAt))
	}
	s.blameConsumer(&c, h)
	return c
}

// moveToCause puts a holder at the line that keeps its memory from being freed, if that is the user's.
// Otherwise it stays at the user's call that made the memory.
func (c *Candidate) moveToCause(stack *code.Stack) {
	if stack.Owner == code.User {
		c.setSite(stack)
		c.chain, c.Holder.AtCause = nil, true
	}
}

// mainSite returns the largest of a holder's sites, or the one that it had before unless that is now far smaller. Their sizes come from a few samples.
func (s *holderSource) mainSite(holder *Candidate, sites []Candidate) *Candidate {
	for _, before := range s.earlier {
		i := slices.IndexFunc(sites, func(at Candidate) bool { return at.Site() == before.Site() })
		if before.SameCause(holder.Suspect) && i >= 0 && sites[i].Score >= rivalCaller*sites[0].Score {
			return &sites[i]
		}
	}
	return &sites[0]
}

type runtimeEntry struct{ name, advice string }

// runtimeEntries are the things that the runtime keeps for a program, by their private types.
func runtimeEntries() map[string]runtimeEntry {
	return map[string]runtimeEntry{
		"runtime.timerWhen": {"timers", adviseTimer},
		"*runtime._defer":   {"deferred calls", "a deferred call waits until its function returns: if it is in a loop, make the loop's body a function"},
	}
}

func holderWhat(h model.GrowingHolder) string {
	more, total := human.Amount(h.Entries, false), human.Amount(h.Total, false)
	entries := cmp.Or(h.Element, "entries")
	var what string
	switch plain, isRuntimes := runtimeEntries()[h.Element]; {
	case h.Root == model.FinalizerCycles:
		return fmt.Sprintf("%s more %s are kept by a finalizer on a cycle, %s", more, cmp.Or(h.Element, "objects"), h.Callback)
	case h.Root == model.CleanupCycles:
		return fmt.Sprintf("%s more objects are kept by their own cleanup, %s", more, h.Callback)
	case h.Root == model.RepeatedCleanups:
		return fmt.Sprintf("objects that live on have %s more cleanups, each %s", more, h.Callback)
	case h.Root == model.QueuedFinalizers:
		return total + " finalizers or cleanups wait to be run"
	case h.Informer && h.Entries > 0 && strings.HasSuffix(h.Path[len(h.Path)-1], ".items"):
		return fmt.Sprintf("an informer's cache holds %s %s, %s more than before", total, h.Element, human.Amount(min(h.Entries, h.Total), false))
	case h.Entries <= 0 && h.Element == "":
		what = fmt.Sprintf("%s holds %s more", h.Name, human.Bytes(h.Growth))
	case h.Entries <= 0:
		what = fmt.Sprintf("%s holds %s more in its %s %s", h.Name, human.Bytes(h.Growth), total, entries)
	case isRuntimes:
		what = fmt.Sprintf("the runtime holds %s more %s", more, plain.name)
	case h.Queue:
		what = fmt.Sprintf("%s has a backlog of %s %s", h.Name, total, entries)
	default:
		what = fmt.Sprintf("%s holds %s more %s", h.Name, more, entries)
	}
	if h.Closure != "" {
		what += ", with closures from " + h.Closure
	}
	if h.Pins {
		what += ", small pieces that pin large arrays"
	}
	if len(h.SharedWith) > 0 {
		what += ", together with " + strings.Join(h.SharedWith, " and ")
	}
	return what
}

func rootAdvice(root model.RuntimeRoot) string {
	return map[model.RuntimeRoot]string{
		model.FinalizerCycles:  "an object with a finalizer is never freed while it can reach itself: break the cycle, clear the finalizer when it is closed, or use runtime.AddCleanup",
		model.CleanupCycles:    "a cleanup never runs while its function or its argument leads to the object: give it only what it must release",
		model.RepeatedCleanups: "a cleanup is kept for as long as its object lives: add it once, or Stop it when it is no longer needed",
		model.QueuedFinalizers: "finalizers run one at a time, and cleanups a few at a time: look for one that is blocked or slow",
	}[root]
}

// holderAdvice follows from what the container is, and not from what merely leads to it.
func holderAdvice(h model.GrowingHolder) string {
	path := strings.Join(h.Path, " ")
	is := func(end string) bool { return strings.HasSuffix(path, end) }
	if plain, ok := runtimeEntries()[h.Element]; ok {
		return plain.advice
	}
	inBytes := h.Entries <= 0 && h.Element != ""
	switch {
	case rootAdvice(h.Root) != "":
		return rootAdvice(h.Root)
	case h.Informer && (inBytes || !strings.HasPrefix(h.Path[len(h.Path)-1], "cache.")):
		return "the objects in an informer's store grow: see whether they grow in the cluster too, or the program changes the cached copies"
	case h.Informer:
		return "it grows with the cluster, and a restart would only refill it: delete objects that are done with, narrow the watch with a selector, or raise the limit"
	case h.Pins && inBytes:
		return "each entry keeps the whole array that it points into: store a copy, as with DeepCopy or bytes.Clone"
	case h.Pins:
		return "each piece keeps its whole array: copy what is kept, as with bytes.Clone, and see what removes entries"
	case inBytes:
		return "it gains no entries, but they keep more and more: look at what is added to an entry, and at what a new one keeps of the old"
	case h.Element == "" && (h.Type == "string" || h.Type == "[]uint8"):
		return "it gets longer: look at what is added to it, and at what should cut it back"
	case is("cancelCtx.children"):
		return adviseContext
	case is("RateLimiter.failures"):
		return "the rate limiter remembers each key until it is told to forget: call Forget on the queue when an item is done"
	case strings.HasPrefix(h.Element, "*workqueue.waitFor"):
		return "items wait in a work queue until their delay is over: look at the delays given to AddAfter and RequeueAfter, and at whether equal work has equal keys"
	case is("RingGrowing.data") && strings.Contains(path, "processorListener.pendingNotifications"):
		return "an informer's events wait for a handler: look for one that is blocked, or slower than the events come"
	case is("sharedProcessor.listeners"):
		return "event handlers are added to an informer and not removed: add each once, or call RemoveEventHandler"
	case strings.HasPrefix(strings.TrimPrefix(h.Type, "<-"), "chan"):
		return "more is sent than received: look for a receiver that is slow, blocked or gone"
	case len(h.SharedWith) > 0:
		return "an object stays until it has left all of these: look at what adds them, and at what should remove them from each"
	}
	return "more entries are added than removed: look at what adds them, and at what should remove them"
}
