// Package notify turns findings into events and log lines. An [Announcer]
// decides what to say and when, and a [Dispatcher] delivers it.
package notify

import (
	"log/slog"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// A leak's warning waits up to longestHold for its line to be found, and
	// shortestHold in real time under any Speedup, since a trace is no faster.
	longestHold, shortestHold = 2 * time.Minute, 4 * time.Second
	// holdShare of the time to the limit is the most that it waits.
	holdShare = 0.25
	// maxSuspectEvents caps the suspects events of one leak.
	maxSuspectEvents = 3
	// spikeWarningInterval is the least time between two warnings of one resource's spike.
	spikeWarningInterval = time.Hour
)

// A Notice is an event with the level of its log line.
type Notice struct {
	Level slog.Level
	Event model.Event
	// WantsBundle is set when a cause is first reported, which is worth a bundle of evidence.
	WantsBundle bool
}

// An Announcer turns changes of verdict into notices: one warning for each cause,
// with its line where that can be had in time. It has no clock, I/O or goroutine.
type Announcer struct {
	speedup model.Speedup
	// resources has an entry for each state of a snapshot.
	resources []announced
	// order lists their indexes, with those that say most about a cause first, so that they carry its warning.
	order   []int
	notices []Notice
	// nextReminder is the earliest time to repeat the warnings that stand.
	nextReminder float64
}

// announced is what has been said of one resource.
type announced struct {
	verdict model.Verdict
	since   time.Time
	// warned is set if the verdict was logged as a warning.
	warned bool
	// held is a leak that is not yet announced, and will be by holdEnds.
	held     *model.Finding
	holdEnds float64
	// leak is the announced leak. It outlasts a spell of being unavailable.
	leak *model.Finding
	// reported are the firm first suspects that the leak has had, each of which is announced once.
	reported      []model.Suspect
	suspectEvents int
	// warnedTight and warnedSpike are the resources that the last such warnings named.
	warnedTight, warnedSpike model.Resource
	// nextSpike is the earliest time for another warning of a spike.
	nextSpike float64
}

// NewAnnouncer returns one for snapshots with the resources of first.
func NewAnnouncer(first *detect.Snapshot, speedup model.Speedup) *Announcer {
	a := &Announcer{speedup: speedup}
	for i := range first.States {
		a.resources, a.order = append(a.resources, announced{verdict: model.Learning}), append(a.order, i)
	}
	slices.SortStableFunc(a.order, func(i, j int) int { return model.CompareSpecific(first.States[i].Resource, first.States[j].Resource) })
	return a
}

// Changes returns the notices for the verdicts that changed in a snapshot. It holds new leaks back for [Announcer.Due].
func (a *Announcer) Changes(snap *detect.Snapshot, suspects model.Explanations) []Notice {
	a.notices = nil
	for i := range snap.States {
		r, verdict := &a.resources[i], snap.States[i].Verdict
		if r.held != nil && verdict != model.Leak {
			a.announceLeak(r)
		}
		if r.held != nil || verdict == r.verdict {
			continue
		}
		f := snap.Finding(i, suspects)
		if verdict == model.Leak {
			hold := max(shortestHold, a.speedup.Scale(longestHold))
			if !f.LimitAt.IsZero() {
				hold = min(hold, model.Seconds(holdShare*(snap.States[i].Result.LimitAt-snap.Time)))
			}
			r.held, r.holdEnds = &f, snap.Time+hold.Seconds()
			continue
		}
		if verdict != model.Unavailable {
			r.leak = nil
		}
		level, sameCause := a.level(snap, i)
		a.announceVerdict(r, Notice{level, model.Event{Finding: f, SameCause: sameCause}, verdict == model.Spike && level == slog.LevelWarn})
	}
	return a.notices
}

// Due returns the notices for the held leaks whose suspects are settled or whose time
// is up at now, and for lines that were found later. wait is the time until more is due.
// With a now of +Inf, nothing is held back.
func (a *Announcer) Due(snap *detect.Snapshot, suspects model.Explanations, settled bool, now float64) (notices []Notice, wait time.Duration) {
	a.notices, wait = nil, model.Forever
	for _, i := range a.order {
		r, leaking := &a.resources[i], snap.States[i].Verdict == model.Leak
		if r.held == nil {
			if leaking && r.leak != nil {
				a.announceSuspects(r, new(snap.Finding(i, suspects)))
			}
			continue
		}
		if leaking {
			r.held = new(snap.Finding(i, suspects))
		}
		_, examined := suspects[r.held.Resource]
		if left := model.Seconds(r.holdEnds - now); left > 0 && (!examined || !settled) {
			wait = min(wait, left)
		} else {
			a.announceLeak(r)
		}
	}
	return a.notices, wait
}

// level decides how loudly a verdict other than Leak is logged. If a warning is
// left out as a repeat, it also returns the resource for which that was given.
func (a *Announcer) level(snap *detect.Snapshot, i int) (slog.Level, model.Resource) {
	r, verdict := &a.resources[i], snap.States[i].Verdict
	wasLeak, lostGauge := r.verdict == model.Leak, verdict == model.Unavailable && i >= model.BuiltinCount
	// Memory, heap and offheap get into trouble together, and one warning does for all.
	if i == model.HeapIndex || i == model.OffheapIndex {
		r = &a.resources[model.MemoryIndex]
	}
	var repeats model.Resource
	switch {
	case verdict == model.Tight && r.warnedTight == "":
		r.warnedTight = snap.States[i].Resource
		return slog.LevelWarn, ""
	case verdict == model.Spike && snap.Time >= r.nextSpike:
		r.warnedSpike, r.nextSpike = snap.States[i].Resource, snap.Time+a.speedup.Scale(spikeWarningInterval).Seconds()
		return slog.LevelWarn, ""
	case verdict == model.Tight:
		repeats = r.warnedTight
	case verdict == model.Spike:
		repeats = r.warnedSpike
	}
	if verdict.Rising() || wasLeak || lostGauge {
		return slog.LevelInfo, repeats
	}
	return slog.LevelDebug, repeats
}

func (a *Announcer) announceVerdict(r *announced, n Notice) {
	n.Event.Kind, n.Event.Previous, r.verdict = model.EventVerdict, r.verdict, n.Event.Finding.Verdict
	r.since, r.warned = n.Event.Finding.VerdictSince, n.Level == slog.LevelWarn
	a.notices = append(a.notices, n)
}

func (a *Announcer) announceLeak(r *announced) {
	n := Notice{Level: slog.LevelInfo, Event: model.Event{Finding: *r.held, SameCause: a.sameCause(r.held)}}
	if n.Event.SameCause == "" {
		n.Level, n.WantsBundle = slog.LevelWarn, true
	}
	if r.leak == nil {
		r.reported, r.suspectEvents = nil, 0
	}
	r.held, r.leak = nil, r.held
	r.recordSuspect(r.leak)
	a.announceVerdict(r, n)
}

// announceSuspects announces a cause that was found after the warning.
func (a *Announcer) announceSuspects(r *announced, f *model.Finding) {
	if r.suspectEvents == maxSuspectEvents || !r.recordSuspect(f) {
		return
	}
	// A weak suspect that is only confirmed is no new cause.
	if was := r.leak.Suspects; len(was) == 0 || !was[0].SameCause(f.Suspects[0]) || detail(f, was[0]) < detail(f, f.Suspects[0]) {
		r.leak = nil
	}
	e := model.Event{Kind: model.EventSuspects, Finding: *f, SameCause: a.sameCause(f)}
	r.leak, r.suspectEvents = f, r.suspectEvents+1
	a.notices = append(a.notices, Notice{slog.LevelInfo, e, e.SameCause == ""})
}

// recordSuspect remembers a leak's first suspect, and reports whether it is firm and says more than all before it.
func (r *announced) recordSuspect(f *model.Finding) bool {
	if len(f.Suspects) == 0 || f.Suspects[0].Weak {
		return false
	}
	first := f.Suspects[0]
	news := detail(f, first) > namesNothing && !slices.ContainsFunc(r.reported, func(reported model.Suspect) bool {
		unplaced := reported.Function == "" && reported.Holder == nil
		// A census of cached objects and the walk of their informer see one thing.
		alike := detail(f, reported) == detail(f, first) || (first.Holder != nil && first.Holder.Informer)
		return detail(f, reported) >= detail(f, first) && (reported.SameCause(first) || (unplaced && alike))
	})
	// A holder's other lines are remembered too, in case the holder is lost for a while.
	const most = 16
	if len(r.reported) < most && (news || !slices.ContainsFunc(r.reported, func(reported model.Suspect) bool { return reported.Site() == first.Site() })) {
		r.reported = append(r.reported, first)
	}
	return news
}

// How much a suspect says of a cause.
const (
	namesNothing = iota
	namesLine
	namesHolder
	namesItems // that fill memory, such as the series of one metric
)

func detail(f *model.Finding, s model.Suspect) int {
	switch {
	case f.Unit == model.Bytes && s.Unit == model.Count:
		return namesItems
	case s.Holder != nil:
		return namesHolder
	case s.Function != "":
		return namesLine
	}
	return namesNothing
}

// sameCause returns the resource under which f's cause has been reported, if it has.
func (a *Announcer) sameCause(f *model.Finding) model.Resource {
	for _, i := range a.order {
		if other := a.resources[i].leak; other != nil && f.SameCause(*other) {
			return other.Resource
		}
	}
	return ""
}
