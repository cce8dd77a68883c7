package series

import (
	"math"
	"testing"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

func TestNumbers(t *testing.T) {
	for cell, want := range map[string]float64{
		"12": 12, "-1.5": -1.5, "+.5": 0.5, "12.": 12, "2.5E+08": 2.5e8, "2,5e3": 2500, "0,125": 0.125, "１２": 12,
		"1,234,567": 1234567, "1.234.567": 1234567, "1.234,5": 1234.5, "1,234.5": 1234.5, "1\u202f234,5": 1234.5,
		"1'234": 1234, "12,34,567": 1234567, "1.5Gi": 1.5 * (1 << 30), "2 kB": 2048, "2k": 2000, "\x1b[31m7\x1b[0m": 7,
	} {
		if n, ok := quantity.ParseNumber(Tidy(cell)); !ok || n.Doubtful || n.Value*n.Unit.Scale(false) != want {
			t.Errorf("%q: got %+v, %t; want %v", cell, n, ok, want)
		}
	}
	for _, cell := range []string{"", "x", "1 2", "1.2.3", "10.0.0.1", "1,2,3", "--1", "0x10", "1_000", "1e999", "2026-01-01", "5 apples", "1,234.5,6"} {
		if n, ok := quantity.ParseNumber(cell); ok {
			t.Errorf("%q was read as %v", cell, n.Value)
		}
	}
}

func TestTimes(t *testing.T) {
	const want = newYear + 30*day + 13*3600 + 5*60 // 2026-01-31 13:05 UTC
	for _, cell := range []string{
		"1769864700", "1769864700000", "1769864700000000", "1769864700000000000", "1.7698647e9",
		"2026-01-31T13:05:00Z", "2026-01-31 13:05", "2026/01/31 13:05:00.000", "2026-01-31 13:05:00,000", "20260131130500", "20260131T130500Z",
		"2026-01-31T18:35:00+05:30", "2026-01-31 08:05:00-05", "2026-01-31 14:05:00.000000000 +0100 CET m=+0.2",
		"31.01.2026 13:05", "31/01/2026, 13:05:00", "1/31/2026 1:05 PM", "1/31/26 1:05:00\u202fpm", "31-Jan-26 13:05", "31 Jan 2026 13:05",
		"January 31st, 2026 at 1:05 PM", "Sat Jan 31 05:05:00 PST 2026", "Sat, 31 Jan 2026 13:05:00 GMT", "Sa 31. Jan 14:05:00 CET 2026",
		"Sat Jan 31 2026 15:05:00 GMT+0200", "Sat Jan 31 10:05:00 -03 2026",
	} {
		var c clock
		got, err := c.parse(Tidy(cell))
		p := []Point{{Time: got}}
		if err == nil {
			err = c.order.settle("", t.Errorf)
			c.order.apply(p)
		}
		if err != nil || math.Abs(p[0].Time-want) > 1e-3 {
			t.Errorf("%q: off by %v, %v", cell, p[0].Time-want, err)
		}
	}
	for _, cell := range []string{"", "12", "2026-02-30", "2026-13-01", "2026-01-01 25:00", "1.2.3", "Jan 31", "13:05 PM", "0001-01-01T00:00:00Z", "widget-1"} {
		if got, err := new(clock).parse(cell); err == nil {
			t.Errorf("%q was read as %v", cell, got)
		}
	}
}
