package sample

import (
	"sync/atomic"

	"github.com/leakguard/go-leakguard/internal/model"
)

// passedBy is the share by which memory must pass a kill level to disprove it. The level is from a record, a little before the kill.
const passedBy = 0.05

// A killLevel is the limit that earlier lives have shown, for as long as this one bears it out.
// A restart keeps a life from passing the level, so a wrong one stands for as long as the leak and the directory do.
type killLevel struct {
	learned atomic.Pointer[model.KillLevel]
}

// SetKillLevel has memory judged against a limit that cannot be read. It is safe for other goroutines.
func (s *Sampler) SetKillLevel(level model.KillLevel) { s.killLevel.learned.Store(&level) }

// check returns the level that holds at this usage, under the limit that can be seen.
func (k *killLevel) check(used, visible float64) model.KillLevel {
	level := k.learned.Load()
	if level != nil && level.VisibleLimit == visible && used <= (1+passedBy)*level.Bytes {
		return *level
	}
	k.learned.CompareAndSwap(level, nil)
	return model.KillLevel{VisibleLimit: visible}
}
