package ancestry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
)

const (
	// maxAccounts bounds the places followed during a trace, and
	// maxCarriedAccounts those kept for the next.
	maxAccounts        = 256
	maxCarriedAccounts = 16
)

// An account nets what one place acquired against what was released for it.
type account struct {
	kind    Kind
	stack   *code.Stack
	balance float64
	last    uint64 // orders the accounts by their latest acquisition
}

// balances pair releases with acquisitions. A trace does not say which
// descriptor was closed, so a release goes to the place nearest to it in the
// user's code, and among equals to the one that acquired last.
type balances struct {
	accounts []*account
	byStack  map[accountKey]*account
	nearest  map[accountKey][]*account
	clock    uint64
	pools    pools
	inC      cCalls
}

type accountKey struct {
	kind  Kind
	stack *code.Stack
}

// note records that g entered a system call, or else blocked, at a stack.
func (b *balances) note(g *goroutine, at *stack, syscall bool, reason string) {
	opening := g.opening
	if !syscall {
		if opening != nil && opening.call.acquires == Accepted && reason == "network" {
			g.opening = nil
			b.acquire(Accepted, onBehalf(g, opening), -1) // no connection was waiting
		}
		return
	}
	g.opening = nil
	switch c := at.call; {
	case c.cFunction != "":
		b.inC.note(c.cFunction, at.Stack)
	case c.tentative:
		g.opening = at
	case c.confirms && opening != nil && opening.call.tentative:
		b.acquire(File, onBehalf(g, opening), 1)
	case c.sends:
		b.pools.used(at.Stack)
	case c.acquires != 0:
		if c.pooled {
			b.pools.dialled(at.Stack)
		}
		b.acquire(c.acquires, onBehalf(g, at), c.weight)
		g.dialled = g.dialled || c.acquires == Dialled
		if c.acquires == Accepted {
			g.accepts, g.opening = true, at
		}
	case c.releases != 0:
		b.release(c.releases, onBehalf(g, at))
	}
}

// onBehalf returns the stack to charge a call to: its own, or that of the user's
// call that a library's goroutine works for.
func onBehalf(g *goroutine, at *stack) *code.Stack {
	if owner := g.workingFor(); owner != nil && owner.Owner > at.Owner {
		return owner
	}
	return at.Stack
}

func (b *balances) acquire(kind Kind, at *code.Stack, n float64) {
	if !isCaller(at) {
		return
	}
	a := b.byStack[accountKey{kind, at}]
	if a == nil {
		if a = b.open(kind, at); a == nil {
			return
		}
	}
	b.clock++
	a.balance += n
	a.last = b.clock
}

func (b *balances) open(kind Kind, at *code.Stack) *account {
	i := slices.IndexFunc(b.accounts, func(a *account) bool { return a.kind == kind && sameCall(a.stack, at) })
	if i < 0 {
		if i = len(b.accounts); i == maxAccounts {
			return nil
		}
		b.accounts = append(b.accounts, &account{kind: kind, stack: at})
		b.nearest = nil
	}
	if b.byStack == nil {
		b.byStack = make(map[accountKey]*account)
	}
	b.byStack[accountKey{kind, at}] = b.accounts[i]
	return b.accounts[i]
}

func (b *balances) release(kinds Kind, at *code.Stack) {
	near, ok := b.nearest[accountKey{kinds, at}]
	if !ok {
		best := 1
		for _, a := range b.accounts {
			if a.kind&kinds == 0 {
				continue
			}
			if n := nearness(a.stack, at); n > best {
				best, near = n, []*account{a}
			} else if n == best {
				near = append(near, a)
			}
		}
		if b.nearest == nil {
			b.nearest = make(map[accountKey][]*account)
		}
		b.nearest[accountKey{kinds, at}] = near
	}
	if len(near) == 0 {
		return
	}
	// A balance may go below zero: what was acquired before the trace and
	// released in it makes up for what is still in use at its end.
	a := slices.MaxFunc(near, func(x, y *account) int {
		return cmp.Or(cmp.Compare(min(x.balance, 1), min(y.balance, 1)), cmp.Compare(x.last, y.last))
	})
	a.balance--
	if a.balance <= 0 {
		a.last = 0
	}
}

// How the function that releases is related to the one that acquired. Each step
// counts for more than any depth of common callers.
const (
	siblings  = 100 * (iota + 1) // closures of one function
	itsHelper                    // it called the one that acquired
	sameScope                    // they are one, or one is a closure in the other
)

// nearness scores how closely a release is related to an acquisition; 0 is not at all.
func nearness(acquired, released *code.Stack) int {
	if !isCaller(released) {
		return 0
	}
	relation, common := 0, 0
	if a, b := acquired.Site().Function, released.Site().Function; code.Enclosing(a) == code.Enclosing(b) {
		relation = siblings
		if strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".") {
			relation = sameScope
		}
	}
	for i, j := len(acquired.Callers)-1, len(released.Callers)-1; i >= 0 && j >= 0; i, j = i-1, j-1 {
		x, y := acquired.Callers[i], released.Callers[j]
		if x.Function != y.Function {
			break
		}
		common++
		if j == 0 {
			relation = max(relation, itsHelper)
		}
		if x.Line != y.Line {
			break
		}
		common++
	}
	return relation + common
}

func (b *balances) unreleased(kinds Kind) []Candidate {
	var found []Candidate
	for _, a := range b.accounts {
		if a.kind&kinds == 0 || a.balance < 1 {
			continue
		}
		c := Candidate{Stack: a.stack, Count: a.balance, Pooled: a.kind == Dialled && fromPool(a.stack)}
		if c.Pooled {
			c.Stack = b.pools.keeper(a.stack)
		}
		found = append(found, c)
	}
	return found
}

func (b *balances) prune() {
	kept := slices.DeleteFunc(b.accounts, func(a *account) bool { return a.balance == 0 })
	slices.SortFunc(kept, func(x, y *account) int { return cmp.Compare(y.balance, x.balance) })
	*b = balances{accounts: slices.Clone(kept[:min(len(kept), maxCarriedAccounts)]), clock: b.clock, pools: b.pools, inC: b.inC.pruned()}
}
