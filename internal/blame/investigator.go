package blame

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
)

// leastHistory is the least real time after which what was learnt may be out of date.
const leastHistory = 10 * time.Second

// assumedTimeLeft is that of a leak with no forecast. Its limit may only be hidden, and a starved host must still get its answer.
const assumedTimeLeft = time.Hour

// An Investigator looks for the causes of growth. It is for one goroutine.
type Investigator struct {
	config  Config
	code    *code.Map
	began   time.Time
	sources []*scheduledSource
	pace    pace
	tracer  tracer

	// round has the present rises, and the runtime's figures at the last census.
	round source.Round
	// leak is set if one of the rises is a leak.
	leak bool
	// leads has the cause that was found for each leak.
	leads map[model.Resource]*source.Candidate
	// censuses is charged for all but the slow ones.
	censuses *allowance.Account
	// comparedSince is when the censuses that are being compared began.
	comparedSince time.Duration
}

// New returns an Investigator with every source. It does no work until its first step.
func New(config Config) *Investigator { return newInvestigator(config, source.All) }

func newInvestigator(config Config, sources func(source.Env) []source.Source) *Investigator {
	owners := code.NewMap(config.Target.Binary, config.Modules)
	v := &Investigator{config: config, code: owners, began: time.Now(), pace: pace{speedup: cmp.Or(config.Speedup, 1)}}
	v.censuses = config.Allowance.NewAccount()
	v.tracer = tracer{Tracer: config.Target.Tracer, allowance: config.Allowance, account: config.Allowance.NewAccount(), attribution: source.NewAttribution(owners)}
	env := source.Env{
		Code: owners, Target: config.Target, Offheap: config.Offheap, Censuses: config.Censuses, Walks: config.Walks,
		Allowance: config.Allowance, Traces: v.tracer.attribution,
	}
	for _, s := range sources(env) {
		v.sources = append(v.sources, &scheduledSource{Source: s, account: config.Allowance.NewAccount()})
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
	v.setRises(s)
	if s.LeavingBy.IsZero() {
		v.takeDueCensuses(ctx)
		v.collectSlowCensuses(ctx, slowCensusWait)
	} else {
		v.lastLook(ctx, s.LeavingBy)
	}
	if v.round.Baseline() {
		return v.report(nil, offered{})
	}
	mayGoOn := v.tracer.running() && v.tracer.read(ctx, v.tasks())
	offers := v.gatherOffers()
	rankings := v.rank(offers.Offers)
	v.setUrgency(rankings, offers)
	v.scheduleTrace(ctx, rankings, mayGoOn)
	return v.report(rankings, offers)
}

// setUrgency gives the search more of the processor while a cause is not known. A leak comes before other growth.
func (v *Investigator) setUrgency(rankings rankings, offers offered) {
	var least, unlimited time.Duration
	for resource, rise := range v.round.Rises {
		list := rankings[resource].Candidates
		known := len(list) > 0 && !list[0].Weak && (list[0].Function != "" || !list[0].NeedsTrace || !v.canTrace()) && v.settled(resource, list, offers.inconclusive)
		if rise.Leak == v.leak && rise.TimeLeft > 0 && !known {
			least = min(cmp.Or(least, rise.TimeLeft), rise.TimeLeft)
		} else if rise.Leak && !known {
			unlimited = v.pace.scaled(assumedTimeLeft)
		}
	}
	v.pace.timeLeft = least
	v.config.Allowance.Hurry(cmp.Or(least, unlimited))
}

func (v *Investigator) clock() time.Duration { return time.Since(v.began) }

// isOld reports whether what was learnt that long ago may be out of date.
func (v *Investigator) isOld(age time.Duration) bool { return age >= v.oldAge() }

func (v *Investigator) oldAge() time.Duration { return max(v.pace.scaled(longestGap), leastHistory) }

// setRises brings the next census forward if there is something new to explain.
func (v *Investigator) setRises(s Situation) {
	leak, newRise := false, false
	for resource, rise := range s.Rises {
		if was, known := v.round.Rises[resource]; !known || (rise.Leak && !was.Leak) {
			newRise = true
			v.refocus(resource, rise.Rate)
		}
		leak = leak || rise.Leak
	}
	switch {
	case s.WorkloadChanged:
		// A leak that stands through the change keeps its suspects, since a restart may be near.
		if !leak {
			v.reset()
		}
		v.pace.hasten(v.clock())
	case newRise:
		// A line found long ago may have been a warm-up's.
		if leak && !v.leak && !v.tracer.running() && v.isOld(time.Since(v.tracer.lastRead)) {
			v.tracer.attribution.MarkStale()
		}
		v.pace.hasten(v.clock())
		for _, scheduled := range v.sources {
			if !scheduled.conclusive {
				scheduled.due = 0
			}
		}
	case len(s.Rises) == 0 && !v.round.Baseline():
		v.tracer.reset()
		v.leads = nil
		v.pace.hasten(v.clock())
		v.pace.timeLeft = 0
		v.config.Allowance.Hurry(0)
	}
	v.round.Rises, v.leak = maps.Clone(s.Rises), leak
}

// refocus drops a long history that does not explain a rise. The leak may have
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
		*s = scheduledSource{Source: s.Source, account: s.account}
	}
	v.leads = nil
	v.tracer.reset()
}
