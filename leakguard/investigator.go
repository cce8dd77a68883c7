package leakguard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/sample"
)

// censusTime is how long an application's census may take, in real time under any Speedup.
const censusTime = 5 * time.Second

// The investigator looks for the cause of whatever is rising.
type investigator struct {
	opts      *Options
	board     *board
	announcer *announcer
	source    source
	config    blame.Config
	news      bell
}

func newInvestigator(opts *Options, b *board, out *outlet, src source, a *announcer) *investigator {
	v := &investigator{opts: opts, board: b, announcer: a, source: src, news: newBell()}
	v.config = blame.Config{
		Modules:   opts.OwnPackages,
		NoTrace:   opts.DisableTrace,
		Speedup:   opts.Speedup,
		Allowance: b.allowance,
		Offheap: func() (blame.OffheapParts, bool) {
			snap := b.snapshot.Load()
			return blame.OffheapParts(snap.parts), snap.states[sample.Offheap].reading.Known
		},
	}
	for _, c := range opts.Censuses {
		v.config.Censuses = append(v.config.Censuses, containCensus(c, out))
	}
	return v
}

func containCensus(c Census, out *outlet) blame.Census {
	contained := blame.Census{Name: c.Name}
	for _, r := range c.Resources {
		contained.Resources = append(contained.Resources, string(r))
	}
	take, kind := contain.NewFunc(c.Take), "census "+c.Name
	contained.Take = func(ctx context.Context) ([]blame.Tally, error) {
		bounded, cancel := context.WithTimeout(ctx, censusTime)
		defer cancel()
		tallies, err := take.Call(bounded)
		if err != nil {
			if ctx.Err() == nil {
				out.fail(kind, fmt.Errorf("the census of %s: %w", c.Name, err))
			}
			return nil, err
		}
		out.mend(kind)
		converted := make([]blame.Tally, len(tallies))
		for i, t := range tallies {
			converted[i] = blame.Tally(t)
		}
		return converted, nil
	}
	return contained
}

// follow wakes the investigator when there is more to explain. A resource that
// calms down can wait for the next step.
func (v *investigator) follow(before, now *snapshot) {
	for i := range now.states {
		was, is := &before.states[i], &now.states[i]
		if is.rising() && is.verdict != was.verdict && (!was.rising() || is.verdict != Growing) {
			v.news.ring()
		}
	}
	if now.relearned != before.relearned {
		v.news.ring()
	}
}

func (v *investigator) run(ctx context.Context) {
	v.config.Process = v.source.Process()
	inquiry := blame.New(v.config)
	defer inquiry.Close()
	var relearned uint64
	if !await(ctx, v.news, firstBaseline(v.opts, v.board.snapshot.Load())) {
		return
	}
	for {
		snap := v.board.snapshot.Load()
		situation := blame.Situation{Rebase: snap.relearned != relearned}
		relearned = snap.relearned
		for i := range snap.states {
			if st := &snap.states[i]; st.rising() {
				situation.Targets = append(situation.Targets, blame.Target{
					Resource: string(st.resource), Leak: st.verdict != Growing, Value: st.reading.Value, Rate: st.result.Rate,
				})
			}
		}
		report := inquiry.Step(ctx, situation)
		if ctx.Err() != nil {
			return
		}
		// A census that fails is among the guard's own troubles already.
		report.Notes = slices.DeleteFunc(report.Notes, func(note string) bool { return slices.Contains(*v.board.troubles.Load(), note) })
		v.board.blame.Store(&report)
		v.announcer.news.ring()
		if !await(ctx, v.news, report.Next) {
			return
		}
	}
}
