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

func at(function string) model.Explanation {
	return model.Explanation{Suspects: []model.Suspect{{What: "things", Function: function, File: "/src/main.go", Line: 88}}}
}

func weak(e model.Explanation) model.Explanation {
	e.Suspects[0].Weak = true
	return e
}

func heldBy(name string, e model.Explanation) model.Explanation {
	e.Suspects[0].Holder = &model.Holder{Name: name}
	return e
}

func TestOneCauseIsOneWarning(t *testing.T) {
	type resources = []model.Resource
	for name, c := range map[string]struct {
		suspects model.Explanations
		warnings resources
	}{
		"one line":  {model.Explanations{"fds": at("probe"), "goroutines": at("probe"), "memory": at("probe"), "heap": at("probe")}, resources{"fds"}},
		"two lines": {model.Explanations{"fds": at("probe"), "goroutines": at("probe"), "memory": at("cache"), "heap": at("cache")}, resources{"fds", "heap"}},
		"one line, which is under half of the heap's growth": {
			model.Explanations{"fds": at("probe"), "goroutines": at("probe"), "memory": at("probe"), "heap": weak(at("probe"))}, resources{"fds"},
		},
		"one holder, filled at two lines": {
			model.Explanations{"fds": at("probe"), "goroutines": at("probe"), "memory": heldBy("jobs", at("add")), "heap": heldBy("jobs", at("copy"))},
			resources{"fds", "heap"},
		},
		"no line": {nil, resources{"fds", "goroutines", "heap"}},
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
	snap, found := snapshotWithLeaks(model.FDs), model.Explanations{model.FDs: at("probe")}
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
	first := func(unit model.Unit, weak bool) model.Explanations {
		list := at("record")
		list.Suspects[0].Unit, list.Suspects[0].Weak = unit, weak
		return model.Explanations{model.Heap: list}
	}
	site, series := first(model.Bytes, false), first(model.Count, false)
	a := NewAnnouncer(snap, 1)
	a.Changes(snap, site)
	for i, step := range []struct {
		suspects model.Explanations
		notices  int
	}{{site, 1}, {first(model.Count, true), 0}, {series, 1}, {series, 0}, {site, 0}, {series, 0}} {
		if notices, _ := a.Due(snap, step.suspects, true, float64(i)); len(notices) != step.notices {
			t.Errorf("step %d: got %v, want %d notices", i, notices, step.notices)
		}
	}
}

func TestCachedObjectsAndTheirInformerAreOneCause(t *testing.T) {
	for isInformer, want := range map[bool]int{true: 0, false: 1} {
		snap := snapshotWithLeaks(model.Heap)
		snap.States[model.HeapIndex].Unit = model.Bytes
		counted := model.Explanations{model.Heap: {Suspects: []model.Suspect{{What: "cached objects", Unit: model.Count}}}}
		held := heldBy("items", at("decode"))
		held.Suspects[0].Holder.Informer = isInformer
		a := NewAnnouncer(snap, 1)
		a.Changes(snap, counted)
		a.Due(snap, counted, true, 1)
		if notices, _ := a.Due(snap, model.Explanations{model.Heap: held}, true, 2); len(notices) != want {
			t.Errorf("after a holder that is an informer (%t): %v", isInformer, notices)
		}
	}
}

func TestACauseIsAnnouncedOnceHoweverItsEvidenceFlips(t *testing.T) {
	snap := snapshotWithLeaks(model.Heap)
	a := NewAnnouncer(snap, 1)
	a.Changes(snap, nil)
	for i, step := range []struct {
		first   model.Explanation
		notices int
	}{
		{heldBy("jobs", at("add")), 1}, {heldBy("jobs", at("copy")), 0}, {at("add"), 0}, {at("copy"), 0}, {weak(at("other")), 0},
		{heldBy("nodes", at("join")), 1}, {heldBy("jobs", at("add")), 0}, {heldBy("nodes", at("join")), 0},
	} {
		if notices, _ := a.Due(snap, model.Explanations{model.Heap: step.first}, true, float64(i)); len(notices) != step.notices {
			t.Errorf("step %d: got %v, want %d notices", i, notices, step.notices)
		}
	}
}

func TestAWeakSuspectThatIsConfirmedGetsNoSecondBundle(t *testing.T) {
	snap := snapshotWithLeaks(model.Heap)
	a := NewAnnouncer(snap, 1)
	a.Changes(snap, nil)
	a.Due(snap, model.Explanations{model.Heap: weak(at("add"))}, true, 0)
	notices, _ := a.Due(snap, model.Explanations{model.Heap: at("add")}, true, 1)
	if len(notices) != 1 || notices[0].WantsBundle || notices[0].Event.SameCause != model.Heap {
		t.Errorf("got %+v", notices)
	}
}

func TestASpikeThatFlapsIsNewsOnceAnHour(t *testing.T) {
	a := NewAnnouncer(snapshotWithLeaks(), 1)
	var news []float64
	for minute := range 150 {
		snap := snapshotWithLeaks()
		if snap.Time = float64(60 * minute); minute%2 == 0 {
			snap.States[model.MemoryIndex].Verdict, snap.States[model.HeapIndex].Verdict = model.Spike, model.Spike
		}
		for _, n := range a.Changes(snap, nil) {
			if n.Event.Finding.Verdict == model.Spike && n.Event.SameCause == "" {
				news = append(news, snap.Time)
			}
		}
	}
	if want := []float64{0, 3600, 7200}; !slices.Equal(news, want) {
		t.Errorf("spikes without SameCause at %v, want %v", news, want)
	}
}

func TestAReminderHasTheCauseThatWasFoundSince(t *testing.T) {
	snap := snapshotWithLeaks(model.FDs, model.Goroutines)
	a := NewAnnouncer(snap, 1)
	a.Changes(snap, nil)
	a.Due(snap, nil, true, math.Inf(1))
	snap.Time = 3600
	notices := a.Reminders(snap, model.Explanations{model.FDs: at("probe"), model.Goroutines: at("probe")}, nil)
	if len(notices) != 1 || notices[0].Event.Finding.Site().Function != "probe" || notices[0].WantsBundle {
		t.Errorf("got %+v", notices)
	}
}
