package heapwalk

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A series is a map's entries in each walk. Each takes 1 KiB, and the map is absent where there are none.
type series struct {
	element  rt.Type
	entries  []uint64
	replaced bool
	kib      []uint64 // in each walk, if not one for each entry
	list     bool     // it is a slice, whose entries take twice as much
}

type elementTypes []mark.Node

func (e elementTypes) concreteElement(id mark.NodeID) rt.Type { return e[id].Type }
func (elementTypes) userDeclared(mark.NodeID) bool            { return false }

// replay returns, for each walk, the indexes of the series that it reports.
func replay(all []series) (reports [][]int) {
	replayEach(all, func(candidates []candidate, nodes []mark.Node) {
		var report []int
		for _, g := range candidates {
			report = append(report, int(nodes[g.node].Slot))
		}
		reports = append(reports, report)
	})
	return reports
}

func replayEach(all []series, walked func([]candidate, []mark.Node)) {
	var h history
	for walk := range all[0].entries {
		nodes := []mark.Node{{}}
		for i, s := range all {
			n := mark.Node{Kind: mark.Map, Type: s.element, Slot: uint64(i), Instances: 1, Entries: s.entries[walk]}
			n.Path, n.Identity, n.Size = mark.Hash(n.Slot, 1), mark.Hash(n.Slot, 2), n.Entries<<10
			if s.kib != nil {
				n.Size = s.kib[walk] << 10
			}
			if s.list {
				n.Kind, n.Size = mark.Slice, 2*n.Size
			}
			if s.replaced {
				n.Identity += uint64(walk)
			}
			if n.Entries > 0 {
				nodes = append(nodes, n)
			}
		}
		h = h.extend(nodes, time.Unix(int64(walk+1), 0), elementTypes(nodes))
		walked(h.growing(nodes, nil), nodes)
	}
}

func TestWhatGrows(t *testing.T) {
	of := func(element rt.Type, entries ...uint64) series { return series{element: element, entries: entries} }
	for name, c := range map[string]struct {
		series []series
		want   []int
	}{
		"two walks are too few":            {[]series{of(1, 100, 900)}, nil},
		"three are enough":                 {[]series{of(1, 100, 500, 900)}, []int{0}},
		"one jump":                         {[]series{of(1, 100, 100, 9000)}, nil},
		"one jump, after a flicker":        {[]series{of(1, 100, 101, 9000)}, nil},
		"a plateau":                        {[]series{of(1, 100, 500, 900, 900, 900)}, nil},
		"bursts that are rarer than walks": {[]series{of(1, 100, 100, 500, 500, 500, 900, 900)}, []int{0}},
		"a temporary that comes and goes":  {[]series{{element: 1, entries: []uint64{100, 0, 500, 0, 900, 1300, 0, 1700}, replaced: true}}, nil},
		"a leak and a larger copy of it":   {[]series{{element: 1, entries: []uint64{100, 500, 900, 1300, 1700}, replaced: true}, of(2, 100, 300, 500, 700, 900)}, []int{1, 0}},
		"a map and a list of its entries":  {[]series{{element: 1, entries: []uint64{90, 480, 870}, list: true}, of(2, 100, 500, 900)}, []int{1, 0}},
		"a map and a list of other things": {[]series{{element: 1, entries: []uint64{100, 900, 1700}, list: true}, of(2, 100, 500, 900)}, []int{0, 1}},
		"largest first":                    {[]series{of(1, 100, 200, 300), of(1, 100, 500, 900)}, []int{1, 0}},
		"a small rise of a large map":      {[]series{of(1, 50000, 50100, 50200)}, nil},
		"the same rise, kept up":           {[]series{of(1, 50000, 50100, 50200, 50300, 50400, 50500, 50600, 50700)}, []int{0}},
		"a temporary":                      {[]series{{element: 1, entries: []uint64{100, 500, 900}, replaced: true}}, nil},
		"a copy that keeps growing":        {[]series{{element: 1, entries: []uint64{100, 500, 900, 1300, 1700}, replaced: true}}, []int{0}},
		"entries that move":                {[]series{of(1, 100, 500, 900), of(1, 900, 500, 100)}, nil},
		"the last of them move":            {[]series{of(1, 100, 500, 900), of(1, 800, 400, 0)}, nil},
		"they move from two places":        {[]series{of(1, 100, 500, 900), of(1, 900, 700, 500), of(1, 900, 700, 500)}, nil},
		"they change type as they move":    {[]series{of(1, 100, 500, 900), of(2, 900, 480, 100)}, nil},
		"a leak beside entries that move":  {[]series{of(1, 100, 500, 900), of(1, 900, 500, 100), of(1, 100, 200, 300)}, []int{2}},
		"a leak beside an unrelated fall":  {[]series{of(1, 100, 200, 300), of(2, 9000, 5000, 1000)}, []int{0}},
		"a leak as a store empties":        {[]series{of(1, 100, 200, 300), of(1, 5000, 9000, 10)}, []int{0}},
		"a store that fills again":         {[]series{of(1, 5000, 9000, 10, 4000, 8000)}, nil},
		"one that was absent meanwhile":    {[]series{of(1, 5000, 9000, 0, 2000, 6000, 10000)}, nil},
		"one that passes its peak":         {[]series{of(1, 900, 10, 2000, 4000), of(2, 100, 200, 300, 400)}, []int{1, 0}},
		"one that leaves its peak behind":  {[]series{of(1, 900, 10, 4000, 8000), of(2, 100, 200, 300, 400)}, []int{0, 1}},
		"a leak that one walk did not see": {[]series{of(1, 100, 200, 0, 400)}, []int{0}},
	} {
		if reports := replay(c.series); !slices.Equal(reports[len(reports)-1], c.want) {
			t.Errorf("%s: got %v, want %v last", name, reports, c.want)
		}
	}
}

func TestWhatGrowsInBytes(t *testing.T) {
	of := func(mib ...uint64) (s series) {
		for _, size := range mib {
			s.entries, s.kib = append(s.entries, 300), append(s.kib, size<<10)
		}
		return s
	}
	for name, c := range map[string]struct {
		series []series
		want   []int
	}{
		"steadily":                  {[]series{of(15, 20, 25, 30, 35, 40)}, []int{0}},
		"with dips and pauses":      {[]series{of(40, 50, 49, 60, 60, 70, 68, 80, 90)}, []int{0}},
		"for too few walks":         {[]series{of(15, 25, 35, 45, 55)}, nil},
		"by little":                 {[]series{of(100, 101, 102, 103, 104, 105)}, nil},
		"in one step":               {[]series{of(100, 101, 102, 103, 104, 300)}, nil},
		"up to a plateau":           {[]series{of(15, 20, 25, 30, 35, 40, 40, 40, 40)}, nil},
		"back to where it has been": {[]series{of(50, 15, 20, 25, 30, 35, 40, 45)}, nil},
		"as another empties":        {[]series{of(15, 20, 25, 30, 35, 40), {element: 1, entries: []uint64{30 << 10, 25 << 10, 20 << 10, 15 << 10, 10 << 10, 5 << 10}}}, nil},
		"in a few large entries":    {[]series{{entries: []uint64{1, 2, 3, 4, 5, 6}, kib: []uint64{9000, 18000, 27000, 36000, 45000, 54000}}}, []int{0}},
	} {
		if reports := replay(c.series); !slices.Equal(reports[len(reports)-1], c.want) {
			t.Errorf("%s: got %v, want %v last", name, reports, c.want)
		}
	}
}

// The sizes of a cache's entries are taken to be exponential, and all of them to change between walks.
func TestChanceSeldomMakesAHolderInBytes(t *testing.T) {
	const caches, walks = 1000, 30
	random, blamed := rand.New(rand.NewPCG(1, 2)), 0
	for cache := range caches {
		var s series
		entries := [...]float64{30, 300, 3000}[cache%3]
		for range walks {
			s.entries, s.kib = append(s.entries, uint64(entries)), append(s.kib, uint64(20_000*(1+random.NormFloat64()/math.Sqrt(entries))))
		}
		if len(slices.Concat(replay([]series{s})...)) > 0 {
			blamed++
		}
	}
	if t.Logf("%d of %d were blamed", blamed, caches); blamed > caches/500 {
		t.Error("that is over 0.2%")
	}
}

func TestAPausedHolderKeepsItsGrowthBesideAFall(t *testing.T) {
	all := []series{
		{element: 1, entries: []uint64{100, 500, 900, 1300, 1700, 2100, 2100, 2100}},
		{element: 1, entries: []uint64{900, 880, 860, 840, 820, 800, 780, 760}},
	}
	var last []candidate
	if replayEach(all, func(candidates []candidate, _ []mark.Node) { last = candidates }); len(last) != 1 || last[0].share != 1 {
		t.Errorf("got %+v", last)
	}
}

// A cache whose entries expire has a Poisson count.
func TestChanceSeldomMakesAHolder(t *testing.T) {
	const caches, walks, mean = 1000, 30, 2500
	random, blamed := rand.New(rand.NewPCG(1, 2)), 0
	for range caches {
		s := series{element: 1}
		for range walks {
			s.entries = append(s.entries, uint64(mean+50*random.NormFloat64()))
		}
		if len(slices.Concat(replay([]series{s})...)) > 0 {
			blamed++
		}
	}
	if t.Logf("%d of %d were blamed", blamed, caches); blamed > caches/500 {
		t.Error("that is over 0.2%")
	}
}

func TestATemporaryDoesNotTakeAHoldersGrowth(t *testing.T) {
	var store track
	store.begin(reading{entries: 100, size: 100 << 10})
	for walk := 2; walk <= 4+maxShared; walk++ {
		r, want := reading{entries: float64(100 * walk), size: float64(100 * walk << 10)}, float64(100*(walk-1)<<10)
		if walk > 3 {
			r.size = 1 << 10
		}
		if walk > 3+maxShared { // what shares its bytes for so long is no temporary
			want = 0
		}
		if store.observe(r, false); store.growth() != want {
			t.Errorf("walk %d: the growth is %v, want %v", walk, store.growth(), want)
		}
	}
}
