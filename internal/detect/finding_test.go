package detect

import (
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

func TestAFindingsFieldsAgreeWithItsReason(t *testing.T) {
	const mib, remark = 1 << 20, "GOMEMLIMIT holds memory down at a rising GC cost"
	var all []Series
	for _, r := range model.Builtin() {
		all = append(all, Series{Resource: r, Unit: r.Unit()})
	}
	for speedup, unit := range map[float64]string{1: " an hour", 100: " a second"} {
		set := NewSet(all, Config{Caution: 1, Speedup: speedup}, time.Unix(0, 0))
		var f model.Finding
		for at := 0.0; at < 3600; at += 10 {
			o := Observation{Time: at / speedup, Wall: time.Unix(0, 0).Add(model.Seconds(at / speedup))}
			o.Readings[model.HeapIndex], o.Collector.Squeezed = model.NewReading((30+at/20)*mib, 480*mib), true
			f = set.Observe(&o).Finding(model.HeapIndex, nil)
		}
		if f.ShortRise != (speedup > 1) || !strings.Contains(f.Reason, unit) || f.Remark != remark || !strings.HasSuffix(f.Reason, "; "+remark) {
			t.Errorf("at a speedup of %v: %+v", speedup, f)
		}
	}
}
