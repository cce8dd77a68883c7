package blame

import (
	"context"
	"slices"
	"strings"
	"time"
)

// shortlists returns the stories worth telling for each target.
func (v *Investigator) shortlists() map[string][]story {
	clear(v.tracer.used)
	leaked := v.goroutineStories()
	descriptors, children, held := v.descriptorStories(leaked), v.childStories(), v.threadStories(leaked)
	sites, outside := v.heapStories(leaked), v.offheapStories(descriptors, children, held)
	all := map[string][]story{
		goroutines: leaked,
		fds:        descriptors,
		threads:    held,
		pids:       rank(slices.Concat(children, held)),
		heap:       sites,
		offheap:    outside,
		memory:     memoryStories(v.figures, sites, leaked, outside),
	}
	lists := make(map[string][]story, len(v.targets))
	for resource := range v.targets {
		list := v.withCustom(resource, shortlist(all[resource]))
		lists[resource] = list[:min(len(list), maxSuspects)]
	}
	return lists
}

// unexplained reports whether a main suspect lacks a line that a trace could
// give, and the slowest rate among those that are counts.
func unexplained(lists map[string][]story) (found bool, slowest float64) {
	for _, list := range lists {
		for _, s := range list {
			const main = 0.25
			if !s.open || !s.rising || s.weight() < main*list[0].weight() && s.Bytes == list[0].Bytes {
				continue
			}
			found = true
			rate := s.rate / float64(max(len(s.parts), 1))
			if !s.Bytes && (slowest == 0 || rate < slowest) {
				slowest = rate
			}
		}
	}
	return found, slowest
}

func (v *Investigator) canTrace() bool { return !v.config.NoTrace && !v.tracer.unreadable }

func (v *Investigator) steerTrace(ctx context.Context, lists map[string][]story, headroom float64, leak, more bool) {
	t := &v.tracer
	needed, rate := unexplained(lists)
	switch {
	case t.running():
		if lasted := time.Since(t.started); !needed || !more || !v.pace.solvent(leak) || lasted >= v.pace.traceLimit(rate) {
			t.stop()
			v.pace.traced(v.clock(), lasted, !needed)
			if !needed {
				t.evidence = nil // the findings hold the answers, and a later question starts afresh
			}
		}
	case needed && v.canTrace() && v.pace.mayTrace(v.clock(), leak):
		if !t.start(ctx, v.code, headroom, v.tasks()) {
			v.pace.traced(v.clock(), 0, false)
		}
	}
}

func (v *Investigator) report(lists map[string][]story, leak bool) Report {
	r := Report{Suspects: make(map[string][]Suspect), Notes: slices.Clone(v.notes), Settled: true}
	needed, _ := unexplained(lists)
	switch {
	case needed && v.config.NoTrace:
		r.Notes = append(r.Notes, "tracing is switched off, so a suspect whose stacks are a library's has no line of yours")
	case needed && v.tracer.note != "":
		r.Notes = append(r.Notes, v.tracer.note)
	}
	hopeful := v.tracer.running() || v.canTrace() && v.pace.fruitless == 0 && v.pace.solvent(leak)
	for resource, list := range lists {
		r.Suspects[resource] = nil // looked at, whatever was found
		for _, s := range list {
			r.Suspects[resource] = append(r.Suspects[resource], s.Suspect)
		}
		counted := !strings.HasPrefix(resource, "app:") ||
			slices.ContainsFunc(v.custom, func(c *customCensus) bool { return c.explains(resource) })
		early := counted && v.pace.rounds < 2*quickRounds && (len(list) == 0 || !list[0].steady)
		// A site whose stack was cut is being looked up.
		deepening := (resource == heap || resource == memory) && v.heap.deep && len(list) > 0 && list[0].cut
		if early || deepening || len(list) > 0 && list[0].open && hopeful && (list[0].Function == "" || list[0].Weak || v.tracer.running()) {
			r.Settled = false
		}
	}
	due := v.pace.censusDue - v.clock()
	for _, c := range v.custom {
		if c.note != "" {
			r.Notes = append(r.Notes, c.note)
		}
		if c.pending != nil {
			due = min(due, v.pace.scaled(time.Second))
		}
		// One that rises may yet turn out to be the cause.
		if len(lists) > 0 && v.wanted(c.explains) && c.note == "" && v.pace.rounds < 2*quickRounds &&
			(c.ledger.Len() < 3 || len(c.grown) > 0 && !c.grown[0].Steady) {
			r.Settled = false
		}
	}
	if v.tracer.running() {
		due = min(due, v.tracer.pause)
	} else if wait := v.pace.traceDue - v.clock(); needed && v.canTrace() && wait > 0 {
		due = min(due, wait)
	}
	r.Next = max(due, time.Millisecond)
	return r
}
