package heapwalk

import (
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

const (
	minRises         = 2 // three walks
	minRisesOfCopy   = 4 // a container that is replaced each time may be a temporary of any size
	longRun          = 4 // after so many rises in a row, each further one lowers the growth that is asked for
	maxMoreInstances = 2 // a node with so many times more containers is not compared with its past
	maxRun           = 100
	maxShared        = 4 // walks in a row in which a container's bytes may be shared with a temporary

	// A container must grow by all of these.
	minGrowth           = 64 << 10 // bytes
	minEntries          = 16
	minShare            = 0.02 // of its entries
	noiseSigmas         = 5    // deviations of a count of independent arrivals
	lengthSpread        = 2    // the deviation of one container's length between walks, over the mean of many
	maxNoiseShare       = 0.5
	minShareWithoutJump = 0.25 // of that growth, how much it must show without its largest rise

	shrinkShare     = 0.1 // of its entries, the loss of which means that a container is emptied now and then
	lossesToOutgrow = 4   // that is forgotten once it has passed its peak by this many times the loss
)

// A reading is what one walk saw of a container.
type reading struct {
	entries, instances, size float64
	at                       time.Duration // since the first walk
}

// A track follows one node of the tree from walk to walk.
type track struct {
	place, path, identity, tail uint64
	element                     rt.Type // if it is known and not an interface
	node                        mark.NodeID
	kind                        mark.Kind
	canHold                     bool
	recursive, user             bool
	replaced                    bool // since the rises began
	copied                      bool // it was replaced at each of the rises

	rises, falls uint8 // in a row, of its entries
	missed       uint8 // walks in a row that did not see it
	shared       uint8 // walks in a row that charged most of its bytes to something else

	now     reading
	start   reading    // before the rises
	lowest  reading    // in bytes, since start; a ranked container's size drops once it is charged only what it alone retains
	earlier [2]reading // one and two walks ago

	rose time.Duration // when it last rose

	jump float64 // the largest of the rises
	peak float64 // the most entries before the rises
	loss float64 // the deepest drop from the peak, if it was a large one

	bytes byteTrend
}

func (t *track) begin(r reading) {
	t.now, t.start, t.lowest, t.rises, t.jump, t.replaced = r, r, r, 0, 0, false
}

// observe adds a reading. replaced says that it is of another container in the same role.
func (t *track) observe(r reading, replaced bool) {
	was := t.now
	t.earlier = [2]reading{was, t.earlier[0]}
	// What is there in one walk and not in the next, and then is there anew, is a temporary.
	temporary := t.missed > 0 && replaced
	t.missed = 0
	r.size = t.ownSize(r, replaced)
	if t.bytes.observe(r, replaced); temporary {
		t.bytes.begin(r)
	}
	switch {
	case temporary:
	case r.entries == was.entries && t.rises > 0: // it may grow in bursts that are rarer than the walks
		t.now, t.falls = r, 0
		return
	case r.entries > was.entries:
		t.rose, t.copied = r.at, replaced && (t.copied || t.rises == 0)
		t.now, t.rises, t.falls, t.replaced = r, min(t.rises+1, maxRun), 0, t.replaced || replaced
		t.jump = max(t.jump, r.entries-was.entries)
		if r.size < t.lowest.size {
			t.lowest = r
		}
		if r.entries > t.peak+lossesToOutgrow*t.loss {
			t.loss = 0
		}
		return
	}
	t.peak = max(t.peak, was.entries)
	if t.falls = min(t.falls+1, maxRun); r.entries == was.entries {
		t.falls = 0
	}
	if loss := t.peak - r.entries; loss > shrinkShare*t.peak {
		t.loss = max(t.loss, loss)
	}
	t.begin(r)
}

// ownSize is a reading's size, unless a ranked container has just lost most of its bytes and none of its entries.
// A temporary then shares them, as the result of a List does with an informer's store.
func (t *track) ownSize(r reading, replaced bool) float64 {
	was, wasRanked := t.now, t.rises >= minRises
	if !wasRanked || replaced || r.entries < was.entries || r.size >= was.size/2 {
		t.shared = 0
		return r.size
	}
	if t.shared++; t.shared > maxShared {
		return r.size
	}
	return was.size * r.entries / was.entries
}

func (t *track) growth() float64 { return t.now.size - t.lowest.size }

// neverEmptied reports whether the container has not been seen to give back much of what it held.
func (t *track) neverEmptied() bool { return t.loss == 0 }

// grows reports whether the container has risen for long enough, and by more than chance would explain.
func (t *track) grows() bool {
	needed := uint8(minRises)
	if t.replaced {
		needed = minRisesOfCopy
	}
	if !t.canHold || t.missed > 0 || t.rises < needed || t.growth() < minGrowth {
		return false
	}
	if t.now.at-t.rose > (t.rose-t.start.at)/2 { // it has stood still for long
		return false
	}
	// The walks may have missed its true peak, by a share of what it loses.
	base := max(t.start.entries, t.peak+t.loss/2)
	// More containers of the same length are their parent's growth.
	more := t.now.instances / max(t.start.instances, 1)
	if more > maxMoreInstances {
		return false
	}
	base = max(base, t.start.entries*more)
	noise := t.noise(base)
	return t.now.entries-base > noise && t.now.entries-t.start.entries-t.jump > minShareWithoutJump*noise
}

// noise is how far the entries of a healthy container may stray from base.
func (t *track) noise(base float64) float64 {
	noise := max(minEntries, minShare*base, noiseSigmas*math.Sqrt(base))
	switch {
	case t.kind == mark.Object && t.replaced: // links that change during a walk can cut its count short anywhere
		noise = max(noise, base*maxNoiseShare)
	case t.now.instances > 1 && (t.replaced || !hasAddress(t.kind)): // they may be other containers, of other lengths
		fewest := min(t.start.instances, t.now.instances)
		noise = max(noise, base*min(maxNoiseShare, lengthSpread*noiseSigmas/math.Sqrt(fewest)))
	}
	return noise * longRun / float64(max(t.rises, longRun))
}

// roseMuch tells a likely holder from a cache whose length wavers.
func (t *track) roseMuch() bool {
	return t.rises > longRun || t.now.entries-t.start.entries > minShare*t.start.entries
}

// hasAddress reports whether a container of this kind stays where it is as it grows.
func hasAddress(k mark.Kind) bool {
	return k == mark.Map || k == mark.SyncMap || k == mark.Chan || k == mark.Records
}
