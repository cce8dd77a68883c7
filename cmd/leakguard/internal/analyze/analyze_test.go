package analyze

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/testrig/sim"
)

const (
	mib     = 1 << 20
	newYear = 1767225600
)

// memory samples a curve of hours, in MiB, once a minute. NaN is a gap.
func memory(hours int, curve func(h float64) float64) series.Series {
	s := series.Series{Name: "widget", Resource: model.Memory, Unit: model.Bytes}
	for i := range 60 * hours {
		if v := curve(float64(i) / 60); !math.IsNaN(v) {
			s.Points = append(s.Points, series.Point{Time: newYear + 60*float64(i), Value: v * mib})
		}
	}
	return s
}

func under1GiB() Options {
	return Options{Limits: map[model.Resource]float64{model.Memory: 1024 * mib}}
}

func killedEvery(hours, base float64) func(float64) float64 {
	return func(h float64) float64 { return base + (1020-base)*math.Mod(h, hours)/hours }
}

// during is level, but for inside between two hours.
func during(from, to, inside, level float64) func(float64) float64 {
	return func(h float64) float64 {
		if h >= from && h < to {
			return inside
		}
		return level
	}
}

func TestLives(t *testing.T) {
	for _, c := range []struct {
		name  string
		curve func(h float64) float64
		lives int
	}{
		{"killed at the limit", killedEvery(10, 200), 3},
		{"killed, from a high base", killedEvery(10, 550), 3},
		{"killed every half hour", killedEvery(0.5, 200), 60},
		{"deployed after warming up", func(h float64) float64 { return 300 - 220*math.Exp(-math.Mod(h, 15)) }, 2},
		{"back after a gap", func(h float64) float64 { return during(0, 10, 400, during(10, 10.2, math.NaN(), 270)(h))(h) }, 2},
		{"a GC's sawtooth", func(h float64) float64 { return 200 + 300*math.Mod(h*11, 1) }, 1},
		{"a purged cache", func(h float64) float64 { return 200 + 150*math.Mod(h/6, 1) }, 1},
		{"the end of a spike", during(12, 12.5, 900, 200), 1},
		{"a start-up spike", during(0, 0.15, 900, 100), 1},
		{"one bad reading", during(12, 12.01, 0, 400), 1},
		{"a slow decline", func(h float64) float64 { return 100 + 700*math.Exp(-max(h-20, 0)) }, 1},
	} {
		if o := Run([]series.Series{memory(30, c.curve)}, under1GiB())[0]; len(o.Lives) != c.lives {
			t.Errorf("%s: %d lives, want %d", c.name, len(o.Lives), c.lives)
		}
	}
	opts := under1GiB()
	opts.OneLife = true
	if o := Run([]series.Series{memory(30, killedEvery(10, 200))}, opts)[0]; len(o.Lives) != 1 {
		t.Errorf("%d lives with OneLife", len(o.Lives))
	}
}

func TestSimulatedProcessesHaveOneLife(t *testing.T) {
	for _, family := range sim.Standard() {
		for run := range 2 {
			if o := replayTrace(family.Draw(1, run)); len(o.Lives) != 1 {
				t.Errorf("%s, run %d: split at %v", family.Name, run, o.Lives[1].Start)
			}
		}
	}
}

func replayTrace(tr *sim.Trace) Outcome {
	s := series.Series{Resource: model.FDs, Unit: model.Count}
	if tr.Bytes {
		s.Resource, s.Unit = model.Memory, model.Bytes
	}
	for i, at := range tr.Times {
		s.Points = append(s.Points, series.Point{Time: at, Value: tr.Values[i]})
	}
	return replay(&s, Options{Limits: map[model.Resource]float64{s.Resource: tr.Limit}}, nil)
}

func TestALifeThatLeakedToItsLimitBringsTheWarningForward(t *testing.T) {
	o := Run([]series.Series{memory(60, killedEvery(30, 200))}, under1GiB())[0]
	first, second := o.Lives[0], o.Last()
	if !first.NearLimit || first.Finding.Verdict != model.Leak || *first.Finding.Value < 1000*mib || second.Start.Sub(first.End) != time.Minute {
		t.Fatalf("the first life does not end at its peak: %+v", first)
	}
	if second.Warned.IsZero() || second.Warned.Sub(second.Start) >= first.Warned.Sub(first.Start) {
		t.Errorf("warned at %v, then at %v", first.Warned, second.Warned)
	}
	if status := Status([]Outcome{o}, time.Time{}, nil); len(status.Findings) != 1 || len(status.Lives) != 1 || !status.Time.Equal(second.End) {
		t.Errorf("got %+v", status)
	}
}

func eventsOf(t *testing.T, s series.Series, opts Options) (text string, events []event) {
	t.Helper()
	var out bytes.Buffer
	if _, err := WriteEvents(&out, []series.Series{s}, opts); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(out.String()) {
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
	return out.String(), events
}

func TestEventsDoNotLookAhead(t *testing.T) {
	s := memory(20, killedEvery(10, 200))
	whole, _ := eventsOf(t, s, under1GiB())
	for _, n := range []int{1, 300, 600, 601, 602, 603, 604, 900} {
		part := s
		part.Points = s.Points[:n]
		text, _ := eventsOf(t, part, under1GiB())
		rest, ok := strings.CutPrefix(whole, text)
		var next event
		if !ok || json.NewDecoder(strings.NewReader(rest)).Decode(&next) != nil || !next.Time.After(timeAt(s.Points[n-1].Time)) {
			t.Errorf("the first %d samples give other lines by themselves", n)
		}
	}
}

func TestEventsFollowTheForecast(t *testing.T) {
	s := memory(20, func(h float64) float64 { return 200 + 2*h*h })
	_, events := eventsOf(t, s, under1GiB())
	if events[0].Verdict != model.Learning || events[0].Time.Unix() != newYear || len(events) > len(s.Points)/2 {
		t.Fatalf("%d lines, beginning %+v", len(events), events[0])
	}
	said := 0
	replay(&s, under1GiB(), func(r *replayer) {
		now := r.state.point.Time
		for said+1 < len(events) && !events[said+1].Time.After(timeAt(now)) {
			said++
		}
		at, ok := r.state.result.LimitAt, r.state.result.HasForecast
		if e := events[said]; ok && math.Abs(max(float64(e.LimitAt.Unix()), now)-at) > 2+forecastDrift*(at-now) {
			t.Fatalf("at %v the last line says %v, and the detector %v", timeAt(now), e.LimitAt, timeAt(at))
		}
	})
	if !events[len(events)-1].Restart {
		t.Error("no restart at 98% of the limit")
	}

	s.Resource = "app:nodes"
	_, events = eventsOf(t, s, Options{Limits: map[model.Resource]float64{s.Resource: 1024 * mib}})
	if last := events[len(events)-1]; last.Verdict != model.Leak || last.Restart {
		t.Errorf("a gauge ends with %+v", last)
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct{ csv, limits, want string }{
		{"memory,heap,fds\n3e8,1e8,9", "1Gi", `{"memory":1073741824}`},
		{"memory,heap,fds\n3e8,1e8,9", "1024 500000000 heap=2e8", `{"fds":1024,"heap":200000000,"memory":500000000}`},
		{"heap\n1e8", "1G", `{"heap":1000000000}`},
		{"goroutines\n9", "10k", `{"goroutines":10000}`},
		{"a,b\n1,2", "100", `{"app:a":100,"app:b":100}`},
		{"fds\n9", "1Gi", "applies to none"},
		{"fds,goroutines\n9,9", "1024", "--limit fds=1024"},
		{"fds\n9", "fds=1Gi", "a count"},
		{"fds\n9", "10 20", "already"},
		{"memory (MiB)\n40", "128", "128Mi"},
		{"memory\n400", "1Gi", "--unit"},
		{"usage\n400", "1Gi", "--unit"},
		{"memory\n3e8", "512m", "such as 512Mi"},
		{"memory\n3e8", "0", "positive"},
		{"memory\n3e8", "ram=1Gi", "unknown resource"},
	} {
		got, err := limitsFor(c.csv, c.limits)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q with --limit %s: got %s, want %s", c.csv, c.limits, got, c.want)
		}
	}
}

func limitsFor(csv, flags string) (string, error) {
	r, _ := series.NewReader(series.Options{})
	if err := r.Read("in", strings.NewReader("time,"+strings.Replace(csv, "\n", "\n1767225600,", 1))); err != nil {
		return "", err
	}
	all, _, err := r.Series()
	if err != nil {
		return "", err
	}
	var limits []Limit
	for text := range strings.FieldsSeq(flags) {
		l, err := ParseLimit(text, false)
		if err != nil {
			return "", err
		}
		limits = append(limits, l)
	}
	byResource, notes, err := Limits(limits, all)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(byResource)
	return string(text) + strings.Join(notes, " "), err
}

func TestSparkline(t *testing.T) {
	for want, peaks := range map[string][]float64{"▁▃ █": {0, 3, math.NaN(), 9}, "▁▁▁": {100, 101, 100}, "▁": {0}} {
		if got := sparkline(peaks); got != want {
			t.Errorf("%v: got %q, want %q", peaks, got, want)
		}
	}
}
