package blame

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// slowCensusWait is how long a step waits for a slow census. One that takes
// longer is collected by a later step, and holds up nothing else.
const slowCensusWait = 20 * time.Millisecond

// A scheduledSource is a source with the state of its censuses.
type scheduledSource struct {
	source.Source
	// note says why the last census was not taken.
	note string

	// A slow census has a pace and an account of its own. pending is nil unless one is being taken.
	account *allowance.Account
	// progress says what the search is waiting for.
	progress   string
	pending    chan slowResult
	cancel     context.CancelFunc
	due        time.Duration
	conclusive bool
}

type slowResult struct {
	census       *source.Census
	err          error
	cost, lasted time.Duration
	baseline     bool
}

// takeDueCensuses takes a round of censuses, if it is time and there is processor time for it.
func (v *Investigator) takeDueCensuses(ctx context.Context) {
	if v.clock() >= v.pace.censusDue && !v.censuses.Overdrawn() {
		v.takeRound(ctx, false)
	}
}

// untilNextRound returns when to try for it, and says so if it waits for processor time.
func (v *Investigator) untilNextRound() (wait time.Duration, note string) {
	if wait = v.pace.censusDue - v.clock(); wait > 0 || !v.censuses.Overdrawn() {
		return wait, ""
	}
	rest := v.censuses.Rest()
	return recheckAfter(rest), v.waitNote("the next round of censuses", rest)
}

// lastLook spends what is free on the censuses, since the process is leaving anyway.
func (v *Investigator) lastLook(ctx context.Context, until time.Time) {
	missed := slices.ContainsFunc(v.sources, func(s *scheduledSource) bool { return s.note != "" })
	for resource, rise := range v.round.Rises {
		if lead := v.leads[resource]; missed || (rise.Leak && (lead == nil || v.isOld(v.clock()-model.Seconds(lead.Seen)))) {
			v.takeRound(ctx, true)
			v.collectSlowCensuses(ctx, time.Until(until))
			break
		}
	}
	// The bundle comes next, and its profiles need the memory that a census still holds.
	for _, s := range v.sources {
		if s.pending != nil {
			s.cancel()
		}
	}
}

func (v *Investigator) takeRound(ctx context.Context, last bool) {
	stopwatch := allowance.Stopwatch()
	v.round.Time, v.round.Last = v.clock().Seconds(), last
	v.round.Runtime, _ = v.config.Target.Runtime.Read() // the sampler reports a metric that is missing
	if _, v.round.Duty = v.config.Allowance.Rate(); last {
		v.round.Duty = 1
	}
	for _, p := range v.plan() {
		if p.census.Price.Essential = p.census.Price.Essential || last; ctx.Err() == nil {
			v.take(ctx, p.source, p.census)
		}
	}
	cost := stopwatch()
	v.censuses.Charge(cost)
	v.pace.tookCensus(v.clock(), cost, v.round.Baseline())
}

// recheckAfter shortens a long wait for processor time, since a leak may become urgent meanwhile.
func recheckAfter(rest time.Duration) time.Duration { return min(rest, max(time.Second, rest/4)) }

func (v *Investigator) waitNote(work string, rest time.Duration) string {
	rate, _ := v.config.Allowance.Rate()
	return fmt.Sprintf("%s waits about %s for processor time: the guard may use %.2g%% of a core, and has used that up",
		work, human.Duration(max(rest, time.Second)), 100*rate)
}

type planned struct {
	source *scheduledSource
	census *source.Census
}

// plan returns the round's censuses. The essential ones come first, and then the cheapest, so that
// the most of them fit in the allowance. Slow ones come last, so that they are measured alone.
func (v *Investigator) plan() (all []planned) {
	for _, s := range v.sources {
		if s.pending != nil || (v.clock() < s.due && !v.round.Last) {
			continue
		}
		wanted := v.round.Baseline()
		for resource := range v.round.Rises {
			wanted = wanted || s.Explains(resource)
		}
		var census *source.Census
		if wanted {
			census = s.Plan(v.round)
		}
		switch rest := s.account.Rest(); {
		case census == nil:
			s.note, s.progress = "", ""
		case rest > 0 && !v.round.Last:
			s.progress = v.waitNote("the census of "+census.Name, rest)
		default:
			s.progress = census.Progress
			all = append(all, planned{s, census})
		}
	}
	stage := func(c *source.Census) int {
		switch {
		case c.Slow:
			return 2
		case c.Price.Essential:
			return 0
		}
		return 1
	}
	slices.SortStableFunc(all, func(a, b planned) int {
		return cmp.Or(cmp.Compare(stage(a.census), stage(b.census)), cmp.Compare(a.census.Price.Heap, b.census.Price.Heap))
	})
	return all
}

// take takes a census, or starts a slow one, if the allowance grants its price.
func (v *Investigator) take(ctx context.Context, s *scheduledSource, census *source.Census) {
	release, err := v.config.Allowance.Ask(census.Price)
	switch {
	case err != nil:
	case !census.Slow:
		defer release()
		s.note, err = "", census.Take(ctx)
	default:
		done, baseline, began, stopwatch := make(chan slowResult, 1), v.round.Baseline(), time.Now(), allowance.Stopwatch()
		ctx, cancel := context.WithCancel(ctx)
		s.pending, s.cancel = done, cancel
		go func() {
			defer cancel()
			err := census.Take(ctx)
			release()
			lasted := time.Since(began)
			done <- slowResult{census, err, min(stopwatch(), time.Duration(float64(lasted)*cmp.Or(census.Duty, 1))), lasted, baseline}
		}()
	}
	if err != nil && ctx.Err() == nil {
		s.note = censusNote(census.Name, err)
	}
}

// collectSlowCensuses records those that end within a wait.
func (v *Investigator) collectSlowCensuses(ctx context.Context, wait time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for _, s := range v.sources {
		if s.pending == nil {
			continue
		}
		select {
		case r := <-s.pending:
			v.record(s, r)
		case <-ctx.Done():
			if len(s.pending) > 0 {
				v.record(s, <-s.pending)
			}
		}
	}
}

func (v *Investigator) record(s *scheduledSource, r slowResult) {
	now := v.clock()
	s.account.ChargeOver(r.cost, r.lasted)
	if errors.Is(r.err, context.Canceled) {
		s.pending = nil
		return
	}
	s.pending, s.note, s.conclusive = nil, "", r.census.Record(r.err)
	s.due = now + v.pace.restAfter(r.cost, r.baseline) - r.lasted
	if r.err != nil {
		s.note = censusNote(r.census.Name, r.err)
	} else if s.conclusive {
		// It waits until the process is twice as old, or for a day, whichever is sooner.
		s.due = max(s.due, now+min(now, v.pace.scaled(24*longestGap)))
	}
}

func censusNote(name string, err error) string {
	if errors.Is(err, allowance.ErrNoRoom) {
		name += " was skipped"
	}
	return describe.Clip("the census of "+name+": "+err.Error(), describe.MaxMessage)
}
