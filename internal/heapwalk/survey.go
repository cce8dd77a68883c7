package heapwalk

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
)

const (
	// A survey follows at most maxSurveyed containers, of minSurveyedBytes or more.
	maxSurveyed, minSurveyedBytes = 4096, 256
	// maxNamed is how many growing containers one walk compares with the accepted names.
	maxNamed = 64
)

// A Survey is for a test, which knows when the heap should have stayed as it was. It measures the part of the heap
// that is exempt from that, and follows the other containers, however small. It keeps as much memory after each walk.
type Survey struct {
	finder *Finder
	rules  SurveyRules
	// now and before are the containers of the last two walks, by their places.
	now, before map[uint64]surveyed
}

// SurveyRules say what is exempt.
type SurveyRules struct {
	// Field judges what a field leads to, given the exemption of the struct that it is in.
	Field func(field Field, outer Exemption) Exemption
	// Names are of holders, or of anything on their paths. All that they gain is exempt.
	Names []string
}

// surveyed is what the walks have seen of one container.
type surveyed struct {
	// start is the reading since which it has lost no entries.
	now, start reading
	// grew is the bytes that it gained since the walk before.
	grew float64
	// rises counts the walks since start in which it gained entries, and idle those since the last of them.
	rises, idle int
	// named is set once it is known to have one of the names. Until then it had grown to base.
	named bool
	base  float64
}

func (c *surveyed) observe(r reading, isNew bool) {
	switch {
	case isNew || r.entries < c.now.entries:
		c.start, c.rises = r, 0
	case r.entries > c.now.entries:
		c.rises, c.idle = c.rises+1, 0
	default:
		c.idle++
	}
	c.now, c.grew = r, r.size-c.now.size
}

func (c surveyed) gained() float64 { return c.now.entries - c.start.entries }

// grows allows for one walk that came too soon after the one before.
func (c surveyed) grows() bool {
	const fewestGained = 8
	return c.rises >= minRises && c.idle <= 1 && c.gained() >= fewestGained
}

// growth is that since start.
func (c surveyed) growth() float64 { return c.now.size - c.start.size }

// NewSurvey returns one that has made no walk.
func NewSurvey(config Config, rules SurveyRules) *Survey {
	// With this much room the maps never grow.
	room := func() map[uint64]surveyed { return make(map[uint64]surveyed, maxSurveyed*5/4) }
	return &Survey{finder: New(config), rules: rules, now: room(), before: room()}
}

// A Measurement is of the parts of the heap that are no leak, in bytes.
type Measurement struct {
	Exempt float64
	// Goroutines is the runtime's records of them. It never frees one, even after the goroutine has ended.
	Goroutines float64
}

// Measure walks the heap.
func (s *Survey) Measure(ctx context.Context) (m Measurement, err error) {
	_, err = s.walk(ctx, func(_ *describer, t *tally) []Holder {
		m = t.Measurement
		return nil
	})
	return m, err
}

// Growing walks the heap, and returns the containers that are not exempt and keep gaining entries, by their Growth.
func (s *Survey) Growing(ctx context.Context) ([]Holder, error) {
	return s.walk(ctx, func(d *describer, t *tally) []Holder {
		found := s.candidates(d, t, surveyed.grows)
		return s.describe(d, t, outermost(found, d.Nodes), maxHolders)
	})
}

// A tally has an entry for each node of one walk.
type tally struct {
	places     []uint64
	exemptions []Exemption
	// sizes leave out what is exempt by its fields.
	sizes []float64
	Measurement
}

func (s *Survey) walk(ctx context.Context, read func(*describer, *tally) []Holder) (holders []Holder, err error) {
	err = s.finder.readMemory(func() (err error) {
		holders, err = s.finder.walk(newPacer(ctx, s.finder.config.Duty), func(float64) error { return nil }, func(d describer, _ time.Time) ([]Holder, error) {
			t := s.tally(&d)
			s.follow(&d, t)
			s.exemptNamed(&d, t)
			return read(&d, t), nil
		})
		return err
	})
	return holders, err
}

func (s *Survey) tally(d *describer) *tally {
	t := &tally{places: make([]uint64, len(d.Nodes)), exemptions: make([]Exemption, len(d.Nodes)), sizes: make([]float64, len(d.Nodes))}
	for id := range d.Nodes {
		t.sizes[id] = float64(d.Nodes[id].Size)
		if n := &d.Nodes[id]; id > 0 {
			t.sizes[n.Parent] -= float64(n.Size)
			t.exemptions[id] = s.exemption(d, n, t.exemptions[n.Parent])
			if t.places[id] = mark.Hash(t.places[n.Parent], uint64(n.Edge)); n.Instances == 1 {
				t.places[id] = n.Place()
			}
		}
	}
	t.Goroutines = t.sizes[mark.Root] - float64(d.Nodes[mark.Root].Used)
	// Each size is now the node's own. What an exempt node leads to need not be exempt.
	for id, e := range t.exemptions {
		if e != NotExempt {
			t.Exempt, t.sizes[id] = t.Exempt+t.sizes[id], 0
		}
	}
	for id := len(d.Nodes) - 1; id > 0; id-- {
		t.sizes[d.Nodes[id].Parent] += t.sizes[id]
	}
	return t
}

// follow records the containers that are not exempt.
func (s *Survey) follow(d *describer, t *tally) {
	s.now, s.before = s.before, s.now
	clear(s.now)
	for id := range d.Nodes {
		n := &d.Nodes[id]
		if t.sizes[id] < minSurveyedBytes || n.Kind == mark.Frame || !canHold(d.Nodes, mark.NodeID(id)) || len(s.now) == maxSurveyed {
			continue
		}
		c, known := s.before[t.places[id]]
		c.observe(reading{entries: float64(n.Entries), size: t.sizes[id]}, !known)
		s.now[t.places[id]] = c
	}
}

// exemptNamed adds the growth of the named holders. A name can take a reading of the whole binary, so only what has grown is named.
func (s *Survey) exemptNamed(d *describer, t *tally) {
	if len(s.rules.Names) == 0 {
		return
	}
	grown := s.candidates(d, t, func(c surveyed) bool { return !c.named && len(s.before) > 0 && c.grew > 0 })
	for i, h := range s.describe(d, t, grown, maxNamed) {
		if slices.ContainsFunc(s.rules.Names, func(name string) bool { return slices.Contains(h.Path, name) }) {
			c := s.now[t.places[grown[i].node]]
			c.named, c.base = true, c.now.size-c.grew
			s.now[t.places[grown[i].node]] = c
		}
	}
	for id := 1; id < len(d.Nodes); id++ {
		if c := s.now[t.places[id]]; t.exemptions[d.Nodes[id].Parent] == exemptByName {
			t.exemptions[id] = exemptByName
		} else if c.named {
			t.exemptions[id], t.Exempt = exemptByName, t.Exempt+c.now.size-c.base
		}
	}
}

// candidates returns the containers that are not exempt and pass a test, in the order of their nodes.
func (s *Survey) candidates(d *describer, t *tally, passes func(surveyed) bool) (found []candidate) {
	for id := range d.Nodes {
		if c, ok := s.now[t.places[id]]; ok && t.exemptions[id] == NotExempt && passes(c) {
			found = append(found, candidate{track: &track{node: mark.NodeID(id), kind: d.Nodes[id].Kind}, share: 1})
		}
	}
	return found
}

// describe sorts the candidates by their growth, and returns the first few as holders.
func (s *Survey) describe(d *describer, t *tally, candidates []candidate, most int) []Holder {
	seen := func(g candidate) surveyed { return s.now[t.places[g.node]] }
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(seen(b).growth(), seen(a).growth()) })
	holders := d.holders(candidates[:min(len(candidates), most)], nil)
	for i := range holders {
		c := seen(candidates[i])
		if holders[i].Growth = c.growth(); candidates[i].kind != mark.Bytes {
			holders[i].Entries = c.gained()
		}
	}
	return holders
}
