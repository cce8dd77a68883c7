package heapwalk

import (
	"math"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
)

// A container's bytes vary far more than its length does. An index of a busy cache is charged what was replaced since
// the cache was walked, and so more in a slower walk. So bytes must rise more often than entries have to, and by more.
const (
	minByteRises, minByteRisesOfCopy = 5, 7
	minByteGrowth                    = 4 << 20
	// byteWobble is the share of its bytes, and of the heap, that a container may gain or lose with no meaning.
	byteWobble = 0.05
	// givenBackShare is the part of its growth whose loss starts the trend afresh.
	givenBackShare = 0.25
	// maxParts is how many containers inside another may share its growth, and still be named in its place.
	maxParts = 4
)

// A byteTrend follows the bytes of a container, whose entries may grow while their number does not.
type byteTrend struct {
	start    reading
	high     float64 // since start
	peak     float64 // before start
	jump     float64 // the largest of the rises
	rose     time.Duration
	rises    uint8 // to a new high
	replaced bool
}

func (b *byteTrend) begin(r reading) {
	*b = byteTrend{start: r, high: r.size, peak: max(b.peak, b.high)}
}

func (b *byteTrend) observe(r reading, replaced bool) {
	switch change := r.size - b.high; {
	case change > 0:
		b.high, b.jump, b.rose, b.rises = r.size, max(b.jump, change), r.at, min(b.rises+1, maxRun)
	case -change > max(givenBackShare*(b.high-b.start.size), byteWobble*b.high):
		b.begin(r)
		return
	case b.rises == 0:
		b.start = r
	}
	b.replaced = b.replaced || replaced
}

// growsInBytes reports whether a container's bytes have risen for long enough, and by more than chance would explain.
func (t *track) growsInBytes(heap float64) bool {
	b, needed := &t.bytes, uint8(minByteRises)
	if b.replaced {
		needed = minByteRisesOfCopy
	}
	// The bytes of these are their entries, or are not theirs alone.
	if !t.canHold || t.kind == mark.Bytes || t.kind == mark.Frame || t.kind == mark.Records {
		return false
	}
	if t.missed > 0 || b.rises < needed || t.now.at-b.rose > (b.rose-b.start.at)/2 {
		return false
	}
	// More containers of the same size are their parent's growth.
	more := max(1, t.now.instances/max(b.start.instances, 1))
	if more > maxMoreInstances {
		return false
	}
	base := max(b.start.size*more, b.peak)
	spread := min(maxNoiseShare, lengthSpread*noiseSigmas/math.Sqrt(max(t.now.entries, 1)))
	noise := max(minByteGrowth, byteWobble*heap, base*max(byteWobble, spread*longRun/float64(b.rises)))
	return t.now.size-base > noise && t.now.size-b.start.size-b.jump > noise/2
}

// withoutMereParents drops the candidates whose bytes grow mostly because those of another, inside them, do.
func withoutMereParents(candidates []candidate, nodes []mark.Node) []candidate {
	rate := func(g candidate) float64 { return g.growth() / (g.now.at - g.since().at).Seconds() }
	mere := map[mark.NodeID]bool{}
	for _, inner := range candidates {
		for id := nodes[inner.node].Parent; id != mark.Root; id = nodes[id].Parent {
			if i, ok := indexOfNode(candidates, id); ok && candidates[i].inBytes && rate(inner) >= rate(candidates[i])/maxParts {
				mere[id] = true
			}
		}
	}
	return slices.DeleteFunc(candidates, func(g candidate) bool { return mere[g.node] })
}
