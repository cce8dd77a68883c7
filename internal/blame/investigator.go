package blame

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

// leastHistory is the least real time after which what was learnt may be out of date.
const leastHistory = 10 * time.Second

// An Investigator looks for the causes of growth. It is for one goroutine.
type Investigator struct {
	config  Config
	code    *code.Map
	began   time.Time
	sources []*scheduledSource
	pace    pace
	tracer  tracer
	runtime procstat.RuntimeReader

	// round has the present targets, and the runtime's figures at the last census.
	round source.Round
	// leak is set if one of the targets is a leak.
	leak bool
	// confirmed holds the last sure suspects of each leak.
	confirmed shortlists
	// comparedSince is when the censuses that are being compared began.
	comparedSince time.Duration
}

// New returns an Investigator with every source. It does no work until its first step.
func New(config Config) *Investigator { return newInvestigator(config, source.All) }

func newInvestigator(config Config, sources func(source.Env) []source.Source) *Investigator {
	owners := code.NewMap(config.Modules)
	v := &Investigator{config: config, code: owners, began: time.Now(), pace: pace{speedup: cmp.Or(config.Speedup, 1)}}
	v.tracer = tracer{allowance: config.Allowance, attribution: source.NewAttribution(owners)}
	env := source.Env{Code: owners, Process: config.Process, Offheap: config.Offheap, Censuses: config.Censuses, Walks: config.Walks, Traces: v.tracer.attribution}
	for _, s := range sources(env) {
		v.sources = append(v.sources, &scheduledSource{Source: s})
	}
	return v
}

// Close ends a running trace. So does the end of the context given to Step.
func (v *Investigator) Close() { v.tracer.stop() }

// Step does what is due: a baseline if nothing grows, and else censuses and the
// next reading of a trace. A trace goes on between steps, for as long as ctx lasts.
func (v *Investigator) Step(ctx context.Context, s Situation) (r Report) {
	defer func() {
		// A fault in blame must cost the host no more than the suspects.
		if p := recover(); p != nil {
			v.reset()
			r = Report{Notes: []string{fmt.Sprint("the search for suspects failed, and starts afresh: ", p)}, Next: v.pace.scaled(longestGap / 6)}
		}
	}()
	if ctx.Err() != nil {
		v.Close()
		return Report{Next: v.pace.scaled(firstGap)}
	}
	v.setTargets(s)
	v.takeDueCensuses(ctx)
	v.collectSlowCensuses(ctx)
	if v.round.Baseline() {
		return v.report(nil, offered{})
	}
	mayGoOn := v.readTrace(ctx)
	offers := v.gatherOffers()
	lists := v.shortlists(offers.Offers)
	v.scheduleTrace(ctx, lists, mayGoOn)
	return v.report(lists, offers)
}

func (v *Investigator) clock() time.Duration { return time.Since(v.began) }

// isOld reports whether what was learnt that long ago may be out of date.
func (v *Investigator) isOld(age time.Duration) bool { return age >= v.oldAge() }

func (v *Investigator) oldAge() time.Duration { return max(v.pace.scaled(longestGap), leastHistory) }

// setTargets brings the next census forward if there is something new to explain.
func (v *Investigator) setTargets(s Situation) {
	leak, newTarget := false, false
	for resource, target := range s.Targets {
		if was, known := v.round.Targets[resource]; !known || (target.Leak && !was.Leak) {
			newTarget = true
			v.refocus(resource, target.Rate)
		}
		leak = leak || target.Leak
	}
	switch {
	case s.WorkloadChanged:
		// A leak that stands through the change keeps its suspects, since a restart may be near.
		if !leak {
			v.reset()
		}
		v.pace.hasten(v.clock(), true)
	case newTarget:
		// A line found long ago may have been a warm-up's.
		if leak && !v.leak && !v.tracer.running() && v.isOld(time.Since(v.tracer.lastRead)) {
			v.tracer.attribution.MarkStale()
		}
		v.pace.hasten(v.clock(), leak)
		for _, scheduled := range v.sources {
			if !scheduled.conclusive && v.pace.hasBudget(leak) {
				scheduled.due = 0
			}
		}
	case len(s.Targets) == 0 && !v.round.Baseline():
		v.tracer.reset()
		v.confirmed = nil
		v.pace.hasten(v.clock(), false)
	}
	v.round.Targets, v.leak = maps.Clone(s.Targets), leak
}

// refocus drops a long history that does not explain a target. The leak may have
// begun after days in which something harmless grew.
func (v *Investigator) refocus(resource model.Resource, rate float64) {
	if v.round.Baseline() {
		v.comparedSince = v.clock()
	}
	if !v.isOld(v.clock() - v.comparedSince) {
		return
	}
	var explained float64
	for _, c := range v.gatherOffers().Of(resource) {
		if !c.Refilling {
			explained += c.Score
		}
	}
	if explained <= source.FairShare*rate {
		v.comparedSince = v.clock()
		for _, s := range v.sources {
			s.Refocus(resource)
		}
	}
}

func (v *Investigator) reset() {
	for _, s := range v.sources {
		s.Reset()
		*s = scheduledSource{Source: s.Source}
	}
	v.confirmed = nil
	v.tracer.reset()
}
