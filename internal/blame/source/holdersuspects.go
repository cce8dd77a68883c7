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

// A holder is the first suspect once it grows at leadingShare of the best other one's rate.
// Once the holders grow at explainedShare of it, other allocation sites are only noise.
const leadingShare, explainedShare = 0.2, 0.5

func (s *holderSource) candidate(h model.GrowingHolder, seen float64) Candidate {
	c := Candidate{Score: h.Rate, Rate: h.Rate, Steady: true, Rising: true, Refilling: h.Refilling, Seen: seen, kind: heapHolder}
	c.Suspect = model.Suspect{What: holderWhat(h), Growth: math.Round(h.Growth), Unit: model.Bytes, Holder: &h.Holder, Advice: holderAdvice(h)}
	if h.Stack {
		c.Function, c.kind = h.Name, stackHolder
		return c
	}
	var symbols code.Symbols
	var sites []Candidate
	for _, site := range h.Sites {
		stack := s.env.Code.Stack(symbols.Frames(site.PCs))
		at := Candidate{Score: site.Bytes}
		if at.setSite(stack); makesSeries(stack) {
			at.kind, at.Advice = seriesAllocation, seriesAdvice(stack)
		}
		sites, c.sites = append(sites, at), append(c.sites, at.Site())
	}
	if sites = mergeByLine(sites); len(sites) > 0 {
		c.Function, c.File, c.Line, c.Stack, c.chain = sites[0].Function, sites[0].File, sites[0].Line, sites[0].Stack, sites[0].chain
	}
	if i := slices.IndexFunc(sites, func(at Candidate) bool { return at.Advice != "" }); i >= 0 {
		c.kind, c.Advice = seriesAllocation, sites[i].Advice
	}
	return c
}

// retains reports whether a holder has some of what an allocation site makes.
func (c *Candidate) retains(site Candidate) bool {
	return site.kind.isAllocation() && slices.Contains(c.sites, site.Site())
}

// placeHolders puts holders into a shortlist, in the place of the allocation sites that they explain.
func placeHolders(o *Offers, r model.Resource, holders, list []Candidate) []Candidate {
	// The heap profile has been watched for longer than the walks, and may have seen a holder empty.
	for i := range holders {
		h := &holders[i]
		h.Refilling = h.Refilling || slices.ContainsFunc(o.Of(model.Heap), func(c Candidate) bool {
			return c.Refilling && h.retains(c) && similarity(c.Rate, h.Rate) >= sameRate/2
		})
	}
	refilling := func(c Candidate) bool { return c.Refilling }
	if o.lastingExplains(r, holders) || o.lastingExplains(r, list) {
		holders, list = slices.DeleteFunc(holders, refilling), slices.DeleteFunc(list, refilling)
	}
	// Frames say nothing of the heap unless they hold some of it.
	holders = slices.DeleteFunc(holders, func(h Candidate) bool {
		i := slices.IndexFunc(list, func(c Candidate) bool { return c.kind == recursion })
		if h.kind == stackHolder && i >= 0 {
			list[i].Holder = h.Holder
		}
		return h.kind == stackHolder && (i >= 0 || (r == model.Heap && len(o.Of(stacks)) == 0))
	})
	if len(holders) == 0 {
		return list
	}
	var total, best float64
	for _, h := range holders {
		total += h.Rate
	}
	holders = slices.DeleteFunc(holders, func(h Candidate) bool { return h.Rate < minorShare*total })
	for i := range holders {
		holders[i].Share = holders[i].Rate / total
	}
	// A growing cluster is no fault, so a leak of some size comes before it.
	if i := slices.IndexFunc(holders, isFault); i > 0 && holders[i].Share >= leadingShare {
		fault := holders[i]
		holders = slices.Insert(slices.Delete(holders, i, i+1), 0, fault)
	}
	if len(list) > 0 && list[0].Steady {
		// Leaked goroutines or descriptors say more than the memory that they hold.
		if best = list[0].Rate; !list[0].kind.isAllocation() && best > leadingShare*total {
			return list
		}
	}
	explainsAll := total >= explainedShare*best && !o.isStale(holders[0])
	list = slices.DeleteFunc(list, func(c Candidate) bool {
		// A growing cluster is no fault, so it must not hide one.
		ownLeak := c.kind == userAllocation && c.Steady && holders[0].Holder.Informer
		return (c.kind.isAllocation() && explainsAll && !ownLeak) || slices.ContainsFunc(holders, func(h Candidate) bool { return h.retains(c) })
	})
	at := 0
	if holders[0].Rate < leadingShare*best {
		at = min(1, len(list))
	}
	return slices.Insert(list, at, holders...)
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
	case h.Stack:
		return fmt.Sprintf("goroutine stacks hold %s more calls of %s", human.Amount(h.Entries, false), h.Name)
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
	case h.Stack:
		return adviseRecursion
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
