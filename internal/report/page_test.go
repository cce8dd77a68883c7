package report

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
)

func inOrder(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		var ok bool
		if _, page, ok = strings.Cut(page, part); !ok {
			t.Fatalf("%q is missing, or comes too early", part)
		}
	}
}

func TestPageIsInOrder(t *testing.T) {
	page := render(t, samplePage())
	inOrder(t, page,
		"<h1>File descriptors and goroutines are leaking. The last life ended abruptly 2h ago, while leaking file descriptors</h1>",
		"Time left", "About 2h", "TCP sockets", "probe.Check", "probe/check.go:88", "What to do", "Close the response body.", "A restart was refused",
		"The limit is about 2h away.", "Rose throughout the last 2h, by 200 an hour.", "Rising with it", "Goroutines",
		"tight", "a limit of 192 MiB would leave room.", "stable", "learning", "unavailable", "on tmpfs",
		"<h2>History", "Time left", "1h30m to 2h30m", `class="band"`, `class="fitted"`, `class="forecast"`, "limit 900", "The scheduler is busy.", "192 MiB", "limit 10,000 is far above",
		"<h2>Suspects", "TCP sockets", "readLoop", "Close the response body.", `class="blamed"`,
		"<h2>Earlier lives", "Ended abruptly after 4h", "samples 720")
	if n := strings.Count(page, `class="card cause-card"`); n != 1 {
		t.Errorf("two resources that leak from one line make %d cards", n)
	}
	for _, link := range regexp.MustCompile(`(?:href|src)="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		if id, local := strings.CutPrefix(link[1], "#"); link[1] != "data:," && (!local || strings.Count(page, `id="`+id+`"`) != 1) {
			t.Errorf("%s leads nowhere, or outside the page", link[0])
		}
	}
}

func TestHeadline(t *testing.T) {
	f := func(r model.Resource, v model.Verdict) model.Finding {
		return model.Finding{Resource: r, Verdict: v}
	}
	for want, findings := range map[string][]model.Finding{
		"Nothing has been measured":                     nil,
		"Nothing can be read here":                      {f("fds", "unavailable")},
		"Too early to say":                              {f("fds", "unavailable"), f("heap", "learning")},
		"No leak found":                                 {f("fds", "learning"), f("heap", "stable")},
		"Memory is racing toward its limit":             {f("memory", "spike"), f("heap", "leak")},
		"Goroutines are growing, and may yet level off": {f("goroutines", "growing")},
		"Memory has too low a limit":                    {f("memory", "tight")},
		"app:nodes is leaking":                          {f("app:nodes", "leak")},
		"widget (file descriptors) is leaking":          {{Name: "widget", Resource: "fds", Verdict: "leak"}},
		"Heap needs a look":                             {f("heap", "a later verdict"), f("fds", "stable")},
		"3 of 300 series are leaking":                   fleetPage(300).Status.Findings,
	} {
		if got := new(newSituation(Page{Status: model.Status{Findings: findings}})).headline(brief{}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestHundredsOfSeries(t *testing.T) {
	page := render(t, fleetPage(300))
	inOrder(t, page, "widget-299", "widget-199", "widget-99", "297 that need no attention", "widget-0")
	if charts := strings.Count(page, `<svg class="chart"`); charts != 300 || len(page) > 3<<20 {
		t.Errorf("%d charts in %d bytes", charts, len(page))
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const bad = "\"'></title></style><script>alert(1)</script>\u202e\x1b"
	suspects := []model.Suspect{{What: bad, Function: bad, File: bad, Advice: bad, Stack: []model.Frame{{Function: bad, File: bad}}}}
	findings := []model.Finding{{Resource: bad, Verdict: bad, Unit: bad, Reason: bad, Remark: bad, Suspects: suspects}, {Name: bad, Verdict: model.Stable}}
	page := render(t, Page{
		Title: bad, Live: &Live{Dumped: bad, Refusal: bad}, History: map[string][]model.Point{bad: ramp(5, 1, 2, 0)},
		Status: model.Status{
			Findings: findings, Notes: []string{bad}, Restart: &model.RestartDecision{State: bad, Reason: bad},
			Lives:  []model.Life{{Ending: bad, Reason: bad, Bundle: bad, Findings: findings, Suspects: suspects}},
			Health: model.Health{Samples: 1, Blind: []model.Resource{bad}},
		},
		Bundle: &evidence.Contents{
			Manifest: evidence.Manifest{Skipped: []string{bad}}, Descriptors: []evidence.Count{{Group: bad}}, Limits: map[string]float64{bad: 1},
			Build: evidence.Build{Path: bad}, Record: &evidence.Record{HeapSites: []evidence.Site{{Frame: model.Frame{Function: bad, File: bad}}}},
		},
	})
	for _, raw := range []string{"<script", "\"'>", "\u202e", "\x1b", "ZgotmplZ"} {
		if strings.Contains(page, raw) {
			t.Errorf("the page holds %q", raw)
		}
	}
	inOrder(t, page, "The bundle is written", `&lt;script&gt;alert(1)&lt;/script&gt;\u202e`)
}

func TestChartGeometry(t *testing.T) {
	// From -2h to +2h30m and from 0 to 900, each with a margin: now is at 430, the limit at 57 and 500 at 476.
	c := newChart(entryOf(leaking()), ramp(3, 100, 500, 0))
	for name, path := range map[string][2]string{
		"mean":     {c.Mean, "M0,895 215,686 430,476 430,476"},
		"fitted":   {c.Fitted, "M0,895 430,476"},
		"forecast": {c.Forecast, "M430,476 860,57"},
		"band":     {c.Band, "M430,476 753,57 968,57 968,57Z"},
		"limit":    {c.Limit.At, "5.7%"},
	} {
		if path[0] != path[1] {
			t.Errorf("%s is %s, want %s", name, path[0], path[1])
		}
	}

	// Under a limit months away, the history keeps most of the chart and the forecast keeps its slope.
	far := leaking()
	far.Limit, far.LimitAt, far.LimitAtEarliest, far.LimitAtLatest = new(1000500.0), noon.Add(5000*time.Hour), time.Time{}, time.Time{}
	c = newChart(entryOf(far), ramp(3, 100, 500, 0))
	if c.Limit != nil || c.FarLimit == "" || c.Band != "" || c.Forecast != "M702,285 983,57" {
		t.Errorf("chart = %+v", c)
	}
}

func TestLongHistoryKeepsItsSpike(t *testing.T) {
	history := ramp(50_000, 1, 1, 0)
	history[31_415].High, history[7].Mean = 99, math.NaN()
	points, peak := drawable(history), 0.0
	for _, p := range points {
		peak = max(peak, p.High, p.Mean)
	}
	if len(points) > maxPoints || peak != 99 {
		t.Errorf("%d points, with a peak of %v", len(points), peak)
	}
}

func TestSeriesPastItsForecastHasEnded(t *testing.T) {
	p := fleetPage(100)
	p.Status.Time = noon.Add(24 * time.Hour)
	page := render(t, p)
	inOrder(t, page, "No countdown", "widget-99", "no longer seen")
	if strings.Contains(page, "away.") {
		t.Error("it has a countdown")
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestWriteErrorIsReturned(t *testing.T) {
	if err := (Page{}).WriteHTML(brokenWriter{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// A bundle attached to a bug report may hold any numbers and times at all.
func FuzzPage(f *testing.F) {
	status, err := json.Marshal(model.Status{Time: noon, Findings: []model.Finding{leaking()}})
	check(f, err)
	for _, ends := range [][2]float64{{100, 500}, {0, 0}, {-5, -1}, {1e-320, 1e-320}, {-1e308, 1e308}, {1e308, 1e308}, {1e18, 1e18 + 1}} {
		f.Add(status, ends[0], ends[1])
		f.Add([]byte(`{"findings":[{"resource":"fds","unit":"bytes","limit":0,"fitted":1e308,"rate_per_hour":-1e308,"limit_at":"9999-01-01T00:00:00Z"}]}`), ends[0], ends[1])
	}
	chart, broken := regexp.MustCompile(` (?:d|x|y|x1|y1)="[^"]*"`), regexp.MustCompile(`NaN|Inf|\d{8}`)
	f.Fuzz(func(t *testing.T, status []byte, from, to float64) {
		p := Page{History: map[string][]model.Point{"fds": {
			{Time: noon.Add(-time.Hour), Low: from, Mean: from, High: from}, {Time: noon, Low: to, Mean: to, High: to},
		}}}
		if json.Unmarshal(status, &p.Status) != nil {
			return
		}
		for _, coordinates := range chart.FindAllString(render(t, p), -1) {
			if broken.MatchString(coordinates) {
				t.Fatalf("a browser cannot draw %s", coordinates)
			}
		}
	})
}

func BenchmarkWriteHTML(b *testing.B) {
	p := samplePage()
	b.ReportAllocs()
	for b.Loop() {
		check(b, p.WriteHTML(io.Discard))
	}
}

func TestBriefGivesTheNearestLimit(t *testing.T) {
	f := func(r model.Resource, v model.Verdict, left time.Duration) model.Finding {
		f := model.Finding{Resource: r, Verdict: v, Value: new(50.0)}
		if left > 0 || v == model.Tight {
			f.Limit = new(100.0)
		}
		if left > 0 {
			f.LimitAt = noon.Add(left)
		}
		return f
	}
	const day = 24 * time.Hour
	slow, gauge := f(model.FDs, model.Leak, day), f("app:nodes", model.Leak, 0)
	// This life is an hour old.
	killed := []model.Life{{
		Started: noon.Add(-4 * time.Hour), LastSeen: noon.Add(-time.Hour), Ending: model.EndingAbrupt, LikelyOOMKill: true,
		Findings: []model.Finding{f(model.Memory, model.Leak, time.Minute)},
	}}
	for name, c := range map[string]struct {
		findings []model.Finding
		lives    []model.Life
		want     []string
	}{
		"growth that cannot wait": {[]model.Finding{slow, f(model.Memory, model.Growing, 8*time.Minute)}, nil, []string{"About 8m until memory", "little time"}},
		"growth that can":         {[]model.Finding{slow, f(model.Memory, model.Growing, 3*time.Hour)}, nil, []string{"About 3h until memory", "No line has been named"}},
		"growth that is further":  {[]model.Finding{slow, f(model.Memory, model.Growing, 2*day)}, nil, []string{"About 1d until file descriptors"}},
		"a leak with no limit":    {[]model.Finding{gauge, f(model.Memory, model.Growing, 3*time.Hour)}, nil, []string{"About 3h until memory", "Find what is creating"}},
		"a spike":                 {[]model.Finding{slow, f(model.Memory, model.Spike, 2*day)}, nil, []string{"Very little"}},
		"tight":                   {[]model.Finding{f(model.Memory, model.Tight, 0), f(model.FDs, model.Growing, 90*day)}, nil, []string{"at any time", "90d, for file descriptors", "Raise the limit"}},
		"the last life's end":     {[]model.Finding{gauge}, killed, []string{"About 2h if this life goes like the last", "Roll back"}},
		"the same leak, slower":   {[]model.Finding{f(model.Heap, model.Leak, day)}, killed, []string{"About 1d until heap"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newView(Page{Status: model.Status{Time: noon, Started: noon.Add(-time.Hour), Findings: c.findings, Lives: c.lives}}).Brief
			inOrder(t, sentences(b.Left, b.LeftDetail, b.Do), c.want...)
		})
	}
}
