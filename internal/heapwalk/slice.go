package heapwalk

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/model"
)

// sliceReader returns a reader of a node's header if it is one large slice, and else nil.
// The heap and the variables do not move, so that needs no further walk. A stack does move.
func (d *describer) sliceReader(id mark.NodeID) model.SliceReader {
	n := &d.Nodes[id]
	if (n.Kind != mark.Slice && n.Kind != mark.Bytes) || n.Instances != 1 || n.Arrays == 0 || d.Nodes[n.Parent].Kind == mark.Frame {
		return nil
	}
	process, header, element := d.process, n.Slot, float64(d.rt.Size(n.Type))
	if _, capacity := process.SliceHeader(header); element == 0 && capacity > 0 {
		element = math.Round(float64(n.Arrays) / capacity)
	}
	return func() (length, capacity float64) {
		length, capacity = process.SliceHeader(header)
		return element * length, element * capacity
	}
}
