package human

import (
	"math"
	"testing"
	"time"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"naïve 日本 \uFFFD a\\b": "naïve 日本 \uFFFD a\\b",
		"a\nb\x1b[0m\x7f":      `a\nb\x1b[0m\x7f`,
		"é\u202e\u2028\u009b":  `é\u202e\u2028\u009b`,
		"a\xffb":               `a\xffb`,
	} {
		if got := Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestAmountsAndDurations(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(0), "0 B"},
		{Bytes(1023), "1023 B"},
		{Bytes(1<<20 - 1), "1 MiB"},
		{Bytes(25.2 * (1 << 20)), "25 MiB"},
		{Bytes(-1.5 * (1 << 30)), "-1.5 GiB"},
		{Bytes(math.Inf(1)), "unknown"},
		{Amount(2048, true), "2 KiB"},
		{Amount(1048575, false), "1048575"},
		{Amount(9.99, false), "10"},
		{Amount(0.5, false), "0.5"},
		{Amount(0.00123, false), "0.0012"},
		{Amount(math.NaN(), false), "unknown"},
		{Separated(9999, false), "9999"},
		{Separated(1048575, false), "1,048,575"},
		{Separated(-120000, false), "-120,000"},
		{Separated(0.00123, false), "0.0012"},
		{Separated(1023, true), "1023 B"},
		{Duration(0), "0s"},
		{Duration(40), "40ns"},
		{Duration(850 * time.Millisecond), "850ms"},
		{Duration(999900 * time.Microsecond), "1s"},
		{Duration(-1500 * time.Millisecond), "-1.5s"},
		{Duration(59900 * time.Millisecond), "1m"},
		{Duration(90 * time.Second), "1m30s"},
		{Duration(33*time.Minute + 10*time.Second), "33m"},
		{Duration(time.Hour - time.Second), "1h"},
		{Duration(310 * time.Minute), "5h10m"},
		{Duration(20*time.Hour + time.Minute), "20h"},
		{Duration(50 * time.Hour), "2d2h"},
		{Duration(61 * 24 * time.Hour), "61d"},
		{Duration(math.MinInt64), "-106752d"},
		{Seconds(600), "10m"},
		{Seconds(1e300), "106752d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
