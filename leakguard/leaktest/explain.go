package leaktest

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

const (
	// The search for the line goes in rounds, each long enough for blame to take
	// a census, and ends after mostRounds whatever it has found.
	round      = 110 * time.Millisecond
	mostRounds = 20
	// itemsPerRound is how many descriptors or goroutines a round should leak,
	// and samplesPerRound how many samples of the heap profile.
	itemsPerRound, samplesPerRound = 10, 64
	// smallHeapLeak is a heap leak that can be left to grow several times as large.
	smallHeapLeak = 32 << 20
	// otherSuspectShare is the share of the growth from which a suspect other than the first is reported.
	otherSuspectShare = 0.1
	// speedup takes blame's times from minutes to its shortest.
	speedup = 10000
)

func name(resource int) model.Resource {
	return [resources]model.Resource{model.FDs, model.Goroutines, model.Heap}[resource]
}

// explain looks for the causes of the leaks.
func (s *soak) explain(leaks []leak, modules []string) blame.Report {
	last := leaks[len(leaks)-1]
	if last.resource != heap {
		return s.investigate(leaks, modules)
	}
	if s.survey.off != nil {
		report := s.investigate(leaks, modules)
		report.Notes = append(report.Notes, "the test framework's buffers, bounded caches and accepted holders count too, as the heap was not walked: "+s.survey.off.Error())
		return report
	}
	// Blame would name the exempt holders, so if those grow much the survey names the others.
	from, to := s.points[len(s.points)-1-judgedSteps], s.points[len(s.points)-1]
	if to.exempt-from.exempt < otherSuspectShare*last.perCall*float64(to.calls-from.calls) {
		report := s.investigate(leaks, modules)
		// On a slow machine blame's rounds end before its walks. The survey has made its own already.
		if found := report.Found[model.Heap].Suspects; len(leaks) == 1 && len(found) > 0 && found[0].Holder == nil {
			if holders := s.growingHolders(last); len(holders) > 0 && holders[0].Function != "" {
				report.Found[model.Heap] = model.Explanation{Suspects: holders}
			}
		}
		return report
	}
	holders := s.growingHolders(last)
	if len(leaks) == 1 && len(holders) == 0 {
		report := s.investigate(leaks, modules)
		report.Notes = append(report.Notes, "a test framework's buffer, a bounded cache or an accepted holder may be among the suspects, but is not counted")
		return report
	}
	report := blame.Report{Found: model.Explanations{}}
	if len(leaks) > 1 {
		others := s.investigate(leaks[:len(leaks)-1], modules)
		maps.Copy(report.Found, others.Found)
		report.Notes = others.Notes
	}
	report.Found[model.Heap] = model.Explanation{Suspects: holders}
	return report
}

// growingHolders makes a few more calls, for the heap profile to sample, and returns the holders that keep growing.
func (s *soak) growingHolders(l leak) []model.Suspect {
	calls := max(fewestCalls, s.calls/mostRounds)
	defer sampleHeap(l.perCall * float64(calls))()
	for range calls {
		if s.isLate() || !s.call(1) {
			break
		}
	}
	runtime.GC()
	return s.survey.suspects(l.perCall * float64(s.calls))
}

// sampleHeap has the heap profile take samplesPerRound samples of so many bytes.
// The usual profile has one sample in 512 KiB, more than a test may leak in all.
func sampleHeap(bytes float64) (restore func()) {
	usual := runtime.MemProfileRate
	runtime.MemProfileRate = int(max(1, min(bytes/samplesPerRound, 512<<10)))
	return func() { runtime.MemProfileRate = usual }
}

// isLate reports whether the rest of the test's time is needed to fail it.
func (s *soak) isLate() bool { return time.Since(s.began) > s.timeLeft/4*3 }

// investigate goes on calling the function while blame watches.
func (s *soak) investigate(leaks []leak, modules []string) blame.Report {
	var situation blame.Situation
	rises := blame.Rises{}
	perRound := 1
	for _, l := range leaks {
		need := float64(s.calls) / mostRounds
		switch {
		case l.resource != heap:
			need = itemsPerRound / l.perCall
		case len(leaks) == 1 && l.perCall*float64(s.calls) < smallHeapLeak:
			need *= 4 // a map or slice shows only over several of its steps
		}
		perRound = max(perRound, int(min(need, float64(s.calls)/judgedSteps)))
	}
	for _, l := range leaks {
		rises[name(l.resource)] = source.Rise{Leak: true, Rate: l.perCall * float64(perRound) / round.Seconds()}
	}
	if last := leaks[len(leaks)-1]; last.resource == heap {
		defer sampleHeap(last.perCall * float64(perRound))()
		// A full cache seems to grow while its entries are replaced by sampled ones.
		for began, until := time.Now(), s.calls*3/2; len(leaks) == 1 && s.calls < until && time.Since(began) < defaultDuration/2; {
			if !s.call(1) {
				break
			}
		}
	}

	var holders model.HolderSearch
	if mayWalk() {
		holders = heapwalk.Search{}
	}
	process := self.Open(holders)
	defer process.Close()
	investigator := blame.New(blame.Config{Target: process, Modules: modules, Speedup: speedup, Walks: source.Walks{Duty: 1}})
	defer investigator.Close()
	ctx := context.Background() // the TB of older releases of Ginkgo has no Context
	report := investigator.Step(ctx, situation)
	situation.Rises = rises
	for range mostRounds {
		// Blame compares rates, so the calls are spread evenly over the round.
		began := time.Now()
		for i := range perRound {
			if s.isLate() || !s.call(1) {
				return report
			}
			time.Sleep(round*time.Duration(i+1)/time.Duration(perRound) - time.Since(began))
		}
		runtime.GC()
		report = investigator.Step(ctx, situation)
		found := !slices.ContainsFunc(leaks, func(l leak) bool { return len(report.Found[name(l.resource)].Suspects) == 0 })
		if report.Settled && found {
			break
		}
	}
	return report
}

// describe writes the failure. The suspects at one line are given as one.
func describe(calls int, cutShort bool, leaks []leak, report blame.Report) string {
	var rates []string
	var suspects []model.Suspect
	for _, l := range leaks {
		rates = append(rates, [resources]string{
			fds:        counted(l.perCall, "descriptor"),
			goroutines: counted(l.perCall, "goroutine"),
			heap:       human.Bytes(l.perCall) + " of heap",
		}[l.resource])
		for rank, s := range report.Found[name(l.resource)].Suspects {
			if rank == 0 || s.Share >= otherSuspectShare {
				suspects = append(suspects, s)
			}
		}
	}

	var b strings.Builder
	fmt.Fprintf(&b, "leak: each call leaves %s (still growing after %d calls)\n", strings.Join(rates, ", "), calls)
	for _, cause := range model.GroupByCause(suspects, func(s model.Suspect) model.Suspect { return s }) {
		describeCause(&b, cause)
	}
	if len(suspects) == 0 {
		b.WriteString("\nNo suspect was found.\n")
	}
	for _, note := range report.Notes {
		fmt.Fprintf(&b, "\nNote: %s.\n", note)
	}
	if cutShort {
		fmt.Fprintf(&b, "\nNote: time ran out after %d calls, so a faster machine may give another verdict.\n", calls)
	}
	b.WriteString("\nIf this is a pool or cache that is still filling, raise leaktest.Options.Calls, or name its holder in Options.Accept.")
	return b.String()
}

func counted(n float64, noun string) string {
	amount := human.Amount(n, false)
	if amount != "1" {
		noun += "s"
	}
	return amount + " " + noun
}

func describeCause(b *strings.Builder, cause []model.Suspect) {
	first := cause[0]
	if first.Function == "" {
		b.WriteString("\nat an unknown line")
	} else {
		fmt.Fprintf(b, "\n%s:%d: %s", first.File, first.Line, first.Function)
	}
	if !slices.ContainsFunc(cause, func(s model.Suspect) bool { return !s.Weak }) {
		b.WriteString(" (weak evidence)")
	}
	b.WriteString("\n")
	for _, s := range cause {
		fmt.Fprintf(b, "    %s\n", human.Text(s.What))
	}
	if h := first.Holder; h != nil {
		fmt.Fprintf(b, "    held through %s\n", human.Text(strings.Join(h.Path, " → ")))
	}
	if first.Advice != "" {
		fmt.Fprintf(b, "    advice: %s\n", first.Advice)
	}
	// The callers tell which use of a shared helper leaks.
	at := slices.Index(first.Stack, first.Site())
	for _, f := range first.Stack[at+1:] {
		if at < 0 || strings.Contains(f.Function, "/leakguard/leaktest.") {
			break
		}
		fmt.Fprintf(b, "    called from %s (%s:%d)\n", f.Function, f.File, f.Line)
	}
}
