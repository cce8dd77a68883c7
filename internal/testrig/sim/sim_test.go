package sim

import (
	"slices"
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
)

func total(j Judge, families []Family, runs int) *Score {
	s := new(Score)
	for _, f := range families {
		Play(j, f, 1, runs, s)
	}
	return s
}

func TestStandardTargets(t *testing.T) {
	s := total(Leakguard(1), Standard(), 6)
	if missed := s.Shortfalls(); missed != nil {
		t.Errorf("missed %q:\n%s\n%v", missed, Header, s)
	}
}

// The hard families include healthy ones that cannot always be told from a leak, but none may be restarted.
func TestHardFamilies(t *testing.T) {
	s := total(Leakguard(1), Hard(), 3)
	if s.falseRestarts > 0 || s.saved < s.dying || s.caught < s.leaks || 100*s.falseAlarms > 10*s.healthy {
		t.Errorf("\n%s\n%v", Header, s)
	}
}

func TestTargetsCanBeMissed(t *testing.T) {
	always := func(r Report) Judge { return Judge{Run: func(*Trace) []Report { return []Report{r} }} }
	for want, j := range map[string]Judge{
		"caught at least 99%":     always(Report{Verdict: model.Stable}),
		"no false restart":        always(Report{Verdict: model.Leak, Restart: true}),
		"false alarms at most 1%": Baselines()[0],
	} {
		if missed := total(j, Standard(), 1).Shortfalls(); !slices.Contains(missed, want) {
			t.Errorf("missed only %q, want %q too", missed, want)
		}
	}
}
