package leaktest

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/human"
)

const (
	// The search for the line goes in rounds, each long enough for blame to take
	// a census, and ends after mostRounds whatever it has found.
	round      = 110 * time.Millisecond
	mostRounds = 20
	// itemsPerRound is how many descriptors or goroutines a round should leak,
	// and samplesPerRound how many samples of the heap profile.
	itemsPerRound, samplesPerRound = 10, 64
	// cheap is a heap leak that can be left to grow several times as large.
	cheap = 32 << 20
	// speedup takes blame's times from minutes to its shortest.
	speedup = 10000
)

func name(resource int) string { return [resources]string{"fds", "goroutines", "heap"}[resource] }

// explain goes on calling the function while blame watches.
func (s *soak) explain(leaks []leak, modules []string) blame.Report {
	var situation blame.Situation
	var targets []blame.Target
	perRound := 1
	for _, l := range leaks {
		need := float64(s.calls) / mostRounds
		switch {
		case l.resource != heap:
			need = itemsPerRound / l.perCall
		case len(leaks) == 1 && l.perCall*float64(s.calls) < cheap:
			need *= 4 // a map or slice shows only over several of its steps
		}
		perRound = max(perRound, int(min(need, float64(s.calls)/judged)))
	}
	for _, l := range leaks {
		targets = append(targets, blame.Target{Resource: name(l.resource), Leak: true, Rate: l.perCall * float64(perRound) / round.Seconds()})
	}
	if last := leaks[len(leaks)-1]; last.resource == heap {
		// The usual profile has one sample in 512 KiB, more than a test may leak in all.
		defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
		runtime.MemProfileRate = int(max(1, min(last.perCall*float64(perRound)/samplesPerRound, 512<<10)))
		// A full cache seems to grow while its entries are replaced by sampled ones.
		for began, until := time.Now(), s.calls*3/2; len(leaks) == 1 && s.calls < until && time.Since(began) < defaultDuration/2; {
			if !s.call(1) {
				break
			}
		}
	}

	investigator := blame.New(blame.Config{Process: s.process, Modules: modules, Speedup: speedup})
	defer investigator.Close()
	ctx := s.t.Context()
	report := investigator.Step(ctx, situation)
	situation.Targets = targets
	for range mostRounds {
		// Blame compares rates, so the calls are spread evenly over the round.
		began := time.Now()
		for i := range perRound {
			if time.Since(s.began) > s.timeLeft/4*3 || !s.call(1) {
				return report
			}
			time.Sleep(round*time.Duration(i+1)/time.Duration(perRound) - time.Since(began))
		}
		runtime.GC()
		report = investigator.Step(ctx, situation)
		found := !slices.ContainsFunc(targets, func(t blame.Target) bool { return len(report.Suspects[t.Resource]) == 0 })
		if report.Settled && found {
			break
		}
	}
	return report
}

// describe writes the failure. The suspects at one line are told as one.
func describe(calls int, cutShort bool, leaks []leak, report blame.Report) string {
	var rates []string
	var stories [][]blame.Suspect
	for _, l := range leaks {
		rates = append(rates, [resources]string{
			fds:        counted(l.perCall, "descriptor"),
			goroutines: counted(l.perCall, "goroutine"),
			heap:       human.Bytes(l.perCall) + " of heap",
		}[l.resource])
		for rank, s := range report.Suspects[name(l.resource)] {
			if rank > 0 && s.Weak {
				continue
			}
			i := slices.IndexFunc(stories, func(story []blame.Suspect) bool {
				return s.Function != "" && story[0].File == s.File && story[0].Line == s.Line
			})
			if i < 0 {
				i, stories = len(stories), append(stories, nil)
			}
			stories[i] = append(stories[i], s)
		}
	}

	var b strings.Builder
	fmt.Fprintf(&b, "leak: each call leaves %s (still growing after %d calls)\n", strings.Join(rates, ", "), calls)
	for _, story := range stories {
		describeStory(&b, story)
	}
	if len(stories) == 0 {
		b.WriteString("\nNo suspect was found.\n")
	}
	for _, note := range report.Notes {
		fmt.Fprintf(&b, "\nNote: %s.\n", note)
	}
	if cutShort {
		fmt.Fprintf(&b, "\nNote: time ran out after %d calls, so a faster machine may give another verdict.\n", calls)
	}
	b.WriteString("\nIf this is a pool or cache that is still filling, raise leaktest.Options.Calls.")
	return b.String()
}

func counted(n float64, noun string) string {
	amount := human.Amount(n, false)
	if amount != "1" {
		noun += "s"
	}
	return amount + " " + noun
}

func describeStory(b *strings.Builder, story []blame.Suspect) {
	first := story[0]
	if first.Function == "" {
		b.WriteString("\nat an unknown line")
	} else {
		fmt.Fprintf(b, "\n%s:%d: %s", first.File, first.Line, first.Function)
	}
	if !slices.ContainsFunc(story, func(s blame.Suspect) bool { return !s.Weak }) {
		b.WriteString(" (weak evidence)")
	}
	b.WriteString("\n")
	for _, s := range story {
		fmt.Fprintf(b, "    %s\n", human.Text(s.What))
	}
	if first.Advice != "" {
		fmt.Fprintf(b, "    advice: %s\n", first.Advice)
	}
	// The callers tell which use of a shared helper leaks.
	at := slices.Index(first.Stack, blame.Frame{Function: first.Function, File: first.File, Line: first.Line})
	for _, f := range first.Stack[at+1:] {
		if at < 0 || strings.Contains(f.Function, "/leakguard/leaktest.") {
			break
		}
		fmt.Fprintf(b, "    called from %s (%s:%d)\n", f.Function, f.File, f.Line)
	}
}
