package leakguard

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/human"
)

const (
	// namedSuspects is how many of an earlier life's suspects are kept.
	namedSuspects = 3
	// notableSite is the least size of a site that is named. Below it, the profile is sampling noise.
	notableSite = 2 << 20
	// staleProfile: sites that add up to less than this share of memory may have missed what filled it.
	staleProfile = 0.1
)

// past is what the guard learns from Dir.
type past struct {
	lives    []Life
	restarts []time.Time
	// doomed are the resources for which the last life is a precedent.
	doomed []Resource
	notes  []string
}

// recall reads the earlier lives, posts them, and logs how the last one ended.
func (k *keeper) recall() {
	records, warnings := k.store.Lives()
	first := k.recalled.IsZero() || len(k.board.past.Load().lives) == 0
	k.recalled = time.Now()
	k.noteSkipped("lives", "", nil)
	for _, w := range warnings {
		if errors.Is(w, allowance.ErrNoRoom) {
			k.noteSkipped("lives", "", w)
			continue
		}
		k.outlet.log(slog.LevelWarn, "a flight record was not read", slog.String("error", w.Error()))
	}
	p := new(past)
	if k.store.OnTmpfs() {
		p.notes = []string{"the evidence directory is on tmpfs, so evidence uses the memory that is being guarded; put it on disk"}
		k.outlet.log(slog.LevelWarn, p.notes[0], slog.String("dir", k.opts.Dir))
	}
	for i, r := range records {
		last := i == len(records)-1
		killed := k.oomKills()
		p.lives = append(p.lives, lifeOf(r, last && killed != nil && r.OOMKills != nil && *killed > *r.OOMKills))
		p.restarts = append(p.restarts, r.Restarts...)
		if last && (r.Build == k.build || r.Build == "" || k.build == "") {
			for _, name := range r.Doomed {
				p.doomed = append(p.doomed, Resource(name))
			}
		}
	}
	slices.SortFunc(p.restarts, time.Time.Compare)
	p.restarts = slices.CompactFunc(p.restarts, time.Time.Equal)
	k.board.past.Store(p)
	if first && len(p.lives) > 0 {
		k.outlet.logLife(p.lives[len(p.lives)-1])
	}
}

// lifeOf tells a record's story. oomKill says that this same cgroup has counted a kill since.
func lifeOf(r evidence.Record, oomKill bool) Life {
	life := Life{Started: r.Started, LastSeen: r.Updated, Bundle: r.Evidence}
	var status Status
	if json.Unmarshal(r.Status, &status) == nil {
		life.Findings = status.Findings
	}
	age := human.Duration(r.Updated.Sub(r.Started))
	nearest, share := nearestToLimit(life.Findings)
	switch r.Ending {
	case evidence.EndingStopped:
		life.Ending, life.Reason = EndingStopped, "stopped cleanly after "+age
	case evidence.EndingRestart:
		life.Ending, life.Reason = EndingRestart, "was restarted by the guard after "+age
	default:
		life.Ending, life.Reason = EndingAbrupt, "ended abruptly, and was last seen after "+age
	}
	if share > 0 {
		life.Reason += fmt.Sprintf(", with %s at %.0f%% of its limit (%s)", nearest.Resource, 100*share, nearest.usage())
	}
	life.Suspects = lastSuspects(life.Findings)
	if life.Ending != EndingAbrupt {
		return life
	}

	memory, _ := status.Finding(Memory)
	switch {
	case oomKill:
		life.Reason += "; the kernel has since killed a process in this cgroup for lack of memory"
	case memory.share() > nearShare || memory.Verdict == Spike:
		life.Reason += "; that fits an OOM kill, which only the pod's status can confirm"
	}
	life.Suspects = append(life.Suspects, largestSites(r.HeapSites, memory)...)
	return life
}

// nearestToLimit leaves out the heap, whose limit is only derived from memory's.
func nearestToLimit(findings []Finding) (nearest Finding, share float64) {
	for _, f := range findings {
		if s := f.share(); s > share && (f.Resource != Heap || f.Verdict == Leak) {
			nearest, share = f, s
		}
	}
	return nearest, share
}

// lastSuspects returns the first suspect of each leak or spike, once each.
func lastSuspects(findings []Finding) (suspects []Suspect) {
	for _, f := range findings {
		if (f.Verdict != Leak && f.Verdict != Spike) || len(f.Suspects) == 0 {
			continue
		}
		s := f.Suspects[0]
		if len(suspects) < namedSuspects && !slices.ContainsFunc(suspects, func(other Suspect) bool { return other.What == s.What && other.Function == s.Function }) {
			suspects = append(suspects, s)
		}
	}
	return suspects
}

func largestSites(sites []evidence.Site, memory Finding) (suspects []Suspect) {
	total := 0.0
	for _, site := range sites {
		total += site.Bytes
	}
	for _, site := range sites[:min(len(sites), namedSuspects)] {
		if site.Bytes >= notableSite {
			suspects = append(suspects, Suspect{
				What: "heap in use", Growth: site.Bytes, Unit: Bytes, Share: site.Bytes / total,
				Function: site.Function, File: site.File, Line: site.Line,
				Weak: memory.Value != nil && total < staleProfile**memory.Value,
			})
		}
	}
	return suspects
}

// cloneLives copies deeply, since a Status is the caller's to change.
func cloneLives(lives []Life) []Life {
	lives = slices.Clone(lives)
	for i := range lives {
		life := &lives[i]
		life.Suspects, life.Findings = cloneSuspects(life.Suspects), slices.Clone(life.Findings)
		for j := range life.Findings {
			f := &life.Findings[j]
			f.Suspects = cloneSuspects(f.Suspects)
			for _, number := range []**float64{&f.Value, &f.Limit, &f.SuggestedLimit, &f.RatePerHour, &f.Fitted} {
				if *number != nil {
					*number = new(**number)
				}
			}
		}
	}
	return lives
}

func cloneSuspects(suspects []Suspect) []Suspect {
	suspects = slices.Clone(suspects)
	for i := range suspects {
		suspects[i].Stack = slices.Clone(suspects[i].Stack)
	}
	return suspects
}
