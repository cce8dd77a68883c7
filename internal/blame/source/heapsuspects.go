package source

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Offer says where the memory that stays was allocated. What a library
// allocates for leaked goroutines goes to the line behind those.
func (c *heapSource) Offer(o *Offers) bool {
	if c.env.Heap.SampleRate() == 0 && slices.ContainsFunc(slices.Collect(maps.Keys(o.Rises)), c.Explains) {
		o.Notes = append(o.Notes, "the heap has no profile, because runtime.MemProfileRate is 0")
	}
	var all []Candidate
	for _, g := range c.grown {
		stack := g.group.stack
		s := newCandidate(g.Growth, heapWhat(stack), model.Bytes)
		s.setSite(stack)
		s.Advice, s.entry, s.gathered = heapAdvice(stack), stack.Entry, gathersSeries(stack)
		switch owner := heapOwner(stack, g.Amount, o.Of(model.Goroutines)); {
		case owner != nil:
			s.What, s.sites = "heap allocated for "+owner.What, []model.Frame{s.Site()}
			s.setCause(owner)
		case makesSeries(stack):
			s.kind = seriesAllocation
		case stack.Owner == code.User:
			s.kind = userAllocation
		default:
			s.kind = libraryAllocation
		}
		all = append(all, s)
	}
	o.Add(model.Heap, mergeByLine(all)...)
	// Whole stacks are being read, and will replace the ones that were cut short.
	return c.deep && len(c.grown) > 0 && c.grown[0].group.cut
}

// Unrelated goroutines share entry functions such as wait.Until, and still more
// their packages, so the looser the link to a site the less of it each may explain.
const sameEntryBytes, samePackageBytes = 2 << 20, 256 << 10

// heapOwner returns the leaked goroutines that a site allocates for, if any.
func heapOwner(site *code.Stack, bytes float64, leaked []Candidate) *Candidate {
	tests := []func(*Candidate) bool{func(s *Candidate) bool {
		return s.canKeep(bytes, math.Inf(1)) && s.Site() == site.Site() && s.Function != ""
	}}
	if site.Owner != code.User {
		tests = append(tests,
			func(s *Candidate) bool {
				return s.canKeep(bytes, sameEntryBytes) && s.runs(func(g *code.Stack) bool { return g.Entry == site.Entry })
			},
			func(s *Candidate) bool {
				// A stack of the runtime alone is the goroutines' own bookkeeping.
				return s.canKeep(bytes, samePackageBytes) && (code.Package(site.Entry) == "runtime" ||
					s.runs(func(g *code.Stack) bool { return code.Package(g.Entry) == code.Package(site.Entry) }))
			})
	}
	for _, test := range tests {
		for i := range leaked {
			if test(&leaked[i]) {
				return &leaked[i]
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
