package quantity

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]float64{
		"1024": 1024, "512Mi": 512 << 20, "512MiB": 512 << 20, "512 mib": 512 << 20, "512\u00a0MiB": 512 << 20, " 1.5Gi ": 3 << 29,
		"300M": 3e8, "2k": 2000, "2K": 2000, "1GB": 1 << 30, "1e3Ki": 1000 << 10, ".5Ti": 1 << 39, "+5": 5, "5.Mi": 5 << 20,
		"1,048,576": 1 << 20,
	} {
		if got, _, err := Parse(text, false); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "Mi", "0", "-1", "512m", "50%", "1,5Gi", "NaN", "Inf", "1e400", "1e40", "1_000", "0x1p4Mi", "1MiMi", "many"} {
		if got, _, err := Parse(text, false); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
