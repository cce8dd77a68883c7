package restart

import (
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

func TestARestartIsRefusedOnlyForWhatInformersHold(t *testing.T) {
	held := func(what string, share float64, informer bool) model.Suspect {
		return model.Suspect{What: what, Share: share, Weak: share < 0.5, Unit: model.Bytes, Holder: &model.Holder{Informer: informer}}
	}
	site := func(share float64) model.Suspect {
		return model.Suspect{Share: share, Weak: share < 0.5, Unit: model.Bytes, Function: "main.keep"}
	}
	const what = "900 *v1.Pod"
	pods, index := held(what, 0.7, true), held("an index", 0.1, true)
	census := model.Suspect{What: "cached objects: v1 Pod", Share: 0.9, Unit: model.Count}
	goroutines := model.Suspect{What: "goroutines", Share: 0.3, Unit: model.Bytes, Function: "main.watch"}
	for name, tc := range map[string]struct {
		index        int
		suspects     []model.Suspect
		offheapLeaks bool
		refused      bool
	}{
		"a store":                   {index: model.HeapIndex, suspects: []model.Suspect{pods}, refused: true},
		"with its index, counted":   {index: model.HeapIndex, suspects: []model.Suspect{census, index, pods}, refused: true},
		"and a little else":         {index: model.HeapIndex, suspects: []model.Suspect{pods, held("map", 0.2, false)}, refused: true},
		"two stores":                {index: model.HeapIndex, suspects: []model.Suspect{held(what, 0.45, true), held("Jobs", 0.4, true)}, refused: true},
		"seen in memory":            {index: model.MemoryIndex, suspects: []model.Suspect{pods}, refused: true},
		"a slower side map":         {index: model.HeapIndex, suspects: []model.Suspect{pods, held("map", 0.3, false)}},
		"beside two weak lines":     {index: model.HeapIndex, suspects: []model.Suspect{site(0.45), site(0.45), index}},
		"beside unexplained growth": {index: model.HeapIndex, suspects: []model.Suspect{index}},
		"a line with no holder":     {index: model.HeapIndex, suspects: []model.Suspect{pods, site(0.3)}},
		"behind goroutines":         {index: model.HeapIndex, suspects: []model.Suspect{goroutines, pods}},
		"beside a leak in C":        {index: model.MemoryIndex, suspects: []model.Suspect{pods}, offheapLeaks: true},
		"beside leaked sockets":     {index: model.FDsIndex, suspects: []model.Suspect{pods}},
		"only counted":              {index: model.HeapIndex, suspects: []model.Suspect{census}},
		"no suspect":                {index: model.HeapIndex},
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
