package ancestry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
)

// cFunctionOf returns the name of the C function that cgo's glue calls, or "".
func cFunctionOf(inner []code.Frame) string {
	for _, f := range inner {
		name := strings.TrimPrefix(f.Function, code.Package(f.Function)+".")
		for _, prefix := range []string{"_Cfunc_", "_C2func_"} {
			if c, ok := strings.CutPrefix(name, prefix); ok {
				return strings.Replace(c, "_CMalloc", "malloc", 1)
			}
		}
	}
	return ""
}

func hasWord(function string, words ...string) bool {
	function = strings.ToLower(function)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(function, word) })
}

// releases goes by the conventions of C libraries, in which a getter may have such a word too, as in get_free_memory.
func releases(function string) bool {
	return hasWord(function, "free", "close", "destroy", "release", "delete", "dispose", "unref", "decref", "dealloc", "fini", "finaliz", "cleanup", "clear", "munmap") &&
		!hasWord(function, "getfree", "get_free")
}

func allocates(function string) bool {
	return hasWord(function, "alloc", "new", "create", "open", "dup", "clone", "cstring", "cbytes", "mmap")
}

// cCalls counts the calls into C by their stacks. A trace does not show what a function does, or to which handle.
// So a release is taken to match one call of each function that its nearest callers have made.
type cCalls struct {
	// calls are in the order in which they were first made.
	calls   []*cCall
	byStack map[*code.Stack]*cCall
}

type cCall struct {
	function string
	stack    *code.Stack
	count    float64
}

func (c *cCalls) note(function string, at *code.Stack) {
	call := c.byStack[at]
	if call == nil {
		i := slices.IndexFunc(c.calls, func(known *cCall) bool { return known.function == function && sameCall(known.stack, at) })
		if !isCaller(at) || (i < 0 && len(c.calls) == maxAccounts) {
			return
		}
		if i < 0 {
			i, c.calls = len(c.calls), append(c.calls, &cCall{function: function, stack: at})
		}
		if call = c.calls[i]; c.byStack == nil {
			c.byStack = map[*code.Stack]*cCall{}
		}
		c.byStack[at] = call
	}
	call.count++
}

// pruned is what the next trace builds on. Without all the releases, the rest would seem unmatched.
func (c *cCalls) pruned() cCalls {
	if len(c.calls) > 2*maxCarriedAccounts {
		return cCalls{}
	}
	return cCalls{calls: c.calls}
}

// commonCallers counts the outermost of the user's frames that two stacks share, and one more if they part within a function.
func commonCallers(a, b *code.Stack) (n int) {
	for i, j := len(a.Callers)-1, len(b.Callers)-1; i >= 0 && j >= 0 && a.Callers[i].Function == b.Callers[j].Function; i, j = i-1, j-1 {
		if n++; a.Callers[i].Line != b.Callers[j].Line {
			break
		}
		n++
	}
	return n
}

// How likely a C function is to return something that needs a release.
const (
	unknown   = iota
	matched   // a release has been seen near it
	namesake  // and the name of that release begins as its own does
	allocator // by its name
)

// balances returns how many of each call no release matches, and the likelihood for each function.
func (c *cCalls) balances() (left map[*cCall]float64, likelihood map[string]int) {
	left, likelihood = map[*cCall]float64{}, map[string]int{}
	for _, call := range c.calls {
		if !releases(call.function) {
			left[call] = call.count
		}
		if allocates(call.function) {
			likelihood[call.function] = allocator
		}
	}
	for _, release := range c.calls {
		if _, acquires := left[release]; acquires {
			continue
		}
		nearest := 0
		for call := range left {
			nearest = max(nearest, commonCallers(call.stack, release.stack))
		}
		// A caller that is as busy as the release is more likely to be the one that it is for.
		near := slices.DeleteFunc(slices.Clone(c.calls), func(call *cCall) bool {
			_, acquires := left[call]
			return !acquires || commonCallers(call.stack, release.stack) < nearest
		})
		slices.SortStableFunc(near, func(a, b *cCall) int {
			return cmp.Compare(max(left[a]-release.count, release.count-left[a]), max(left[b]-release.count, release.count-left[b]))
		})
		spent := map[string]float64{}
		for _, call := range near {
			n := min(left[call], release.count-spent[call.function])
			left[call], spent[call.function] = left[call]-n, spent[call.function]+n
			const stem = 3 // letters
			if f := call.function; n > 0 && strings.HasPrefix(release.function, f[:min(len(f), stem)]) {
				likelihood[f] = max(likelihood[f], namesake)
			} else if n > 0 {
				likelihood[f] = max(likelihood[f], matched)
			}
		}
	}
	return left, likelihood
}

func (c *cCalls) unmatched() (found []Candidate) {
	// Fewer than this share of a caller's calls are those that were under way when a trace began or ended.
	const leastShare = 0.02
	left, likelihood := c.balances()
	var most [allocator + 1]float64
	for _, call := range c.calls {
		if n, l := left[call], likelihood[call.function]; n > leastShare*call.count {
			found, most[l] = append(found, Candidate{Stack: call.stack, Count: n, CFunction: call.function, Allocates: l > unknown}), max(most[l], n)
		}
	}
	// A function that uses a handle is called after the one that returns it, and may be called a few times as often.
	const few = 8
	rank := func(c Candidate) int {
		l := likelihood[c.CFunction]
		if few*c.Count < most[l] {
			return 2 * l
		}
		return 2*l + 1
	}
	slices.SortStableFunc(found, func(a, b Candidate) int { return cmp.Compare(rank(b), rank(a)) })
	return found
}
