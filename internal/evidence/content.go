package evidence

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

// status is the guard's, with a restart that has been decided and is waiting for its evidence.
func (w *Writer) status() (model.Status, json.RawMessage) {
	s := w.engine.Status()
	if w.leaving != nil {
		s.Restart = w.leaving
	}
	stored := s
	stored.Lives = slices.Clone(s.Lives)
	for i := range stored.Lives {
		stored.Lives[i].Findings = nil // each life's own bundle has them
	}
	encoded, err := json.Marshal(stored)
	if err != nil {
		w.engine.Log(slog.LevelError, "cannot encode the findings", slog.String("error", err.Error()))
	}
	return s, encoded
}

func (w *Writer) history(s model.Status) (history []Series) {
	for _, f := range s.Findings {
		history = append(history, Series{f.Resource, w.engine.History(f.Resource)})
	}
	return history
}

// record describes this life. A restart overrides the ending.
func (w *Writer) record(ending model.Ending) Record {
	snap := w.engine.Snapshot()
	// The heap profile changes only at a collection.
	if cycles := snap.Collector.Cycles; w.sites == nil || cycles != w.sitesCycle {
		sites, err := w.config.HeapSites()
		if err == nil {
			w.sites, w.sitesCycle = append([]Site{}, sites...), cycles
		} else {
			err = fmt.Errorf("the flight record's allocation sites were not renewed: %w", err)
		}
		w.noteRefusal("sites", err)
	}
	s, encoded := w.status()
	r := Record{
		Build: w.store.buildID, Started: s.Started, Ending: ending, Status: encoded, Summary: describe.Markdown(s),
		History: w.history(s), Restarts: w.engine.RecentRestarts(), OOMKills: w.config.OOMKills(), HeapSites: w.sites,
		Walking: w.walking.Load(), LeakedTo: snap.LeakedTo, KillLevel: snap.KillLevel,
	}
	if group := w.config.Target.Group; group != nil && s.Finding(model.Memory).LimitKind == model.LimitBudget {
		if m, err := group.MemoryWithDescriptors(0); err == nil && m.Limited {
			r.KernelLimit = float64(m.Limit)
		}
	}
	if d := s.Restart; d != nil && d.State == model.RestartLeaving {
		r.Ending, r.Cause = model.EndingRestart, d.Reason
		if !slices.ContainsFunc(r.Restarts, d.Time.Equal) {
			r.Restarts = append(r.Restarts, d.Time)
		}
	}
	for i := range snap.States {
		if st := &snap.States[i]; st.Result.Dying {
			r.DyingOf = append(r.DyingOf, st.Resource)
		}
	}
	return r
}

func (w *Writer) bundle(reason string) Bundle {
	s, encoded := w.status()
	snap := w.engine.Snapshot()
	b := Bundle{Reason: reason, Summary: describe.Markdown(s), Status: encoded, History: w.history(s), Limits: map[string]float64{"GOGC": snap.Collector.GOGC}}
	if limit := snap.Collector.GOMEMLIMIT; limit > 0 {
		b.Limits["GOMEMLIMIT"] = limit
	}
	for i, f := range s.Findings {
		if f.Limit != nil {
			b.Limits[string(f.Resource)] = *f.Limit
		}
		if budget := snap.States[i].Budget; budget > 0 {
			b.Limits["budget:"+string(f.Resource)] = budget
		}
	}
	b.GoroutinesLeak = snap.States[model.GoroutinesIndex].Verdict.Rising()
	if fds := snap.States[model.FDsIndex].Reading; fds.Known {
		b.OpenDescriptors, b.Descriptors = int(fds.Value), w.config.Descriptors
	}
	return b
}
