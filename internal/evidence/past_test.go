package evidence

import (
	"encoding/json"
	"strings"
	"testing"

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
