package blame

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/describe"
)

// slowCensusWait is how long a step waits for a slow census. One that takes
// longer is collected by a later step, and holds up nothing else.
const slowCensusWait = 20 * time.Millisecond

// A scheduledSource is a source with the state of its censuses.
type scheduledSource struct {
	source.Source
	// note says why the last census was not taken.
	note string

	// A slow census has a pace of its own. pending is nil unless one is being taken.
	pending    chan slowResult
	due        time.Duration
	conclusive bool
}

type slowResult struct {
	census   *source.Census
	err      error
	cost     time.Duration
	baseline bool
}

// takeDueCensuses takes a round of censuses, if it is time.
func (v *Investigator) takeDueCensuses(ctx context.Context) {
	allowed := v.config.Allowance
	switch now := v.clock(); {
	case now < v.pace.censusDue:
	case allowed.Overdrawn():
		v.pace.censusDue = now + allowed.Rest()
	default:
		stopwatch := allowance.Stopwatch()
		v.round.Time = now.Seconds()
		v.round.Runtime, _ = v.runtime.Read() // the sampler reports a metric that is missing
		for _, p := range v.plan() {
			if ctx.Err() == nil {
				v.take(ctx, p.source, p.census)
			}
		}
		cost := stopwatch()
		allowed.Charge(cost)
		v.pace.tookCensus(v.clock(), cost, v.round.Baseline(), v.leak)
	}
}

type planned struct {
	source *scheduledSource
	census *source.Census
}

// plan returns the round's censuses. The essential ones come first, and then the cheapest, so that
// the most of them fit in the allowance. Slow ones come last, so that they are measured alone.
func (v *Investigator) plan() (all []planned) {
	for _, s := range v.sources {
		if s.pending != nil || v.clock() < s.due {
			continue
		}
		wanted := v.round.Baseline()
		for resource := range v.round.Targets {
			wanted = wanted || s.Explains(resource)
		}
		var census *source.Census
		if wanted {
			census = s.Plan(v.round)
		}
		if census == nil {
			s.note = ""
		} else {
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
		s.pending = done
		go func() {
			err := census.Take(ctx)
			release()
			paced := time.Duration(float64(time.Since(began)) * cmp.Or(census.Duty, 1))
			done <- slowResult{census, err, min(stopwatch(), paced), baseline}
		}()
	}
	if err != nil && ctx.Err() == nil {
		s.note = censusNote(census.Name, err)
	}
}

// collectSlowCensuses records those that end within slowCensusWait.
func (v *Investigator) collectSlowCensuses(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, slowCensusWait)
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
	v.pace.charge(now, r.cost)
	s.pending, s.note, s.conclusive = nil, "", r.census.Record(r.err)
	s.due = now + v.pace.restAfter(r.cost, r.baseline, v.leak)
	if hurry := r.census.Opening || (r.census.Pressing && v.leak); !hurry {
		s.due = max(s.due, now+v.config.Allowance.Repayment(r.cost))
	}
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
