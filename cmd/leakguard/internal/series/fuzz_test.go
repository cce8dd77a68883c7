package series

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// fuzz checks that whatever is read keeps the promises of [Series]. It starts
// from the test cases that belong.
func fuzz(f *testing.F, belongs func(string) bool) {
	for _, c := range slices.Concat(readCases(), columnCases(), logCases(), refusals()) {
		if belongs(c.in) {
			f.Add(c.in, uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, in string, choice uint8) {
		options := []Options{
			{}, {Step: time.Minute}, {Series: []string{"*a*"}}, {Unit: "MB", By: "pod", Decimal: "comma"},
			{TimeFormat: excel, Time: "1"}, {TimeFormat: dayFirst, Zone: time.FixedZone("", 3600), Resource: "fds"},
		}
		all, _, err := read(options[int(choice)%len(options)], in)
		if err == nil && len(all) == 0 {
			t.Fatal("neither a series nor an error")
		}
		names := map[string]bool{"": true}
		for _, s := range all {
			if names[s.Name] || len(s.Points) == 0 || CheckResource(s.Resource) != nil {
				t.Fatalf("bad series %+v", s)
			}
			names[s.Name] = true
			for i, p := range s.Points {
				if !(math.Abs(p.Time) < 2*lastTime && math.Abs(p.Value) < 1e100) || i > 0 && p.Time <= s.Points[i-1].Time {
					t.Fatalf("bad point %d in %+v", i, s)
				}
			}
		}
	})
}

func FuzzTable(f *testing.F) {
	fuzz(f, func(in string) bool { return !jsonStart.MatchString(in) && programOf(in) == nil })
}

func FuzzLog(f *testing.F) { fuzz(f, func(in string) bool { return programOf(in) != nil }) }

func FuzzJSON(f *testing.F) { fuzz(f, func(in string) bool { return strings.Contains(in, `{"`) }) }
