package report

import (
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	// maxCalmShown is a guard's resources and a few gauges. With more calm
	// findings than that, they are folded away behind those that matter.
	maxCalmShown = 12
	// maxDescriptorGroups is as many as anyone reads. The bundle has them all.
	maxDescriptorGroups = 10
)

// A view is a page worked out for the template, which then only lays it out.
type view struct {
	Page
	Policy   string
	CSS      template.CSS
	Headline string
	Watched  string
	Notices  []notice
	Urgent   []findingView
	Calm     []findingView
	FoldCalm bool
	// Named is set for recorded series, whose names need more room.
	Named  bool
	Causes []*causeCard
	Lives  []lifeView
	Tables []table
}

type notice struct{ Class, Title, Text string }

type findingView struct {
	leakguard.Finding
	// ID is that of its card, if it has anything to show on one.
	ID              string
	Title, Sentence string
	Badge           badge
	Figures         []figure
	Chart           *chart
	// Outlook says when the limit comes.
	Outlook string
	Cause   *causeMention
}

type lifeView struct {
	leakguard.Life
	How, Lasted, Sentence string
	Urgent                []findingView
	Causes                []*causeCard
}

type table struct {
	Title string
	Rows  []figure
}

func newView(p Page) view {
	v := view{Page: p, Policy: Policy(), CSS: template.CSS(stylesheet()), Notices: notices(p)}
	v.Title = strings.TrimPrefix(v.Title, "leakguard ") // the page says that itself
	if s := p.Status; !s.Started.IsZero() && s.Time.After(s.Started) {
		v.Watched = human.Duration(s.Time.Sub(s.Started))
	}

	findings := byUrgency(p.Status.Findings)
	causes := causeList{prefix: "suspect"}
	for i := range findings {
		f := &findings[i]
		points := drawable(p.History[key(f.Finding)])
		now := latestSample(f.Finding, points, p.Status.Time)
		if f.Figures, f.Chart = figures(f.Finding, now), newChart(f.Finding, points, now); f.Figures != nil || f.Chart != nil {
			f.ID = fmt.Sprint("finding-", i+1)
		}
		f.Outlook = outlook(f.Finding, now)
		v.Named = v.Named || f.Name != ""
	}
	causes.addAll(findings)
	v.Headline, v.Causes = headline(findings), causes.cards
	v.Urgent, v.Calm = splitCalm(findings)
	v.FoldCalm = len(v.Calm) > maxCalmShown

	for i, l := range slices.Backward(p.Status.Lives) {
		v.Lives = append(v.Lives, newLifeView(l, i))
	}
	if p.Bundle != nil {
		v.Tables = bundleTables(p.Bundle, p.Status)
	}
	return v
}

// byUrgency sorts by verdict, and then by how soon the limit comes.
func byUrgency(findings []leakguard.Finding) []findingView {
	views := make([]findingView, len(findings))
	for i, f := range findings {
		views[i] = findingView{Finding: f, Title: title(f), Sentence: sentence(f.Reason), Badge: badgeOf(f.Verdict)}
	}
	due := func(f findingView) time.Time {
		if f.LimitAt.IsZero() || f.Badge.rank >= rankCalm {
			return time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
		}
		return f.LimitAt
	}
	slices.SortStableFunc(views, func(a, b findingView) int {
		return cmp.Or(cmp.Compare(a.Badge.rank, b.Badge.rank), due(a).Compare(due(b)))
	})
	return views
}

func splitCalm(findings []findingView) (urgent, calm []findingView) {
	n, _ := slices.BinarySearchFunc(findings, rankCalm, func(f findingView, rank int) int { return cmp.Compare(f.Badge.rank, rank) })
	return findings[:n], findings[n:]
}

// latestSample is the moment that a finding describes. That of a recorded
// series can be long before the status's, if it ended before the others.
func latestSample(f leakguard.Finding, points []leakguard.Point, status time.Time) time.Time {
	if len(points) == 0 {
		return status
	}
	last := points[len(points)-1].Time
	stretch := last.Sub(points[max(len(points)-2, 0)].Time)
	if status.Before(last) || f.Name != "" && status.Sub(last) > 2*stretch {
		return last
	}
	return status
}

func notices(p Page) []notice {
	var out []notice
	if b := p.Bundle; b != nil && b.Record != nil && b.Record.Ending == "" {
		n := notice{"alarm", "Ended abruptly", "The process was killed, crashed, or exited without stopping the guard. This is its last record."}
		if b.Manifest.Reason == "" {
			n = notice{"quiet", "No ending recorded", "The process was still running when it wrote this record."}
		}
		out = append(out, n)
	}
	if r := p.Status.Restart; r != nil {
		n := notice{"warn", "Restart: " + string(r.State), sentence(r.Reason)}
		switch r.State {
		case leakguard.RestartPending:
			n.Title = "A restart is pending"
			if !r.Deadline.IsZero() {
				n.Text += " It begins by " + stamp(r.Deadline) + "."
			}
		case leakguard.RestartLeaving:
			n.Class, n.Title = "alarm", "Restarting"
		case leakguard.RestartRefused:
			n.Class, n.Title = "alarm", "A restart was refused"
		case leakguard.RestartDryRun:
			n.Title = "Dry run: the guard would have restarted"
		}
		if r.Unpermitted {
			n.Text += " It went ahead at its deadline, without the application's permission."
		}
		out = append(out, n)
	}
	return out
}

func newLifeView(l leakguard.Life, index int) lifeView {
	v := lifeView{Life: l, How: cmp.Or(string(l.Ending), "Ended"), Sentence: sentence(l.Reason)}
	switch l.Ending {
	case leakguard.EndingStopped:
		v.How = "Stopped cleanly"
	case leakguard.EndingRestart:
		v.How = "Restarted by the guard"
	case leakguard.EndingAbrupt:
		v.How = "Ended abruptly"
	}
	if !l.Started.IsZero() && l.LastSeen.After(l.Started) {
		v.Lasted = human.Duration(l.LastSeen.Sub(l.Started))
	}
	v.Urgent, _ = splitCalm(byUrgency(l.Findings))
	causes := causeList{prefix: fmt.Sprint("life-", index+1, "-suspect")}
	for _, s := range l.Suspects {
		causes.add(s, "")
	}
	v.Causes = causes.cards
	return v
}

func bundleTables(b *evidence.Contents, status leakguard.Status) []table {
	var sites, descriptors, limits, build, skipped []figure
	if b.Record != nil {
		for _, s := range b.Record.HeapSites {
			sites = append(sites, figure{s.Function, human.Bytes(s.Bytes), place(s.File, s.Line)})
		}
	}
	for _, c := range b.Descriptors[:min(len(b.Descriptors), maxDescriptorGroups)] {
		descriptors = append(descriptors, figure{Label: c.Group, Value: amount(float64(c.N), leakguard.Count)})
	}
	for _, name := range slices.Sorted(maps.Keys(b.Limits)) {
		f, _ := status.Finding(leakguard.Resource(strings.TrimPrefix(name, "budget:")))
		if name == "GOMEMLIMIT" {
			f.Unit = leakguard.Bytes
		}
		limits = append(limits, figure{Label: name, Value: amount(b.Limits[name], f.Unit)})
	}
	for _, row := range [][2]string{
		{"Program", b.Build.Path}, {"Version", b.Build.Version}, {"Revision", b.Build.Settings["vcs.revision"]}, {"Go", b.Build.GoVersion},
	} {
		if row[1] != "" {
			build = append(build, figure{Label: row[0], Value: row[1]})
		}
	}
	for _, s := range b.Manifest.Skipped {
		skipped = append(skipped, figure{Label: s})
	}
	return slices.DeleteFunc([]table{
		{"Largest allocation sites", sites}, {"Open descriptors", descriptors}, {"Limits and settings", limits},
		{"Build", build}, {"Left out of the bundle", skipped},
	}, func(t table) bool { return len(t.Rows) == 0 })
}
