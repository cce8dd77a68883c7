package evidence

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/legacy"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// namedSuspects is how many of an earlier life's suspects are kept.
	namedSuspects = 3
	// notableSite is the least size of a site that is named. Below it, the profile is sampling noise.
	notableSite = 2 << 20
	// staleProfile: sites that add up to less than this share of memory may have missed what filled it.
	staleProfile = 0.1
)

// pastWork names the reading of earlier lives among the work that was refused.
const pastWork = "lives"

// Past is what the earlier lives left in the directory.
type Past struct {
	Lives    []model.Life
	Restarts []time.Time
	// DyingOf are the resources that the last life of this build was about to die of.
	DyingOf   []model.Resource
	KillLevel model.KillLevel
	// DiedWalking is set if the last life ended abruptly while it walked the heap.
	DiedWalking bool
	Notes       []string
}

// readPast reads the earlier lives, and gives them to the engine.
func (w *Writer) readPast() {
	records, warnings := w.store.Lives()
	var refusal error
	for _, warning := range warnings {
		if errors.Is(warning, allowance.ErrNoRoom) {
			refusal = warning
		} else {
			w.engine.Log(slog.LevelWarn, "a flight record was not read", slog.String("error", warning.Error()))
		}
	}
	w.noteRefusal(pastWork, refusal)

	var p Past
	if w.store.OnTmpfs() {
		p.Notes = []string{"the evidence directory is on tmpfs, so evidence uses the memory that is being guarded; put it on disk"}
		if w.pastRead.IsZero() {
			w.engine.Log(slog.LevelWarn, p.Notes[0], slog.String("dir", w.config.Dir))
		}
	}
	if p.KillLevel = killLevel(records); p.KillLevel.Bytes > 0 && w.pastRead.IsZero() {
		w.engine.Log(slog.LevelWarn, DescribeKillLevel(p.KillLevel))
	}
	build, kills := w.store.buildID, w.config.OOMKills()
	for i, r := range records {
		last := i == len(records)-1
		p.Lives = append(p.Lives, r.Life(last && kills != nil && r.OOMKills != nil && *kills > *r.OOMKills))
		p.Restarts = append(p.Restarts, r.Restarts...)
		p.DiedWalking = r.Walking && r.Ending == ""
		if last && (r.Build == build || r.Build == "" || build == "") {
			p.DyingOf = r.DyingOf
		}
	}
	slices.SortFunc(p.Restarts, time.Time.Compare)
	p.Restarts = slices.CompactFunc(p.Restarts, time.Time.Equal)
	w.pastRead = time.Now()
	w.engine.SetPast(p)
}

// Life describes the life of a record whose process is gone. oomKill says that its cgroup has counted a kill since.
func (r *Record) Life(oomKill bool) model.Life {
	life := model.Life{Started: r.Started, LastSeen: r.Updated, Ending: r.Ending, Bundle: r.Evidence}
	status, err := legacy.DecodeStatus(r.Status)
	if err == nil {
		life.Findings, life.Suspects = status.Findings, lastSuspects(status.Findings)
	}
	age := human.Duration(r.Updated.Sub(r.Started))
	switch r.Ending {
	case model.EndingStopped:
		life.Reason = "stopped cleanly after " + age
	case model.EndingRestart:
		life.Reason = "was restarted by the guard after " + age
	default:
		life.Ending, life.Reason = model.EndingAbrupt, "ended abruptly, and was last seen after "+age
		life.Reason += r.dropOutlivedBudgets(life.Findings)
	}
	if nearest, share := nearestToLimit(life.Findings); share > 0 {
		life.Reason += fmt.Sprintf(", with %s at %.0f%% of its limit (%s)", nearest.Resource, 100*share, describe.Usage(nearest))
	}
	if life.Ending != model.EndingAbrupt {
		return life
	}

	memory := status.Finding(model.Memory)
	if oomKill {
		life.LikelyOOMKill = true
		life.Reason += "; the kernel has since killed a process in this cgroup for lack of memory"
	} else if fatal, _ := describe.FindingAtLimit(life); fatal.Resource == model.Memory {
		life.LikelyOOMKill = true
		life.Reason += "; that fits an OOM kill, which only the pod's status can confirm"
	}
	life.Suspects = append(life.Suspects, largestSites(r.HeapSites, memory)...)
	return life
}

// dropOutlivedBudgets takes from the findings each budget that the life was seen above, since that
// is not what ended it. Memory gets the kernel's limit instead. It returns a clause for the life's reason.
func (r *Record) dropOutlivedBudgets(findings []model.Finding) (clause string) {
	var outlived []string
	for i := range findings {
		f := &findings[i]
		if f.LimitKind != model.LimitBudget || !r.wasAboveLimit(*f) {
			continue
		}
		outlived = append(outlived, fmt.Sprintf("%s for %s", describe.Amount(*f.Limit, f.Unit), describe.Noun(f.Resource)))
		if dropLimit(f); f.Resource != model.Memory {
			continue
		}
		if r.KernelLimit > 0 {
			f.Limit = new(r.KernelLimit)
		}
		if heap := slices.IndexFunc(findings, func(f model.Finding) bool { return f.LimitKind == model.LimitFromMemory }); heap >= 0 {
			dropLimit(&findings[heap])
		}
	}
	if outlived == nil {
		return ""
	}
	return ", having outlived its budget of " + strings.Join(outlived, " and of ")
}

// dropLimit takes away a finding's limit, and the forecast and verdict that rest on it.
func dropLimit(f *model.Finding) {
	f.Limit, f.LimitKind, f.SuggestedLimit = nil, "", nil
	f.LimitAt, f.LimitAtEarliest, f.LimitAtLatest = time.Time{}, time.Time{}, time.Time{}
	switch f.Verdict {
	case model.Spike:
		f.Verdict = model.Growing
	case model.Tight:
		f.Verdict = model.Stable
	}
}

// wasAboveLimit looks at the history too, as a collection can take memory back under a budget.
func (r *Record) wasAboveLimit(f model.Finding) bool {
	return f.Limit != nil && (f.ShareOfLimit() > 1 || slices.ContainsFunc(r.History, func(s Series) bool {
		return s.Resource == f.Resource && slices.ContainsFunc(s.Points, func(p model.Point) bool { return p.High > *f.Limit })
	}))
}

// nearestToLimit leaves out the heap, unless it leaks toward a limit that is not just derived from memory's.
func nearestToLimit(findings []model.Finding) (nearest model.Finding, share float64) {
	for _, f := range findings {
		if s := f.ShareOfLimit(); s > share && (f.Resource != model.Heap || (describe.HasHeapOnlyLimit(f) && f.Verdict == model.Leak)) {
			nearest, share = f, s
		}
	}
	return nearest, share
}

// lastSuspects returns the first suspect of each leak or spike, once for each cause.
func lastSuspects(findings []model.Finding) (suspects []model.Suspect) {
	for _, f := range findings {
		if (f.Verdict != model.Leak && f.Verdict != model.Spike) || len(f.Suspects) == 0 {
			continue
		}
		s := f.Suspects[0]
		if len(suspects) < namedSuspects && !slices.ContainsFunc(suspects, s.SameCause) {
			suspects = append(suspects, s)
		}
	}
	return suspects
}

func largestSites(sites []Site, memory model.Finding) (suspects []model.Suspect) {
	total := 0.0
	for _, site := range sites {
		total += site.Bytes
	}
	for _, site := range sites {
		if site.Bytes >= notableSite && site.Function != "" && len(suspects) < namedSuspects {
			suspects = append(suspects, model.Suspect{
				What: "heap in use", Growth: site.Bytes, Unit: model.Bytes, Share: site.Bytes / total,
				Function: site.Function, File: site.File, Line: site.Line,
				Weak: memory.Value != nil && total < staleProfile**memory.Value,
			})
		}
	}
	return suspects
}
