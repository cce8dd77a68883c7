package blame

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
)

// heapStories tells where the memory that stays was allocated. What a library
// allocates for leaked goroutines goes to the line behind those.
func (v *Investigator) heapStories(leaked []story) []story {
	var all []story
	derived := slices.ContainsFunc(v.heap.grown, func(g grower[heapSite]) bool {
		return heapAdvice(g.group.stack) == adviseContext && !listsChildren(g.group.stack)
	})
	for _, g := range v.heap.grown {
		if derived && listsChildren(g.group.stack) {
			continue // the contexts themselves say better who leaks them
		}
		s := newStory(g.Growth, heapWhat(g.group.stack))
		s.Bytes = true
		s.place(g.group.stack)
		s.Advice = heapAdvice(g.group.stack)
		s.allocation, s.foreign, s.series = true, g.group.stack.Owner != code.User, makesSeries(g.group.stack)
		s.cut = g.group.cut
		if owner := heapOwner(g.group.stack, g.Amount, leaked); owner != nil {
			s.What = "heap allocated for " + owner.What
			s.follow(owner)
			s.allocation = false
		}
		all = append(all, s)
	}
	return mergeByLine(all)
}

// listsChildren reports whether a site enlarges a context's map of its children.
// That falls to whoever adds the next child, so mostly to the busiest caller.
func listsChildren(site *code.Stack) bool {
	return site.Rest.Function == "context.(*cancelCtx).propagateCancel"
}

// heapOwner returns the leaked goroutines that a site allocates for, if any.
func heapOwner(site *code.Stack, bytes float64, leaked []story) *story {
	// Unrelated goroutines share entry functions such as wait.Until, and still
	// more their packages, so the looser the link the less each may explain.
	const sameEntryBytes, samePackageBytes = 2 << 20, 256 << 10
	tests := []func(*story) bool{func(s *story) bool { return s.site() == site.Site() && s.Function != "" }}
	if site.Owner != code.User {
		tests = append(tests,
			func(s *story) bool {
				return bytes <= s.Growth*sameEntryBytes && s.runs(func(g *code.Stack) bool { return g.Entry == site.Entry })
			},
			func(s *story) bool {
				// A stack of the runtime alone is the goroutines' own bookkeeping.
				return bytes <= s.Growth*samePackageBytes && (code.Package(site.Entry) == "runtime" ||
					s.runs(func(g *code.Stack) bool { return code.Package(g.Entry) == code.Package(site.Entry) }))
			})
	}
	for _, test := range tests {
		for i := range leaked {
			// A goroutine or two that were caught at work explain nothing.
			if s := &leaked[i]; s.steady && s.Growth >= manySightings && test(s) {
				return s
			}
		}
	}
	return nil
}

func heapWhat(s *code.Stack) string {
	maker := cmp.Or(s.Site().Function, s.Rest.Function, s.Entry, "the runtime")
	what := "heap allocated in " + code.Short(maker)
	if inner := s.Inner(); s.Site().Function != "" && len(inner) > 0 {
		if called := inner[len(inner)-1].Function; code.Package(called) != "runtime" && !strings.HasPrefix(called, "internal/") {
			what += " by " + code.Short(called)
		}
	}
	return what
}

// LargestHeapSites returns up to n places where most of the live heap was
// allocated, with the bytes in use as Growth. It may be called from any goroutine.
func LargestHeapSites(modules []string, n int) []Suspect {
	m := code.NewMap(modules)
	sites, symbols := groupHeap(readHeap(), m)
	var total float64
	for _, amount := range sites.amounts {
		total += amount
	}
	keys := sites.largestFirst()
	const groupsPerLine = 8 // a line has a group for each of its callers
	var all []story
	for _, key := range keys[:min(len(keys), max(n, 0)*groupsPerLine)] {
		stack := m.Stack(symbols.Frames(sites.samples[key].stack))
		s := story{Suspect: Suspect{What: heapWhat(stack), Growth: sites.amounts[key], Bytes: true}, score: sites.amounts[key]}
		s.place(stack)
		all = append(all, s)
	}
	var largest []Suspect
	for _, s := range mergeByLine(all) {
		if s.Share = s.Growth / total; len(largest) < n {
			largest = append(largest, s.Suspect)
		}
	}
	return largest
}

// LargestHeapSitesPrice returns the memory that a call of [LargestHeapSites]
// would take now. It reads no stack, and may be called from any goroutine.
func LargestHeapSitesPrice() allowance.Price {
	// The base is for the build information, and for the stacks that are described.
	const base, symbolsPerRecord = 512 << 10, 512
	n, _ := runtime.MemProfile(nil, false)
	return allowance.Price{Heap: base + float64(n)*(heapRecordCost+symbolsPerRecord), Essential: true}
}
