package report

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func render(t testing.TB, p Page) string {
	t.Helper()
	var b strings.Builder
	check(t, p.WriteHTML(&b))
	return b.String()
}

func entryOf(f model.Finding) describe.Entry {
	return describe.Entry{Finding: f, Now: noon, Seen: noon}
}

// ramp is the two hours up to noon, in n points.
func ramp(n int, from, to, ripple float64) []model.Point {
	points := make([]model.Point, n)
	for i := range points {
		part := float64(i) / float64(n-1)
		v := from + (to-from)*part + ripple*math.Sin(float64(i*i))/3
		points[i] = model.Point{Time: noon.Add(time.Duration((part - 1) * float64(2*time.Hour))), Low: v - ripple, Mean: v, High: v + ripple}
	}
	return points
}

// leaking rose from 100 to 500 in two hours, and so reaches 900 in two more.
func leaking() model.Finding {
	return model.Finding{
		Resource: model.FDs, Unit: model.Count, Verdict: model.Leak, Reason: "rose throughout the last 2h, by 200 an hour",
		Value: new(500.0), Limit: new(900.0), RatePerHour: new(200.0), Fitted: new(500.0), Onset: noon.Add(-2 * time.Hour),
		LimitAt: noon.Add(2 * time.Hour), LimitAtEarliest: noon.Add(90 * time.Minute), LimitAtLatest: noon.Add(150 * time.Minute),
		Suspects: []model.Suspect{{
			What: "TCP sockets to 127.0.0.1:8443", Growth: 371, Unit: model.Count, Share: 0.93,
			Function: "example.com/operator/probe.Check", File: "/src/operator/probe/check.go", Line: 88, Advice: "close the response body",
			Stack: []model.Frame{
				{Function: "net/http.Get", File: "net/http/client.go", Line: 452},
				{Function: "example.com/operator/probe.Check", File: "/src/operator/probe/check.go", Line: 88},
				{Function: "main.main", File: "/src/operator/main.go", Line: 31},
			},
		}},
	}
}

// samplePage has one of everything that a guard reports.
func samplePage() Page {
	const mib = 1 << 20
	fds, goroutines := leaking(), leaking()
	goroutines.Resource, goroutines.Limit, goroutines.LimitAt = model.Goroutines, nil, time.Time{}
	goroutines.Remark = "the scheduler is busy"
	goroutines.Suspects[0].What = "goroutines in net/http.(*persistConn).readLoop"
	return Page{
		Title: "operator",
		Status: model.Status{
			Time: noon, Started: noon.Add(-2 * time.Hour),
			Findings: []model.Finding{
				{Resource: model.Memory, Unit: model.Bytes, Verdict: model.Tight, Reason: "not leaking, but peaks at 92% of the limit; a limit of 192 MiB would leave room", Value: new(118.0 * mib), Limit: new(128.0 * mib), SuggestedLimit: new(192.0 * mib)},
				{Resource: model.Heap, Unit: model.Bytes, Verdict: model.Stable, Reason: "no lasting growth", Value: new(40.0 * mib)},
				fds, goroutines,
				{Resource: model.Threads, Unit: model.Count, Verdict: model.Learning, Value: new(9.0), Limit: new(10000.0)},
				{Resource: model.PIDs, Unit: model.Count, Verdict: model.Unavailable, Reason: "no cgroup is visible"},
			},
			Restart: &model.RestartDecision{State: model.RestartRefused, Resource: model.FDs, Reason: "3 restarts in the last 1h"},
			Lives: []model.Life{{
				Started: noon.Add(-6 * time.Hour), LastSeen: noon.Add(-2 * time.Hour), Ending: model.EndingAbrupt, Reason: "fds were at 99% of the limit",
				Findings: []model.Finding{fds}, Suspects: fds.Suspects, Bundle: "/var/run/leakguard/bundle-20260301T100000.000Z-abrupt-0123456789ab",
			}},
			Notes:  []string{"the evidence directory is on tmpfs"},
			Health: model.Health{Samples: 720, Bundles: 1},
		},
		History: map[string][]model.Point{
			"memory": ramp(120, 116*mib, 118*mib, 5*mib), "heap": ramp(120, 40*mib, 40*mib, 3*mib),
			"fds": ramp(120, 100, 500, 12), "goroutines": ramp(120, 100, 500, 20), "threads": ramp(120, 9, 9, 0),
		},
	}
}

// fleetPage is what the analysis of n recorded series gives, of which every hundredth leaks.
func fleetPage(n int) Page {
	p := Page{Title: "pods.csv", Status: model.Status{Time: noon}, History: map[string][]model.Point{}}
	for i := range n {
		f, points := model.Finding{Resource: model.FDs, Verdict: model.Stable, Value: new(100.0)}, ramp(200, 100, 100, 5)
		if i%100 == 99 {
			f, points = leaking(), ramp(200, 100, 500, 5)
			f.Suspects, f.LimitAt = nil, f.LimitAt.Add(-time.Duration(i)*time.Second)
		}
		f.Name = fmt.Sprintf(`process_open_fds{pod="widget-%d"}`, i)
		p.Status.Findings, p.History[f.Name] = append(p.Status.Findings, f), points
	}
	return p
}
