package leakguard

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/sample"
)

// recordedSites is how many of the heap's largest sites the flight record holds.
const recordedSites = 10

// status is the guard's, with a restart that has been decided and is waiting for its evidence.
func (k *keeper) status() (Status, json.RawMessage) {
	s := k.board.status()
	if k.leaving != nil {
		s.Restart = k.leaving
	}
	for i := range s.Lives {
		s.Lives[i].Findings = nil // each life's own bundle has them
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		k.outlet.log(slog.LevelError, "cannot encode the findings", slog.String("error", err.Error()))
	}
	return s, encoded
}

func (k *keeper) history(s Status) (history []evidence.Series) {
	for _, f := range s.Findings {
		series := evidence.Series{Resource: string(f.Resource)}
		for _, p := range k.historyOf(f.Resource) {
			series.Points = append(series.Points, evidence.Point(p))
		}
		history = append(history, series)
	}
	return history
}

// record describes this life. A restart overrides the ending.
func (k *keeper) record(ending string) evidence.Record {
	s, encoded := k.status()
	r := evidence.Record{
		Build: k.build, Started: s.Started, Ending: ending,
		Status: encoded, Summary: s.Markdown(), History: k.history(s), Restarts: k.board.recentRestarts(),
		OOMKills: k.oomKills(),
	}
	if d := s.Restart; d != nil && d.State == RestartLeaving {
		r.Ending, r.Cause = evidence.EndingRestart, d.Reason
		if !slices.ContainsFunc(r.Restarts, d.Time.Equal) {
			r.Restarts = append(r.Restarts, d.Time)
		}
	}
	snap := k.board.snapshot.Load()
	for i := range snap.states {
		if st := &snap.states[i]; st.result.Doomed {
			r.Doomed = append(r.Doomed, string(st.resource))
		}
	}
	// The heap profile changes only at a collection.
	if cycles := snap.runtime.GCCycles; k.sites == nil || cycles != k.sitesCycle {
		k.noteSkipped("sites", "the flight record's allocation sites were not renewed: ", k.board.allowance.Do(blame.LargestHeapSitesPrice(), func() error {
			k.sites, k.sitesCycle = []evidence.Site{}, cycles
			for _, site := range blame.LargestHeapSites(k.opts.OwnPackages, recordedSites) {
				k.sites = append(k.sites, evidence.Site{Function: site.Function, File: site.File, Line: site.Line, Bytes: site.Growth})
			}
			return nil
		}))
	}
	r.HeapSites = k.sites
	return r
}

func (k *keeper) oomKills() *uint64 {
	if group := k.source.Group(); group != nil {
		if n, err := group.OOMKills(); err == nil {
			return &n
		}
	}
	return nil
}

func (k *keeper) bundle(reason string) evidence.Bundle {
	s, encoded := k.status()
	snap := k.board.snapshot.Load()
	b := evidence.Bundle{
		Reason: reason, Summary: s.Markdown(), Status: encoded, History: k.history(s), OpenDescriptors: int(snap.states[sample.FDs].reading.Value),
		Limits: map[string]float64{"GOGC": float64(snap.runtime.GOGC)},
	}
	if limit := snap.runtime.GOMEMLIMIT; limit > 0 {
		b.Limits["GOMEMLIMIT"] = float64(limit)
	}
	for _, f := range s.Findings {
		if f.Limit != nil {
			b.Limits[string(f.Resource)] = *f.Limit
		}
	}
	for r, budget := range k.opts.Limits {
		b.Limits["budget:"+string(r)] = budget
	}
	if process := k.source.Process(); process != nil && snap.states[sample.FDs].reading.Known {
		b.Descriptors = func() (counts []evidence.Count, err error) {
			tallies, err := blame.DescriptorCensus(process)
			for _, t := range tallies {
				counts = append(counts, evidence.Count{Group: t.Group, N: int(t.Amount)})
			}
			return counts, err
		}
	}
	return b
}

func evidenceMessage(reason string, w evidence.Written) string {
	message := fmt.Sprintf("wrote %s evidence to %s", reason, w.Dir)
	if len(w.Skipped) > 0 {
		message += "; skipped: " + strings.Join(w.Skipped, "; ")
	}
	return message
}
