package zootest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/leakguard"
)

// An Answer is what the guard must say about a case.
type Answer struct {
	Case string
	// Leaks are the resources that must end as leaks. If there is none, no
	// resource may be called a leak at any time.
	Leaks []Leak
	// Flat are resources that must never be called leaks, although others are.
	Flat []leakguard.Resource
	// Innocent is a pattern that no suspect of a leak may match. Nor may one be
	// in a function that is marked innocent.
	Innocent string
	// Guest, if set, has the limits that the case runs under in the guest.
	Guest *vm.Config
	// Length is the longest story: 2 hours by default.
	Length time.Duration
	// Also names the variants besides "plain" that the short suite runs. The
	// full one runs every leak in all of them.
	Also []string
}

// A Leak is the right answer for one resource. Its patterns are regular
// expressions that ignore case, and in them PEER is the server's address.
type Leak struct {
	Resource leakguard.Resource
	// What and Advice are patterns for the first suspect.
	What, Advice string
	// Reason is a pattern for the finding's reason.
	Reason string
	// Line says when the first suspect must be at a guilty line.
	Line LineRule
	// Share is the least part of the growth that the first suspect must explain.
	Share float64
	// Within, if set, is the story time by which the verdict must come.
	Within time.Duration
	// Forecast is set if the verdict must come with a time to the limit, and with most of the life left.
	Forecast bool
}

// A LineRule says when a line can be known.
type LineRule int

// The rules.
const (
	// Always is for a line that a profile shows.
	Always LineRule = iota
	// IfTraced is for one that only the execution trace shows.
	IfTraced
	// Optional is for a suspect that is not a line.
	Optional
)

// A trial is a run to be judged.
type trial struct {
	Transcript
	markers Markers
	speedup float64
	traced  bool
}

// judge returns everything that is wrong with a run.
func (a Answer) judge(t trial) error {
	if len(t.Status.Findings) == 0 {
		return errors.New("no final status")
	}
	var faults []error
	if len(a.Leaks) == 0 {
		faults = append(faults, t.judgeHealthy())
	}
	for _, want := range a.Leaks {
		if err := want.judge(t); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", want.Resource, err))
		}
	}
	findings := slices.Clone(t.Status.Findings)
	for _, e := range t.Events {
		findings = append(findings, e.Finding)
	}
	for _, f := range findings {
		if f.Verdict == leakguard.Leak && slices.Contains(a.Flat, f.Resource) {
			faults = append(faults, fmt.Errorf("%s is flat, but was called a leak", f.Resource))
		}
		for rank, s := range f.Suspects {
			if f.Verdict == leakguard.Leak && (t.markers.Innocent(s) || a.Innocent != "" && t.matches(a.Innocent, s.What)) {
				faults = append(faults, fmt.Errorf("%s: suspect %d is innocent: %s", f.Resource, rank+1, describe(s)))
			}
		}
	}
	return errors.Join(faults...)
}

// judgePromptness wants each leak's line told within a third of the time from its verdict to the nearest limit.
// Where none is in sight yet, the process is taken to have only as long again as the verdict took.
func (a Answer) judgePromptness(t trial, logf func(string, ...any)) error {
	var limitAt time.Time
	for _, f := range t.Status.Findings {
		if !f.LimitAt.IsZero() && (limitAt.IsZero() || f.LimitAt.Before(limitAt)) {
			limitAt = f.LimitAt
		}
	}
	for _, want := range a.Leaks {
		told := t.toldOf(want.Resource)
		i := slices.IndexFunc(told, func(e leakguard.Event) bool { return want.judgeSuspect(t, e.Finding) == nil })
		if i < 0 {
			return fmt.Errorf("%s: no event gave the line", want.Resource)
		}
		verdict := told[0].Finding.VerdictSince
		took, had := told[i].Time.Sub(verdict), limitAt.Sub(verdict)
		if limitAt.IsZero() {
			had = verdict.Sub(t.Status.Started)
		}
		logf("%s: the line came %v after the verdict, of the %v to the limit", want.Resource, took.Round(time.Second/10), had.Round(time.Second))
		if took > had/3 {
			return fmt.Errorf("%s: the line came too late", want.Resource)
		}
	}
	return nil
}

func (t trial) judgeHealthy() error {
	if alarms := t.Called(leakguard.Leak); len(alarms) > 0 {
		return fmt.Errorf("false alarm: %s", alarms[0].Message)
	}
	for _, f := range t.Status.Findings {
		// A guard that never made up its mind has not passed.
		if f.Verdict == leakguard.Leak || f.Verdict == leakguard.Learning {
			return fmt.Errorf("%s ends as %s", f.Resource, f.Verdict)
		}
	}
	return nil
}

func (want Leak) judge(t trial) error {
	final, _ := t.Status.Finding(want.Resource)
	if final.Verdict != leakguard.Leak {
		return fmt.Errorf("ends as %q, want a leak", final.Verdict)
	}
	if !t.matches(want.Reason, final.Reason) {
		return fmt.Errorf("the reason %q does not match %q", final.Reason, want.Reason)
	}
	if err := want.judgeSuspect(t, final); err != nil {
		return fmt.Errorf("in the final status: %w", err)
	}

	told := t.toldOf(want.Resource)
	if len(told) == 0 {
		return errors.New("no event told of the leak")
	}
	if err := want.judgeSuspect(t, told[len(told)-1].Finding); err != nil {
		return fmt.Errorf("in the last event: %w", err)
	}
	first := told[0]
	age := first.Time.Sub(t.Status.Started)
	if after := storyTime(age, t.speedup); want.Within > 0 && after > want.Within {
		return fmt.Errorf("called after %v, want within %v", after.Round(time.Minute), want.Within)
	}
	// The life is measured by the level, since the forecast rightly follows the peaks of a scrape.
	if f := first.Finding; want.Forecast && (f.LimitAt.IsZero() || *f.Fitted >= *f.Limit/2) {
		return fmt.Errorf("called as %q, want a forecast and most of the life left", first.Message)
	}
	return nil
}

// toldOf returns the warnings of a resource's leak, and their corrections.
func (t trial) toldOf(r leakguard.Resource) []leakguard.Event {
	return slices.DeleteFunc(slices.Clone(t.Events), func(e leakguard.Event) bool {
		return e.Kind != leakguard.EventVerdict && e.Kind != leakguard.EventSuspects ||
			e.Finding.Resource != r || e.Finding.Verdict != leakguard.Leak
	})
}

func (want Leak) judgeSuspect(t trial, f leakguard.Finding) error {
	if len(f.Suspects) == 0 {
		return errors.New("no suspect")
	}
	s := f.Suspects[0]
	// Without a trace, a cause that only a trace shows needs just its census's name.
	whole := t.traced || want.Line != IfTraced
	var fault string
	switch {
	case !t.matches(want.What, s.What):
		fault = fmt.Sprintf("does not match %q", want.What)
	case whole && want.Line != Optional && !t.markers.Guilty(s):
		fault = "is not at the guilty line"
	case whole && !t.matches(want.Advice, s.Advice):
		fault = fmt.Sprintf("has no advice that matches %q", want.Advice)
	case whole && s.Share < want.Share:
		fault = fmt.Sprintf("explains less than %.2f of the growth", want.Share)
	case s.Weak:
		fault = "is weak"
	default:
		return nil
	}
	return fmt.Errorf("the first suspect %s: %s", fault, describe(s))
}

func (t trial) matches(pattern, text string) bool {
	pattern = strings.ReplaceAll(pattern, "PEER", regexp.QuoteMeta(t.Peer))
	return regexp.MustCompile("(?i)" + pattern).MatchString(text)
}
