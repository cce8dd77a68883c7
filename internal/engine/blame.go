package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/wake"
)

// censusTime is how long an application's census may take, in real time under any Speedup.
// One of ours has a known cost and holds no lock for long, so it may be as slow as a throttled host makes it.
const censusTime, quotedCensusTime = 5 * time.Second, time.Minute

// A walk of the heap uses up to walkDuty of a core, and waits for the flight record for recordWait at most.
const walkDuty, recordWait = 0.5, time.Second

// hasNewRise reports whether there is more for blame to explain. A resource
// that calms down can wait for its next step.
func hasNewRise(before, now *detect.Snapshot) bool {
	for i := range now.States {
		was, is := before.States[i].Verdict, now.States[i].Verdict
		if calmer := was.Rising() && is == model.Growing; is.Rising() && is != was && !calmer {
			return true
		}
	}
	return now.Relearns != before.Relearns
}

// runBlame steps the investigator with the latest snapshot, and hands each report to the loop.
func (e *Engine) runBlame(ctx context.Context) {
	investigator := blame.New(e.blameConfig())
	defer investigator.Close()
	var relearns uint64
	for wait := e.firstBaseline(e.Snapshot()); wake.Wait(ctx, e.wakeBlame, wait); {
		snap, look := e.Snapshot(), e.lastLook.Swap(nil)
		situation := blame.Situation{Rises: risesOf(snap), WorkloadChanged: snap.Relearns != relearns}
		if look != nil {
			situation.LeavingBy = look.by
		}
		report := investigator.Step(ctx, situation)
		relearns, wait = snap.Relearns, report.Next
		if ctx.Err() == nil && !e.config.Target.Ended() {
			e.inLoop(func() { e.onBlame(report) })
		}
		if look != nil {
			close(look.done)
		}
	}
}

func risesOf(snap *detect.Snapshot) blame.Rises {
	rises := blame.Rises{}
	for i := range snap.States {
		st := &snap.States[i]
		if !st.Verdict.Rising() {
			continue
		}
		rise := source.Rise{Leak: st.Verdict != model.Growing, Rate: st.Result.Rate}
		// A limit that has been passed is a budget, and nothing is about to end.
		if st.Result.HasForecast && st.Reading.Value < st.Reading.Limit {
			rise.TimeLeft = max(time.Second, model.Seconds(st.Result.LimitAt-snap.Time))
		}
		rises[st.Resource] = rise
	}
	return rises
}

// A lastLook asks blame for its best answer by a time.
type lastLook struct {
	by   time.Time
	done chan struct{}
}

// takeLastLook gives blame half of the time that ctx has left, and waits for its report.
func (e *Engine) takeLastLook(ctx context.Context) {
	deadline, _ := ctx.Deadline()
	wait := max(0, time.Until(deadline)/2)
	// The ranking comes after the censuses, and needs a moment too.
	look := &lastLook{time.Now().Add(wait * 3 / 4), make(chan struct{})}
	e.lastLook.Store(look)
	e.wakeBlame.Send()
	wake.Wait(ctx, look.done, wait)
}

func (e *Engine) blameConfig() blame.Config {
	config := blame.Config{
		Target: e.config.Target, Modules: e.config.OwnPackages, NoTrace: e.config.DisableTrace,
		Walks:     source.Walks{Duty: walkDuty, Begin: e.beginWalk},
		Allowance: e.allowance, Speedup: float64(e.config.Speedup),
		Offheap: func() (model.OffheapParts, bool) {
			snap := e.Snapshot()
			return snap.Offheap, snap.States[model.OffheapIndex].Reading.Known
		},
	}
	config.Target.Holders = e.holderSearch()
	for _, c := range e.config.Censuses {
		config.Censuses = append(config.Censuses, e.containCensus(c))
	}
	return config
}

// beginWalk notes a walk in the flight record, so that one which ends the process is not repeated in the next life.
func (e *Engine) beginWalk(ctx context.Context) (end func(), err error) {
	if e.writer == nil {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, recordWait)
	defer cancel()
	wake.Wait(ctx, e.writer.Opened(), model.Forever) // the last life is known only then
	if e.read().past.DiedWalking {
		return nil, errors.New("it is off for this life, because the last one ended abruptly during a walk")
	}
	if err := e.writer.BeginWalk(ctx); err != nil {
		return nil, err
	}
	return e.writer.EndWalk, nil
}

// containCensus bounds the time of a user's census, and reports its failures and panics.
func (e *Engine) containCensus(c model.Census) model.Census {
	take, patience := contain.NewFunc(c.Take), censusTime
	if c.Cost != nil {
		patience = quotedCensusTime
	}
	c.Take = func(ctx context.Context) ([]model.Tally, error) {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		tallies, err := take.Call(bounded)
		if err == nil {
			e.SetFailure("census "+c.Name, nil)
		} else if ctx.Err() == nil {
			e.SetFailure("census "+c.Name, fmt.Errorf("the census of %s: %w", c.Name, err))
		}
		return tallies, err
	}
	return c
}
