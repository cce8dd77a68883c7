package sample

import (
	"fmt"
	"testing"
)

// A table has the link of each descriptor.
type table map[int]string

func (t table) DescriptorLink(fd int) (string, error) { return t[fd], nil }

func TestOnlyAFullTableOfTheSameDescriptorsIsStuck(t *testing.T) {
	const limit = 100
	for name, c := range map[string]struct {
		open     func(minute int) int
		replaced int // each minute
		stuck    bool
	}{
		"full": {func(int) int { return limit }, 0, true},
		"refilled after the guard closes its files": {func(minute int) int { return limit - map[int]int{2: 4, 3: 3}[minute] }, 0, true},
		"one burst beside a fixed pool":             {func(minute int) int { return limit - min(7, 7*minute) }, 0, false},
		"bursts beside a fixed pool":                {func(minute int) int { return limit - 4*(minute%2) }, 0, false},
		"turning over":                              {func(int) int { return limit }, 1, false},
		"nearly full":                               {func(int) int { return limit - 4 }, 0, false},
		"full now and then":                         {func(minute int) int { return limit - 20*(minute%5/4) }, 0, false},
	} {
		m, links, inodes := turnoverMeter{gap: turnoverGap}, table{}, 0
		reopen := func() {
			links[inodes%limit] = fmt.Sprintf("socket:[%d]", inodes)
			inodes++
		}
		for range limit {
			reopen()
		}
		longest := 0.0
		for minute := range 30 {
			longest = max(longest, m.fullFor(60*float64(minute), links, c.open(minute), limit))
			for range c.replaced {
				reopen()
			}
		}
		if (longest >= 600) != c.stuck {
			t.Errorf("%s: stuck for %v s", name, longest)
		}
	}
}

func TestOnlyATableThatClimbedIsFullWithAFewSlotsLeft(t *testing.T) {
	const limit = 800
	links := table{}
	for fd := range limit {
		links[fd] = fmt.Sprintf("pipe:[%d]", fd)
	}
	for name, c := range map[string]struct {
		from, takes float64 // seconds
		free        int
		stuck       bool
	}{
		"a leak that stops a few slots short": {600, 120, 7, true},
		"growth that leaves more":             {600, 120, 20, false},
		"a pool that is opened at the start":  {0, 120, 4, false},
		"a pool that is opened later at once": {600, 15, 4, false},
		"a leak that leaves nothing at once":  {600, 1, 0, true},
	} {
		m, longest := turnoverMeter{gap: turnoverGap, startUp: startUp}, 0.0
		for now := 0.0; now < 1800; now += 10 {
			open := 20 + int(float64(limit-c.free-20)*min(1, max(0, now-c.from)/c.takes))
			longest = max(longest, m.fullFor(now, links, open, limit))
		}
		if (longest >= 600) != c.stuck {
			t.Errorf("%s: stuck for %v s", name, longest)
		}
	}
}

// A node has 128 inotify instances for this process and its neighbours.
type node struct{ own, neighbours int }

func (n *node) CountInotify() (int, error) { return n.own, nil }
func (n *node) InotifyLimit() (int, error) { return 128, nil }
func (n *node) NoInotifyLeft() bool        { return n.own+n.neighbours >= 128 }

func TestInotifyInstancesAreSharedWithTheUsersOtherProcesses(t *testing.T) {
	for name, c := range map[string]struct {
		at               func(minute int) node
		limit            float64
		exhausted, stuck bool
	}{
		"a few":                       {func(int) node { return node{3, 125} }, 0, false, false},
		"many":                        {func(int) node { return node{100, 10} }, 128, false, false},
		"a leak":                      {func(m int) node { return node{min(128, 20*m), 0} }, 128, false, true},
		"a leak beside neighbours":    {func(m int) node { return node{min(90, 20*m), 38} }, 90, true, true},
		"a neighbour's leak":          {func(m int) node { return node{70, min(58, 10*m)} }, 128, true, false},
		"a warm-up, then a neighbour": {func(m int) node { return node{min(26, 2*m), 102 * (m / 15)} }, 128, true, false},
		"the last few on a full node": {func(m int) node { return node{min(20, 10*m), 108} }, 128, true, false},
	} {
		var n node
		m := inotifyMeter{pacer: pacer{speedup: 1}, gap: probeGap}
		for second := 0; second <= 1200; second += 10 {
			n = c.at(second / 60)
			got := m.read(float64(second), &n, float64(20+n.own), 1000)
			if second == 1200 && (got.Limit != c.limit || got.Exhausted != c.exhausted || (got.FullFor >= 600) != c.stuck) {
				t.Errorf("%s: %+v", name, got)
			}
		}
	}
}
