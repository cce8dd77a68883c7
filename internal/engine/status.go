package engine

import (
	"slices"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Status describes the state. It shares memory with it, and must not be changed.
func (e *Engine) Status() model.Status {
	st := e.read()
	snap := st.snapshot
	s := model.Status{
		Time: snap.At(snap.Time), Started: e.started.Round(0), Restart: st.decision, Bundle: st.lastBundle, Lives: st.past.Lives,
		Health: model.Health{Samples: snap.Samples, Bundles: st.bundles, RecentRestarts: len(e.RecentRestarts())},
	}
	s.Health.Failures, s.Health.DroppedEvents = e.Counts()
	for i := range snap.States {
		s.Findings = append(s.Findings, snap.Finding(i, st.blame.Found))
		if r := &snap.States[i]; r.Verdict == model.Unavailable && r.EverKnown {
			s.Health.Blind = append(s.Health.Blind, r.Resource)
		}
	}
	// A census that fails has a note as a failure, and as a limit on blame.
	for _, note := range slices.Concat(e.config.Target.Notes, e.Notes(), st.past.Notes, st.skipped, st.blame.Notes) {
		if !slices.Contains(s.Notes, note) {
			s.Notes = append(s.Notes, note)
		}
	}
	memory := snap.States[model.MemoryIndex].Reading
	if memory.Known && memory.Limit == 0 {
		s.Notes = append(s.Notes, "no memory limit is visible; if there is one, as on a parent cgroup, give it in LEAKGUARD_LIMITS or Options.Limits")
	}
	if memory.Bound == model.BoundKillLevel {
		s.Notes = append(s.Notes, evidence.DescribeKillLevel(snap.KillLevel))
	}
	if memory.Ancestor != "" {
		s.Notes = append(s.Notes, "memory is that of the cgroup "+memory.Ancestor+", which has the least headroom and may hold other containers")
	}
	return s
}
