package evidence

import (
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
)

func TestOnlyTwoLikeEndsOfLeakingLivesShowALimit(t *testing.T) {
	life := func(ending model.Ending, leakedTo, wentBy, visible float64) Record {
		return Record{Ending: ending, LeakedTo: leakedTo, KillLevel: model.KillLevel{Bytes: wentBy, VisibleLimit: visible}}
	}
	killed := life("", 96, 0, 128)
	for name, c := range map[string]struct {
		lives []Record
		want  float64
	}{
		"none":                            {nil, 0},
		"one":                             {[]Record{killed}, 0},
		"two":                             {[]Record{killed, life("", 92, 0, 128)}, 92},
		"two with no visible limit":       {[]Record{life("", 96, 0, 0), life("", 97, 0, 0)}, 96},
		"one ended during a walk":         {[]Record{killed, {LeakedTo: 95, Walking: true, KillLevel: killed.KillLevel}}, 95},
		"at different levels":             {[]Record{killed, life("", 70, 0, 128)}, 0},
		"under different limits":          {[]Record{killed, life("", 96, 0, 256)}, 0},
		"at the visible limit":            {[]Record{life("", 125, 0, 128), life("", 126, 0, 128)}, 0},
		"without a leak":                  {[]Record{life("", 0, 0, 128), life("", 0, 0, 128)}, 0},
		"one was stopped":                 {[]Record{killed, life(model.EndingStopped, 96, 0, 128)}, 0},
		"a later life went by it":         {[]Record{killed, killed, life(model.EndingRestart, 89, 96, 128)}, 96},
		"a later life passed it":          {[]Record{killed, killed, life(model.EndingRestart, 120, 0, 128)}, 0},
		"the neighbours have taken more":  {[]Record{life("", 70, 96, 128), life("", 71, 96, 128)}, 70},
		"records of an earlier leakguard": {[]Record{{}, {}}, 0},
	} {
		if got := killLevel(c.lives); got.Bytes != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
