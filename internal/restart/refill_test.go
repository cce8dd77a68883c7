package restart

import (
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

func TestARestartIsRefusedOnlyForWhatInformersHold(t *testing.T) {
	held := func(what string, growth float64, informer bool) model.Suspect {
		return model.Suspect{What: what, Growth: growth, Unit: model.Bytes, Holder: &model.Holder{Informer: informer}}
	}
	pods, index := held("900 *v1.Pod", 90, true), held("an index", 10, true)
	late := held("map", 10, false)
	late.Share = 0.5
	census := model.Suspect{What: "cached objects: v1 Pod", Growth: 900, Unit: model.Count}
	goroutines := model.Suspect{What: "goroutines", Growth: 900, Unit: model.Count, Function: "main.watch"}
	for name, tc := range map[string]struct {
		index        int
		suspects     []model.Suspect
		offheapLeaks bool
		refused      bool
	}{
		"a store":                 {index: model.HeapIndex, suspects: []model.Suspect{pods}, refused: true},
		"with its index, counted": {index: model.HeapIndex, suspects: []model.Suspect{census, index, pods}, refused: true},
		"and a little else":       {index: model.HeapIndex, suspects: []model.Suspect{pods, held("map", 20, false)}, refused: true},
		"and weak evidence":       {index: model.HeapIndex, suspects: []model.Suspect{pods, {Growth: 90, Unit: model.Bytes, Weak: true}}, refused: true},
		"seen in memory":          {index: model.MemoryIndex, suspects: []model.Suspect{pods}, refused: true},
		"a slower side map":       {index: model.HeapIndex, suspects: []model.Suspect{pods, held("map", 40, false)}},
		"a map that began late":   {index: model.HeapIndex, suspects: []model.Suspect{pods, late}},
		"a line with no holder":   {index: model.HeapIndex, suspects: []model.Suspect{pods, {Growth: 40, Unit: model.Bytes, Function: "main.keep"}}},
		"behind goroutines":       {index: model.HeapIndex, suspects: []model.Suspect{goroutines, pods}},
		"beside a leak in C":      {index: model.MemoryIndex, suspects: []model.Suspect{pods}, offheapLeaks: true},
		"beside leaked sockets":   {index: model.FDsIndex, suspects: []model.Suspect{pods}},
		"only counted":            {index: model.HeapIndex, suspects: []model.Suspect{census}},
		"no suspect":              {index: model.HeapIndex},
	} {
		var snap detect.Snapshot
		for _, r := range model.Builtin() {
			snap.States = append(snap.States, detect.State{Series: detect.Series{Resource: r}})
		}
		if tc.offheapLeaks {
			snap.States[model.OffheapIndex].Verdict = model.Leak
		}
		got := refuseRefill(candidate{index: tc.index, Situation: Situation{Snapshot: &snap, Suspects: model.Explanations{model.Heap: {Suspects: tc.suspects}}}})
		if (got != refusal{}) != tc.refused || (tc.refused && !strings.HasPrefix(got.reason, pods.What)) {
			t.Errorf("%s: the refusal is %+v", name, got)
		}
	}
}
