package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/remote"
	"github.com/leakguard/go-leakguard/internal/wake"
)

const (
	// Growth shows in fewestWalks, and that of a container which is replaced as it grows in five.
	fewestWalks, mostWalks = 3, 6
	// duty is the share of a core that a walk uses. The process may need the rest.
	duty = 0.5
	// A walk that finds less than this share of the live heap gets a note.
	leastReach = 0.7
	// A holder with this share of what a line has gained explains it.
	fairPart = 0.25
)

// Progress is how far an inspection has come. It may be read from any goroutine.
type Progress struct{ text atomic.Pointer[string] }

func (p *Progress) set(format string, args ...any) { p.text.Store(new(fmt.Sprintf(format, args...))) }

func (p *Progress) String() string { return *cmp.Or(p.text.Load(), new("reading the process")) }

// An inspection is one of a process.
type inspection struct {
	target.Target
	process  *remote.Process
	owners   *code.Map
	progress *Progress
	notes    []string

	growing, largest []model.GrowingHolder
	walks            int
	walked           float64
	// These have only the heap, as two walks sampled it.
	firstWalk, lastWalk *look
}

// Process looks at a process, and again after about length unless that is 0. If ctx ends, it reports what it has.
func Process(ctx context.Context, pid int, length time.Duration, progress *Progress) (*Report, error) {
	p, err := remote.Open(pid)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if p.Denied != nil {
		return nil, p.Denied
	}
	in := &inspection{Target: p.Target(), process: p, progress: progress}
	defer in.Close()
	in.owners, in.notes = code.NewMap(in.Binary, p.OwnPackages()), in.Notes

	var earlier *look
	began := time.Now()
	if length > 0 {
		earlier = in.look()
	}
	in.walk(ctx, began, length)
	in.wait(ctx, began.Add(length))
	r := newReport(in.title(), in.owners, earlier, in.look())
	in.addHolders(r)
	in.addNotes(r)
	if in.Ended() {
		exit, _ := p.Await(ctx, nil)
		return nil, fmt.Errorf("process %d %v while it was being read", pid, exit)
	}
	return r, nil
}

func (in *inspection) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(in.notes, note) {
		in.notes = append(in.notes, note)
	}
}

// wait waits until a time, and reports whether the inspection goes on.
func (in *inspection) wait(ctx context.Context, until time.Time) bool {
	const poll = 100 * time.Millisecond
	for time.Now().Before(until) && !in.Ended() && wake.Wait(ctx, nil, min(poll, time.Until(until))) {
		in.progress.set("looking for growth, after %d walks", in.walks)
	}
	return ctx.Err() == nil && !in.Ended()
}

// look is quick, and so is finished even after an interrupt.
func (in *inspection) look() *look {
	failed := func(what string, err error) bool {
		if err != nil && !errors.Is(err, target.ErrNoProfile) {
			in.note("%s could not be read: %v", what, err)
		}
		return err != nil
	}
	l := &look{time: time.Now(), sampleRate: in.Heap.SampleRate()}
	if census, err := in.Goroutines.Take(context.Background()); !failed("the goroutines", err) {
		l.goroutines = census.Groups
	}
	if descriptors, err := source.DescriptorCensus(in.Process); !failed("the descriptors", err) {
		l.descriptors = descriptors
	}
	if records, err := in.Heap.Records(context.Background(), true); !failed("the heap profile", err) {
		for i, r := range records {
			records[i] = r.Scaled(l.sampleRate)
		}
		l.heap = records
	}
	return l
}

// walk spreads its walks over the length, and makes enough to show growth however long they take.
func (in *inspection) walk(ctx context.Context, began time.Time, length time.Duration) {
	finder, err := in.process.NewFinder(in.owners.Clone().IsUserPackage, duty)
	if err != nil {
		return // the target's note says why
	}
	for i := range mostWalks {
		done := i > 0 && (length == 0 || (i >= fewestWalks && time.Since(began) > length))
		if done || !in.wait(ctx, began.Add(length/(mostWalks-1)*time.Duration(i))) {
			break
		}
		figures, _ := in.Runtime.Read() // it is only for the progress
		in.progress.set("walk %d of %s of heap", i+1, human.Bytes(float64(figures.HeapObjects)))
		if err := in.walkOnce(ctx, finder); err != nil && ctx.Err() == nil {
			in.note("a walk of the heap failed: %v", err)
		}
	}
	if length > 0 && in.walks < fewestWalks {
		in.note("%d walks of the heap were made, and a holder's growth shows only after %d", in.walks, fewestWalks)
	}
}

// walkOnce keeps to the memory that is free, since the command may be in the process's own container.
func (in *inspection) walkOnce(ctx context.Context, finder *remote.Finder) error {
	free := allowance.New(in.process.OwnOutlook)
	ask := func(bytes float64) error { return free.Check(allowance.Price{Other: bytes, Essential: true}) }
	_, _, cost := finder.Cost()
	if err := ask(cost); err != nil {
		return err
	}
	found, err := finder.Inspect(ctx, ask)
	if err != nil {
		return err
	}
	in.growing, in.largest, in.walks, in.walked = found.Growing, found.Largest, in.walks+1, finder.Reached()
	in.lastWalk = &look{sampleRate: in.Heap.SampleRate()}
	symbols := in.Binary.Symbols()
	for _, site := range found.Sites {
		in.lastWalk.heap = append(in.lastWalk.heap, target.HeapRecord{Stack: symbols.Stack(site.PCs), LiveBytes: int64(site.Bytes)})
	}
	in.firstWalk = cmp.Or(in.firstWalk, in.lastWalk)
	return nil
}

func (in *inspection) title() string {
	title := fmt.Sprintf("%s (%s)", in.process.Name, strings.TrimSuffix(fmt.Sprintf("PID %d, %s", in.process.PID, in.Binary.BuildInfo().GoVersion), ", "))
	var parts []string
	if in.Process != nil {
		if memory, err := in.Process.Memory(); err == nil {
			parts = append(parts, human.Bytes(float64(memory.Resident))+" resident")
		}
	}
	if figures, err := in.Runtime.Read(); err == nil && figures.GCCycles > 0 {
		parts = append(parts, human.Bytes(float64(figures.LiveHeap))+" of live heap")
	}
	return strings.TrimSuffix(title+": "+strings.Join(parts, ", "), ": ")
}

func (in *inspection) addHolders(r *Report) {
	r.walked = in.walked
	if in.walks > 1 { // the profile lags by up to two collections, which may be minutes
		r.Grew = append(slices.DeleteFunc(r.Grew, isBareSite), newReport("", in.owners, in.firstWalk, in.lastWalk).Grew...)
	}
	for _, h := range in.largest {
		s := source.HolderSuspect(in.Binary, in.owners, h)
		if h.Stack {
			h.Element = "frames"
		}
		r.Holders = append(r.Holders, Holder{Holder: h.Holder, Element: h.Element, Bytes: h.Size, Function: s.Function, File: s.File, Line: s.Line})
	}
	// A holder says more than the line that allocated what it holds, and goroutines more than their frames.
	goroutinesGrew := slices.ContainsFunc(r.Goroutines, func(g Group) bool { return g.Growth != nil && *g.Growth >= leastFirm })
	for _, h := range in.growing {
		if s := source.HolderSuspect(in.Binary, in.owners, h); !h.Stack || !goroutinesGrew {
			s.Growth, s.Weak = h.Growth, s.Weak || h.Refilling
			r.Grew = append(slices.DeleteFunc(r.Grew, func(site model.Suspect) bool { return isBareSite(site) && explains(site, s.Site(), s.Growth) }), s)
		}
	}
	// What several containers share may be charged to another in each walk, so that none is seen to grow.
	for i := range r.Grew {
		site := &r.Grew[i]
		j := slices.IndexFunc(r.Holders, func(h Holder) bool {
			return isBareSite(*site) && h.Element != "frames" && explains(*site, model.Frame{Function: h.Function, File: h.File, Line: h.Line}, h.Bytes)
		})
		if j >= 0 {
			holder := r.Holders[j].Holder
			holder.Entries = 0
			site.What, site.Holder, site.Advice = holder.Name+" is the largest holder of "+site.What, &holder, ""
		}
	}
	slices.SortStableFunc(r.Grew, func(a, b model.Suspect) int { return cmp.Compare(weight(b), weight(a)) })
	r.rankGrowth()
}

func isBareSite(s model.Suspect) bool { return s.Unit == model.Bytes && s.Holder == nil }

// explains reports whether some bytes from a line are a fair part of what a site has gained.
func explains(site model.Suspect, line model.Frame, bytes float64) bool {
	return site.Site() == line && bytes >= fairPart*site.Growth
}

// weight puts firm counts first, and a holder before a line that has not gained much more.
func weight(s model.Suspect) float64 {
	switch {
	case s.Unit != model.Bytes && s.Weak:
		return 0
	case s.Unit != model.Bytes:
		return math.Inf(1)
	case s.Holder == nil:
		return s.Growth * fairPart
	}
	return s.Growth
}

func (in *inspection) addNotes(r *Report) {
	if figures, _ := in.Runtime.Read(); in.walks > 0 && in.walked < leastReach*float64(figures.LiveHeap) {
		in.note("the last walk reached %s of %s of live heap", human.Bytes(in.walked), human.Bytes(float64(figures.LiveHeap)))
	}
	if in.Heap.SampleRate() == 0 {
		in.note("no allocation site is known, because runtime.MemProfileRate is 0, as it is in a program that does not link pprof")
	}
	r.Notes = in.notes
	if in.walks <= 1 {
		r.noteUnchangedHeap("a slow leak needs a longer --for")
	}
}
