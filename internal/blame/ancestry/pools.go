package ancestry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
)

// maxPoolUsers bounds the functions that are followed.
const maxPoolUsers = 64

// pools finds who keeps the connections of a shared pool. A connection that is not given back is
// replaced by whoever comes next, so the dial is that caller's own or follows its use.
type pools struct {
	users map[poolKey]*poolUser
	// last is each library's latest user, and dials its dials.
	last  map[string]*poolUser
	dials map[string]float64
}

type poolKey struct{ library, function string }

type poolUser struct {
	stack *code.Stack
	// uses counts its writes, and nearDials the dials that it made or came just before.
	uses, nearDials float64
}

// fromPool reports whether a call is made by a pool of connections, to fill itself.
func fromPool(s *code.Stack) bool {
	return slices.ContainsFunc(s.Inner(), func(f code.Frame) bool {
		// The users of net/http's pools are known by their goroutines.
		return f.Function == "database/sql.(*DB).conn" || (strings.Contains(f.Function, "Pool).") && !strings.Contains(f.Function, "http"))
	})
}

// libraryOf names the library that the user's code called.
func libraryOf(s *code.Stack) string {
	inner := s.Inner()
	if s.Owner != code.User || len(inner) == 0 {
		return ""
	}
	called := inner[len(inner)-1].Function
	return cmp.Or(code.Project(called), code.Package(called))
}

func (p *pools) user(s *code.Stack) *poolUser {
	key := poolKey{libraryOf(s), s.Site().Function}
	if p.users == nil {
		p.users, p.last, p.dials = map[poolKey]*poolUser{}, map[string]*poolUser{}, map[string]float64{}
	}
	if p.users[key] == nil && key.library != "" && len(p.users) < maxPoolUsers {
		p.users[key] = &poolUser{stack: s}
	}
	return p.users[key]
}

func (p *pools) used(s *code.Stack) {
	if u := p.user(s); u != nil {
		u.uses++
		p.last[libraryOf(s)] = u
	}
}

func (p *pools) dialled(s *code.Stack) {
	u, library := p.user(s), libraryOf(s)
	if u == nil {
		return
	}
	p.dials[library]++
	u.nearDials++
	if last := p.last[library]; last != nil && last != u {
		last.nearDials++
	}
}

// keeper returns the caller to charge for a pool's dial. A busy caller is near most dials too, so
// of those that are, it is the one that uses the pool least.
func (p *pools) keeper(dial *code.Stack) *code.Stack {
	library := libraryOf(dial)
	var best *poolUser
	for key, u := range p.users {
		if key.library == library && u.nearDials > p.dials[library]/2 && (best == nil || u.uses/u.nearDials < best.uses/best.nearDials) {
			best = u
		}
	}
	if best == nil {
		return dial
	}
	return best.stack
}
