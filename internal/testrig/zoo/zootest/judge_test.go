package zootest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

const source = `package app

func leak() {
	open() //zoo:guilty
}

//zoo:innocent
func neighbour() {
	open()
}
`

// TestJudge shows that each check of the suite can fail.
func TestJudge(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "app.go"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	markers, err := ReadMarkers(dir)
	if err != nil {
		t.Fatal(err)
	}
	at := func(function string, line int) leakguard.Suspect {
		return leakguard.Suspect{What: "sockets to 127.0.0.1:80", Function: function, File: "/src/app.go", Line: line, Advice: "Close it."}
	}
	guilty, innocent := at("example.com/app.leak", 4), at("example.com/app.neighbour", 9)
	weak := guilty
	weak.Weak = true
	want := Leak{Resource: leakguard.FDs, What: "PEER", Advice: "close", Line: IfTraced}
	with := func(change func(*Leak)) []Leak {
		changed := want
		change(&changed)
		return []Leak{changed}
	}
	type suspects = []leakguard.Suspect
	for _, test := range []struct {
		name     string
		leaks    []Leak
		suspects suspects
		flat     []leakguard.Resource
		untraced bool
		fault    string
	}{
		{name: "right", leaks: []Leak{want}, suspects: suspects{guilty}},
		{name: "no line without a trace", leaks: []Leak{want}, suspects: suspects{at("", 0)}, untraced: true},
		{name: "no line", leaks: []Leak{want}, suspects: suspects{at("", 0)}, fault: "not at the guilty line"},
		{name: "next line", leaks: []Leak{want}, suspects: suspects{at("example.com/app.leak", 5)}, fault: "not at the guilty line"},
		{name: "library's file", leaks: []Leak{want}, suspects: suspects{at("net/http.Get", 4)}, fault: "not at the guilty line"},
		{name: "innocent second", leaks: []Leak{want}, suspects: suspects{guilty, innocent}, fault: "suspect 2 is innocent"},
		{name: "weak", leaks: []Leak{want}, suspects: suspects{weak}, fault: "is weak"},
		{name: "flat", leaks: []Leak{want}, suspects: suspects{guilty}, flat: []leakguard.Resource{leakguard.FDs}, fault: "is flat"},
		{name: "no suspect", leaks: []Leak{want}, fault: "no suspect"},
		{name: "false alarm", fault: "false alarm"},
		{name: "missed", leaks: with(func(l *Leak) { l.Resource = leakguard.Heap }), fault: "want a leak"},
		{name: "what", leaks: with(func(l *Leak) { l.What = "pipes" }), suspects: suspects{guilty}, fault: "does not match"},
		{name: "advice", leaks: with(func(l *Leak) { l.Advice = "stop" }), suspects: suspects{guilty}, fault: "no advice"},
		{name: "share", leaks: with(func(l *Leak) { l.Share = 0.5 }), suspects: suspects{guilty}, fault: "explains less"},
		{name: "late", leaks: with(func(l *Leak) { l.Within = time.Hour }), suspects: suspects{guilty}, fault: "want within"},
		{name: "forecast", leaks: with(func(l *Leak) { l.Forecast = true }), suspects: suspects{guilty}, fault: "most of the life"},
	} {
		t.Run(test.name, func(t *testing.T) {
			start := time.Now()
			finding := leakguard.Finding{Resource: leakguard.FDs, Verdict: leakguard.Leak, Suspects: test.suspects}
			run := trial{markers: markers, speedup: 100, traced: !test.untraced, Transcript: Transcript{
				Peer:   "127.0.0.1:80",
				Events: []leakguard.Event{{Kind: leakguard.EventVerdict, Time: start.Add(time.Minute), Finding: finding}},
				Status: leakguard.Status{Started: start, Findings: []leakguard.Finding{finding}},
			}}
			err := Answer{Leaks: test.leaks, Flat: test.flat}.judge(run)
			if (err == nil) != (test.fault == "") || err != nil && !strings.Contains(err.Error(), test.fault) {
				t.Errorf("got %v, want the fault %q", err, test.fault)
			}
		})
	}
}
