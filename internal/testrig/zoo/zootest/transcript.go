// Package zootest runs the zoo's command, and judges what the guard said.
package zootest

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
	"github.com/leakguard/go-leakguard/leakguard"
)

// Full reports whether the whole matrix was asked for, with its controls and repeats.
func Full() bool { return os.Getenv("LEAKGUARD_E2E_FULL") == "1" }

// Runs returns how often the full suite repeats a case: usual, unless LEAKGUARD_E2E_RUNS gives another number.
func Runs(usual int) int {
	if n, err := strconv.Atoi(os.Getenv("LEAKGUARD_E2E_RUNS")); err == nil && n > 0 {
		return n
	}
	return usual
}

// A Transcript is the output of one run of the zoo's command.
type Transcript struct {
	Started    time.Time
	Peer, Dump string
	// Progress is the last that was printed.
	Progress zoo.Progress
	Events   []leakguard.Event
	// Status is zero if the program was killed or had no guard.
	Status leakguard.Status
	// Log is the standard error.
	Log string
}

// Parse reads a run's output. A last line that was cut short by a kill is ignored.
func Parse(stdout, stderr string) (Transcript, error) {
	t := Transcript{Log: stderr}
	for text := range strings.Lines(stdout) {
		if !strings.HasSuffix(text, "\n") {
			break
		}
		var line zoo.Line
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			return t, fmt.Errorf("output line %q: %w", text, err)
		}
		switch {
		case !line.Started.IsZero():
			t.Started = line.Started
		case line.Peer != "":
			t.Peer = line.Peer
		case line.Dump != "":
			t.Dump = line.Dump
		case line.Progress != nil:
			t.Progress = *line.Progress
		case line.Event != nil:
			t.Events = append(t.Events, *line.Event)
		case line.Status != nil:
			t.Status = *line.Status
		}
	}
	return t, nil
}

// Of returns the events of one kind.
func (t Transcript) Of(kind leakguard.EventKind) []leakguard.Event {
	var events []leakguard.Event
	for _, e := range t.Events {
		if e.Kind == kind {
			events = append(events, e)
		}
	}
	return events
}

// Called returns the events that gave a verdict to any resource.
func (t Transcript) Called(v leakguard.Verdict) []leakguard.Event {
	var events []leakguard.Event
	for _, e := range t.Of(leakguard.EventVerdict) {
		if e.Finding.Verdict == v {
			events = append(events, e)
		}
	}
	return events
}

// Story tells the run for a test's log: the events in story time, the last findings, and the log.
func (t Transcript) Story(speedup float64) string {
	var b strings.Builder
	for _, e := range t.Events {
		fmt.Fprintf(&b, "%5.1fm %s: %s\n", storyTime(e.Time.Sub(t.Started), speedup).Minutes(), e.Kind, e.Message)
	}
	fmt.Fprintf(&b, "last seen in minute %d\n", t.Progress.Minute)
	for _, f := range t.Status.Findings {
		fmt.Fprintf(&b, "%s is %s: %s\n", f.Resource, f.Verdict, f.Reason)
		for _, s := range f.Suspects {
			fmt.Fprintf(&b, "\t%s\n", describe(s))
		}
	}
	for _, note := range t.Status.Notes {
		fmt.Fprintf(&b, "note: %s\n", note)
	}
	return b.String() + t.Log
}

func storyTime(d time.Duration, speedup float64) time.Duration {
	return time.Duration(float64(d) * speedup)
}

func describe(s leakguard.Suspect) string {
	return fmt.Sprintf("%q at %s %s:%d (growth %.0f, share %.2f, weak %t, advice %q)",
		s.What, s.Function, s.File, s.Line, s.Growth, s.Share, s.Weak, s.Advice)
}
