package describe

import (
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// at is a finding with a limit of 100.
func at(r model.Resource, v model.Verdict, value float64) model.Finding {
	return model.Finding{Resource: r, Unit: r.Unit(), Verdict: v, Value: &value, Limit: new(100.0)}
}

func lifeWith(ending model.Ending, findings ...model.Finding) model.Life {
	return model.Life{Started: noon.Add(-5 * time.Hour), LastSeen: noon.Add(-time.Hour), Ending: ending, Findings: findings}
}

func TestAnEndClaimsOnlyWhatIsKnown(t *testing.T) {
	const abrupt, recorded = model.EndingAbrupt, ""
	budgeted := at(model.Heap, model.Leak, 99)
	budgeted.LimitKind = model.LimitBudget
	for _, c := range []struct {
		life model.Life
		want string
	}{
		{lifeWith(abrupt, at(model.Memory, model.Leak, 97)), "died 1h ago, most likely of an OOM kill"},
		{lifeWith(abrupt, at(model.Memory, model.Learning, 80)), "died 1h ago, most likely of an OOM kill"},
		{lifeWith(abrupt, at(model.Memory, model.Stable, 80)), "ended abruptly 1h ago"},
		{lifeWith(abrupt, at(model.Memory, model.Leak, 30)), "ended abruptly 1h ago, while leaking memory"},
		{lifeWith(abrupt, at(model.Memory, model.Stable, 40), at(model.Heap, model.Stable, 120)), "ended abruptly 1h ago"},
		{lifeWith(abrupt, at(model.Memory, model.Stable, 40), at(model.FDs, model.Leak, 99)), "died 1h ago, near its limit of file descriptors"},
		{lifeWith(abrupt, at(model.Memory, model.Stable, 60), budgeted), "ended abruptly 1h ago, while leaking heap"},
		{lifeWith(abrupt, at("app:nodes", model.Stable, 99)), "ended abruptly 1h ago"},
		{lifeWith(model.EndingRestart, at(model.Memory, model.Leak, 92)), "was restarted by the guard 1h ago, for a leak of memory"},
		{lifeWith(model.EndingStopped, at(model.Memory, model.Leak, 97)), ""},
		{lifeWith(recorded, at(model.Memory, model.Leak, 97)), "died at its limit 1h ago, still rising"},
		{lifeWith(recorded, at(model.Memory, model.Tight, 95)), "ended at its limit 1h ago"},
		{lifeWith(recorded, at(model.Memory, model.Leak, 50)), "ended 1h ago while leaking"},
		{lifeWith(recorded, at(model.Memory, model.Stable, 50)), ""},
	} {
		got := ""
		if end := LastEnd([]model.Life{c.life}); end != nil {
			got = end.Phrase(noon)
		}
		if got != c.want {
			t.Errorf("%q, %s: got %q, want %q", c.life.Ending, Finding(c.life.Findings[0], noon), got, c.want)
		}
	}
}

func TestSummaryLeadsWithARecentDeath(t *testing.T) {
	leak := at(model.Memory, model.Leak, 97)
	leak.Suspects = []model.Suspect{{What: "heap", Function: "main.parse", File: "main.go", Line: 7}}
	killed := lifeWith(model.EndingAbrupt, leak)
	s := model.Status{Time: noon, Findings: []model.Finding{at(model.Memory, model.Learning, 10)}, Lives: []model.Life{killed, killed, killed}}
	const want = "**The last life died 1h ago, most likely of an OOM kill.** So did the 2 lives before it. Suspect: heap, at main.parse main.go:7"
	if top, _, _ := strings.Cut(Markdown(s), "|"); !strings.Contains(top, want) {
		t.Errorf("it begins:\n%s", top)
	}
	s.Time = noon.Add(3 * day)
	if top, _, _ := strings.Cut(Markdown(s), "|"); strings.Contains(top, "died") {
		t.Errorf("three days on it begins:\n%s", top)
	}
}

func TestOneCauseIsSaidOnce(t *testing.T) {
	for _, weak := range []bool{false, true} {
		s := model.Status{Time: noon}
		for _, r := range []model.Resource{model.FDs, model.Goroutines, model.Memory} {
			f := at(r, model.Leak, 50)
			f.Reason, f.Suspects = "rose throughout", []model.Suspect{{What: string(r), Function: "main.probe", Advice: "close it", Weak: weak}}
			s.Findings = append(s.Findings, f)
		}
		other := at(model.Threads, model.Leak, 50)
		other.Reason, other.Suspects = "rose throughout", []model.Suspect{{What: "threads", Function: "main.spawn", Weak: weak}}
		s.Findings = append(s.Findings, other)
		if text := Markdown(s); strings.Count(text, "rose throughout") != 2 || strings.Count(text, "close it") != 1 {
			t.Errorf("with weak %t:\n%s", weak, text)
		}
	}
}

func TestUsageExplainsItsLimit(t *testing.T) {
	for _, c := range []struct {
		kind  model.LimitKind
		value float64
		want  string
	}{
		{"", 40, "40 B of 100 B"},
		{model.LimitBudget, 40, "40 B of 100 B"},
		{model.LimitBudget, 140, "140 B, over its budget of 100 B"},
		{model.LimitFromMemory, 40, "40 B of the 100 B that the memory limit leaves it"},
		{model.LimitFromMemory, 140, "140 B, over the 100 B that the memory limit leaves it"},
		{model.LimitFromGOMEMLIMIT, 140, "140 B, over the 100 B that GOMEMLIMIT leaves it"},
	} {
		f := at(model.Heap, model.Leak, c.value)
		if f.LimitKind = c.kind; Usage(f) != c.want {
			t.Errorf("got %q, want %q", Usage(f), c.want)
		}
	}
}
