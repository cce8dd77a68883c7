package notify

import (
	"log/slog"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

func snapshotWithLeaks(leaks ...model.Resource) *detect.Snapshot {
	snap := new(detect.Snapshot)
	for _, r := range model.Builtin() {
		st := detect.State{Series: detect.Series{Resource: r}, Verdict: model.Learning}
		if slices.Contains(leaks, r) {
			st.Verdict = model.Leak
		}
		snap.States = append(snap.States, st)
	}
	return snap
}

func at(function string) []model.Suspect {
	return []model.Suspect{{What: "things", Function: function, File: "/src/main.go", Line: 88}}
}

func TestOneCauseIsOneWarning(t *testing.T) {
	type resources = []model.Resource
	for name, c := range map[string]struct {
		suspects model.Suspects
		warnings resources
	}{
		"one line":  {model.Suspects{"fds": at("probe"), "goroutines": at("probe"), "memory": at("probe"), "heap": at("probe")}, resources{"fds"}},
		"two lines": {model.Suspects{"fds": at("probe"), "goroutines": at("probe"), "memory": at("cache"), "heap": at("cache")}, resources{"fds", "heap"}},
		"no line":   {nil, resources{"fds", "goroutines", "heap"}},
	} {
		snap := snapshotWithLeaks(model.Memory, model.Heap, model.FDs, model.Goroutines)
		a := NewAnnouncer(snap, 1)
		early := a.Changes(snap, c.suspects)
		notices, _ := a.Due(snap, c.suspects, true, math.Inf(1))
		var warnings resources
		for _, n := range notices {
			if n.Level == slog.LevelWarn && n.WantsBundle {
				warnings = append(warnings, n.Event.Finding.Resource)
			}
		}
		if len(early) > 0 || len(notices) != 4 || !slices.Equal(warnings, c.warnings) {
			t.Errorf("%s: %d notices, with warnings for %v", name, len(early)+len(notices), warnings)
		}
	}
}

func TestAWarningWaitsForItsLineAndALateLineIsAnnounced(t *testing.T) {
	snap, found := snapshotWithLeaks(model.FDs), model.Suspects{model.FDs: at("probe")}
	a := NewAnnouncer(snap, 1)
	a.Changes(snap, nil)
	if notices, wait := a.Due(snap, found, false, 30); len(notices) > 0 || wait != longestHold-30*time.Second {
		t.Errorf("before blame has settled: %v, and a wait of %v", notices, wait)
	}
	if notices, _ := a.Due(snap, nil, false, longestHold.Seconds()); len(notices) != 1 || notices[0].Event.Kind != model.EventVerdict {
		t.Errorf("when the time is up: %v", notices)
	}
	for _, want := range []int{1, 0} {
		if notices, _ := a.Due(snap, found, true, 200); len(notices) != want || (want == 1 && notices[0].Event.Kind != model.EventSuspects) {
			t.Errorf("with the line: %v, want %d", notices, want)
		}
	}
}

func TestAMetricThatIsNamedLateAtTheSameLineIsAnnouncedOnce(t *testing.T) {
	snap := snapshotWithLeaks(model.Heap)
	snap.States[model.HeapIndex].Unit = model.Bytes
	first := func(unit model.Unit, weak bool) model.Suspects {
		list := at("record")
		list[0].Unit, list[0].Weak = unit, weak
		return model.Suspects{model.Heap: list}
	}
	site, series := first(model.Bytes, false), first(model.Count, false)
	a := NewAnnouncer(snap, 1)
	a.Changes(snap, site)
	for i, step := range []struct {
		suspects model.Suspects
		notices  int
	}{{site, 1}, {first(model.Count, true), 0}, {series, 1}, {series, 0}, {site, 0}, {series, 0}} {
		if notices, _ := a.Due(snap, step.suspects, true, float64(i)); len(notices) != step.notices {
			t.Errorf("step %d: got %v, want %d notices", i, notices, step.notices)
		}
	}
}
