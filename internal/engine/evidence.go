package engine

import (
	"context"
	"errors"
	"log/slog"

	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// recordedSites is how many of the heap's largest sites the flight record holds.
const recordedSites = 10

// The errors of Dump when there is no directory, and after the guard has stopped.
var (
	ErrNoDir   = errors.New("no directory")
	ErrStopped = evidence.ErrStopped
)

// Dump writes a bundle now.
func (e *Engine) Dump(ctx context.Context) (dir string, err error) {
	if e.writer == nil {
		return "", ErrNoDir
	}
	return e.writer.Dump(ctx)
}

// Dir returns where evidence goes, or "".
func (e *Engine) Dir() string { return e.config.Dir }

func (e *Engine) writerConfig() evidence.WriterConfig {
	c := evidence.WriterConfig{Config: e.config.Evidence, Dir: e.config.Dir, Speedup: e.config.Speedup, HeapSites: e.heapSites, OOMKills: e.oomKills}
	c.Allowance, c.Target = e.allowance, e.config.Target
	if process := e.config.Target.Process; process != nil {
		c.Descriptors = func() (counts []evidence.Count, err error) {
			tallies, err := source.DescriptorCensus(process)
			for _, t := range tallies {
				counts = append(counts, evidence.Count{Group: t.Group, N: int(t.Amount)})
			}
			return counts, err
		}
	}
	return c
}

func (e *Engine) heapSites() (sites []evidence.Site, err error) {
	err = e.allowance.Do(source.LargestHeapSitesPrice(e.config.Target), func() error {
		for _, s := range source.LargestHeapSites(e.config.Target, e.config.OwnPackages, recordedSites) {
			sites = append(sites, evidence.Site{Frame: s.Site(), Bytes: s.Growth})
		}
		if e.config.Target.Ended() {
			return target.ErrNoProfile
		}
		return nil
	})
	return sites, err
}

// oomKills leaves out a kill that ended the process, which the next life is to find.
func (e *Engine) oomKills() *uint64 {
	var kills *uint64
	if group := e.config.Target.Group; group != nil {
		if n, err := group.OOMKills(); err == nil {
			kills = &n
		}
	}
	if !e.config.Target.Ended() {
		e.lastKills = kills
	}
	return e.lastKills
}

// SetPast implements [evidence.Engine].
func (e *Engine) SetPast(past evidence.Past) {
	e.inLoop(func() {
		if len(e.state.past.Lives) == 0 && len(past.Lives) > 0 {
			e.LogLife(past.Lives[len(past.Lives)-1])
		}
		e.update(func(st *state) { st.past = past })
		e.sampling.diedOf.Store(&past.DyingOf)
		e.sampling.sampler.SetKillLevel(past.KillLevel)
	})
}

// SetSkipped implements [evidence.Engine].
func (e *Engine) SetSkipped(notes []string) {
	e.inLoop(func() { e.update(func(st *state) { st.skipped = notes }) })
}

// BundleWritten implements [evidence.Engine].
func (e *Engine) BundleWritten(event model.Event) {
	e.inLoop(func() {
		e.update(func(st *state) { st.bundles, st.lastBundle = st.bundles+1, event.Bundle })
		e.Emit(slog.LevelInfo, event)
	})
}
