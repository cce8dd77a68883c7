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
		at := Candidate{Score: site.Bytes}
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
		at := s.mainSite(&c, sites)
		c.Function, c.File, c.Line, c.Stack, c.chain = at.Function, at.File, at.Line, at.Stack, at.chain
	}
	if i := slices.IndexFunc(sites, func(at Candidate) bool { return at.Advice != "" }); i >= 0 {
		c.kind, c.Advice = seriesAllocation, sites[i].Advice
	}
	return c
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
	switch {
	case h.Informer && strings.HasSuffix(h.Path[len(h.Path)-1], ".items"):
		return fmt.Sprintf("an informer's cache holds %s %s, %s more than before",
			human.Amount(h.Total, false), h.Element, human.Amount(min(h.Entries, h.Total), false))
	case h.Entries <= 0:
		return fmt.Sprintf("%s holds %s more", h.Name, human.Bytes(h.Growth))
	}
	what := fmt.Sprintf("%s holds %s more %s", h.Name, human.Amount(h.Entries, false), cmp.Or(h.Element, "entries"))
	if plain, ok := runtimeEntries()[h.Element]; ok {
		what = fmt.Sprintf("the runtime holds %s more %s", human.Amount(h.Entries, false), plain.name)
	}
	if h.Closure != "" {
		what += ", with closures from " + code.Enclosing(h.Closure)
	}
	if h.Pins {
		what += ", small pieces that pin large arrays"
	}
	return what
}

// holderAdvice follows from what the container is, and not from what merely leads to it.
func holderAdvice(h model.GrowingHolder) string {
	path := strings.Join(h.Path, " ")
	is := func(end string) bool { return strings.HasSuffix(path, end) }
	if plain, ok := runtimeEntries()[h.Element]; ok {
		return plain.advice
	}
	switch {
	case h.Informer && !strings.HasPrefix(h.Path[len(h.Path)-1], "cache."):
		return "the objects in an informer's store grow: see whether they grow in the cluster too, or the program changes the cached copies"
	case h.Informer:
		return "it grows with the cluster, and a restart would only refill it: delete objects that are done with, narrow the watch with a selector, or raise the limit"
	case h.Pins:
		return "each piece keeps its whole array: copy what is kept, as with bytes.Clone, and see what removes entries"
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
	}
	return "more entries are added than removed: look at what adds them, and at what should remove them"
}
