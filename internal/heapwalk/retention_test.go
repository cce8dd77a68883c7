package heapwalk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
)

// A scenario is what a program of testdata/retention expects of its first holder.
type scenario struct {
	Name, Type, Element, Via, Site, Closure string
	Entries, Pins, Stack, Others            bool
	SharedWith, SetIn, Stuck                string
	Total                                   float64
}

type report struct {
	Holder
	Functions []string
}

func (s scenario) judge(walks [][]report) error {
	if s.Name == "" {
		for i, holders := range walks {
			if len(holders) > 0 {
				return fmt.Errorf("walk %d of a healthy program gave %+v", i+1, holders)
			}
		}
		return nil
	}
	holders := walks[len(walks)-1]
	switch {
	case len(walks[0])+len(walks[1]) > 0:
		return fmt.Errorf("holders before the third walk: %+v", walks[:2])
	case len(holders) == 0:
		return fmt.Errorf("no holder, want %s", s.Name)
	case len(holders) > 1 && !s.Others:
		return fmt.Errorf("more than one holder: %+v", holders)
	}
	h := holders[0]
	got := scenario{h.Name, h.Type, h.Element, s.Via, s.Site, h.Closure, h.Entries > 0, h.Pins, h.Stack, s.Others, strings.Join(h.SharedWith, " "), "", s.Stuck, s.Total}
	if len(h.SetAt) > 0 {
		got.SetIn = h.SetAt[0].Function
	}
	stuck := slices.IndexFunc(h.Referrers, func(r model.Referrer) bool { return r.Stuck })
	switch {
	case s.Total > 0 && h.Total != s.Total:
		return fmt.Errorf("%v entries, want %v", h.Total, s.Total)
	case s.Stuck != "" && (stuck < 0 || !slices.ContainsFunc(h.Referrers[stuck].Stack, func(f model.Frame) bool { return f.Function == s.Stuck })):
		return fmt.Errorf("the referrers are %+v, want one that is stuck in %s", h.Referrers, s.Stuck)
	case got != s:
		return fmt.Errorf("got %+v\nwant %+v\npath %q", got, s, h.Path)
	case s.Via != "" && !slices.Contains(h.Path, s.Via):
		return fmt.Errorf("path %q lacks %s", h.Path, s.Via)
	case s.Site != "" && !slices.Contains(h.Functions, s.Site):
		return fmt.Errorf("site %q lacks %s", h.Functions, s.Site)
	case h.Growth <= 0 || h.Rate <= 0 || h.Size < h.Growth:
		return fmt.Errorf("figures disagree: %+v", h)
	}
	return nil
}

func TestRetention(t *testing.T) {
	t.Parallel()
	// The caches churn as the scheduler allows, so a seed does not fix the outcome. A short test retries once.
	runs, flags := 2, []string(nil)
	if full() {
		runs, flags = 10, []string{withLibraries}
	}
	program := build(t, "retention", flags...)
	var scenarios map[string]scenario
	if err := json.Unmarshal(run(t, program), &scenarios); err != nil {
		t.Fatal(err)
	}
	var leaks, wrong int
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		t.Run(name, func(t *testing.T) {
			s, failures := scenarios[name], 0
			for seed := range runs {
				err := s.judge(runScenario(t, program, name, seed))
				if s.Name != "" {
					leaks++
				}
				if err == nil && !full() {
					return
				}
				if err != nil {
					failures++
					t.Logf("seed %d: %v", seed, err)
				}
			}
			if wrong += failures; failures > 1 || (failures > 0 && s.Name == "") {
				t.Errorf("%d of %d runs are wrong", failures, runs)
			}
		})
	}
	t.Logf("%d scenarios; %d runs of leaks, and %d wrong runs in all", len(scenarios), leaks, wrong)
	if full() && wrong*100 > leaks {
		t.Error("more than 1% of runs are wrong")
	}
}

func TestVariablesAreNamedBySymbol(t *testing.T) {
	t.Parallel()
	withDWARF := map[string]string{
		"global map": "main.registry", "global sync.Map": "main.sessions", "global struct": "main.tracker.pods",
		"global made by a constructor": "main.bus.pods", "global with nested fields": "main.shard.items",
	}
	builds := map[string]map[string]string{"-ldflags=-w=0": withDWARF}
	if full() {
		builds["-ldflags=-w=0 -buildmode=pie"], builds["-ldflags=-compressdwarf=false"] = withDWARF, withDWARF
		builds["-ldflags=-w"] = map[string]string{"global map": "main.registry", "global struct": "a field of main.tracker"}
	}
	for flags, names := range builds {
		program := build(t, "retention", strings.Fields(flags)...)
		for name, want := range names {
			walks := runScenario(t, program, name, 1)
			if got := walks[len(walks)-1]; len(got) == 0 || got[0].Name != want {
				t.Errorf("%s, %s: got %+v, want %s", flags, name, got, want)
			}
		}
	}
}

func runScenario(t *testing.T, program, name string, seed int) (walks [][]report) {
	t.Helper()
	out := run(t, program, name, strconv.Itoa(seed))
	if bytes.Contains(out, []byte("s3cret")) {
		t.Errorf("a key or a value is in the report: %s", out)
	}
	if err := json.Unmarshal(out, &walks); err != nil {
		t.Fatal(err)
	}
	return walks
}
