package leakguard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

func TestASpellAtAnAncestorIsNoSpikeAndHidesNoLeak(t *testing.T) {
	const onset, life = 3 * time.Hour, 9 * time.Hour
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			memory := &s.Readings[model.MemoryIndex]
			if age > onset {
				*memory = model.NewReading(100*mib+924*mib*float64(age-onset)/float64(life-onset), 1024*mib)
			} else if age > time.Hour && age < 2*time.Hour {
				*memory = model.NewReading(7600*mib, 8192*mib)
				memory.Ancestor = "/kubepods"
			}
		})
		r.pass(life)
		r.restartedBy(life)
		if spikes := r.lines("msg=spike"); len(spikes) > 0 {
			t.Error(spikes)
		}
	})
}

func TestLevelsWithLikeFiguresShareAHistory(t *testing.T) {
	const life = time.Hour
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			memory := &s.Readings[model.MemoryIndex]
			if *memory = model.NewReading(100*mib+924*mib*float64(age)/float64(life), 1024*mib); age < 53*time.Minute {
				memory.Ancestor = "/kubepods/pod"
			}
		})
		r.pass(life)
		r.restartedBy(life)
	})
}
