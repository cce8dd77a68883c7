package evidence

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

const mib = 1 << 20

func TestAbruptEndClaimsOnlyWhatIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		used        float64
		counted     bool
		want, never string
	}{
		"far from the limit": {30, false, "memory at 30% of its limit", "kill"},
		"near the limit":     {96, false, "fits an OOM kill, which only the pod's status can confirm", "has since killed"},
		"a kill was counted": {96, true, "has since killed a process in this cgroup", "fits"},
	} {
		status, _ := json.Marshal(model.Status{Findings: []model.Finding{{Resource: model.Memory, Unit: model.Bytes, Value: new(c.used * mib), Limit: new(100.0 * mib)}}})
		life := (&Record{Status: status, HeapSites: []Site{{Frame: model.Frame{Function: "main.parse"}, Bytes: 25 * mib}, {Frame: model.Frame{Function: "main.small"}, Bytes: mib}}}).Life(c.counted)
		if life.Ending != model.EndingAbrupt || life.LikelyOOMKill != (c.used > 90) || !strings.Contains(life.Reason, c.want) || strings.Contains(life.Reason, c.never) ||
			len(life.Suspects) != 1 || life.Suspects[0].Function != "main.parse" {
			t.Errorf("%s: %+v", name, life)
		}
	}
}

func TestAnOutlivedBudgetIsNoCauseOfDeath(t *testing.T) {
	for name, c := range map[string]struct {
		used, peak, kernelLimit float64
		oomKill                 bool
		want                    string
	}{
		"short of the budget":          {93, 95, 0, true, "with memory at 97% of its limit (93 MiB of 96 MiB)"},
		"past it":                      {97, 97, 0, false, "having outlived its budget of 96 MiB for memory"},
		"back under it":                {93, 99, 0, false, "having outlived its budget"},
		"past it, far from the kernel": {110, 110, 1024, false, "(110 MiB of 1 GiB)"},
		"past it, near the kernel":     {125, 125, 128, true, "(125 MiB of 128 MiB)"},
	} {
		finding := func(r model.Resource, v model.Verdict, value, limit float64, kind model.LimitKind) model.Finding {
			return model.Finding{
				Resource: r, Unit: model.Bytes, Verdict: v, Value: new(value * mib), Limit: new(limit * mib), LimitKind: kind,
				LimitAt: epoch, LimitAtEarliest: epoch,
			}
		}
		status, _ := json.Marshal(model.Status{Findings: []model.Finding{
			finding(model.Memory, model.Spike, c.used, 96, model.LimitBudget), finding(model.Heap, model.Leak, 88, 83, model.LimitFromMemory),
		}})
		r := Record{Updated: epoch, Status: status, KernelLimit: c.kernelLimit * mib, History: []Series{{model.Memory, []model.Point{{High: c.peak * mib}}}}}
		life := r.Life(false)
		if atLimit := describe.LastEnd([]model.Life{life}).Kind == describe.AtLimit; atLimit != c.oomKill || life.LikelyOOMKill != c.oomKill ||
			!strings.Contains(life.Reason, c.want) {
			t.Errorf("%s: at a limit %t, an OOM kill %t: %s", name, atLimit, life.LikelyOOMKill, life.Reason)
		}
	}
}
