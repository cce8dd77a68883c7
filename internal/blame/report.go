package blame

import (
	"context"
	"slices"
	"time"
)

// stories returns what the built-in censuses say of each resource.
func (v *Investigator) stories() map[string][]story {
	clear(v.tracer.used)
	leaked := v.goroutineStories()
	descriptors, children, held := v.descriptorStories(leaked), v.childStories(leaked), v.threadStories(leaked)
	sites, outside := v.heapStories(leaked), v.offheapStories(descriptors, children, held)
	return map[string][]story{
		goroutines: leaked,
		fds:        descriptors,
		threads:    held,
		pids:       rank(slices.Concat(children, held)),
		heap:       sites,
		offheap:    outside,
		memory:     memoryStories(v.figures, sites, leaked, outside),
	}
}

// shortlists returns the stories worth telling for each target.
func (v *Investigator) shortlists() map[string][]story {
	all := v.stories()
	if _, heapRises := v.targets[heap]; !heapRises {
		all[memory] = withoutBystanders(all[memory])
	}
	lists := make(map[string][]story, len(v.targets))
	for resource := range v.targets {
		list := v.withCustom(resource, shortlist(all[resource]))
		lists[resource] = list[:min(len(list), maxSuspects)]
		// A leak that pauses, or that sampling misses for a while, keeps its suspects.
		if last := v.standing[resource]; last != nil && (len(list) == 0 || !list[0].steady) {
			lists[resource] = last
		}
	}
	v.standing = make(map[string][]story)
	for resource, list := range lists {
		if v.targets[resource] && len(list) > 0 && list[0].steady && !list[0].open {
			v.standing[resource] = list
		}
	}
	return lists
}

// unexplained reports whether a main suspect lacks a line that a trace could
// give, and the slowest rate among those that are counts.
func (v *Investigator) unexplained(lists map[string][]story) (found bool, slowest float64) {
	for resource, list := range lists {
		for _, s := range list {
			const main = 0.25
			// Only a leak is urgent enough to trace before it is seen to go on.
			if !s.open || !s.rising && !v.targets[resource] || s.weight() < main*list[0].weight() && s.Bytes == list[0].Bytes {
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

func (v *Investigator) steerTrace(ctx context.Context, lists map[string][]story, leak, more bool) {
	t := &v.tracer
	needed, rate := v.unexplained(lists)
	switch {
	case t.running():
		if lasted := time.Since(t.started); needed && more && v.config.Allowance.Overdrawn() {
			// It was not given its chance, so the next comes as soon as there is time for it.
			t.stop()
			t.note = "tracing comes in short spells, because the process is busy; a suspect's line may be missing or unconfirmed"
			v.pace.traceDue = v.clock() + v.config.Allowance.Rest()
		} else if !needed || !more || t.spent(leak) || !v.pace.solvent(leak) || lasted >= v.pace.traceLimit(rate) {
			t.stop()
			v.pace.traced(v.clock(), lasted, !needed)
			if !needed {
				t.evidence = nil // the findings hold the answers, and a later question starts afresh
			}
		}
	case needed && v.canTrace() && v.pace.mayTrace(v.clock(), leak):
		if rest := v.config.Allowance.Rest(); rest > 0 {
			v.pace.traceDue = v.clock() + rest
		} else if !t.start(ctx, v.code, v.tasks()) {
			v.pace.traced(v.clock(), 0, false)
		}
	}
}

func (v *Investigator) report(lists map[string][]story, leak bool) Report {
	r := Report{Suspects: make(map[string][]Suspect), Notes: slices.Clone(v.notes), Settled: true}
	for resource, list := range lists {
		r.Suspects[resource] = nil // looked at, whatever was found
		for _, s := range list {
			r.Suspects[resource] = append(r.Suspects[resource], s.Suspect)
		}
		// A leak's warning does not wait for what is only growing.
		if v.targets[resource] == leak && !v.settled(resource, list, leak) {
			r.Settled = false
		}
	}
	needed, _ := v.unexplained(lists)
	switch {
	case needed && v.config.NoTrace:
		r.Notes = append(r.Notes, "tracing is switched off, so a suspect whose stacks are a library's has no line of yours")
	case needed && v.canTrace() && !v.tracer.running() && !v.pace.solvent(leak):
		r.Notes = append(r.Notes, "tracing is paused, because the search has used up its processor time for now; a suspect's line may be missing or unconfirmed")
	case needed && v.tracer.note != "":
		r.Notes = append(r.Notes, v.tracer.note)
	}

	due := v.pace.censusDue - v.clock()
	for _, c := range v.custom {
		if c.note != "" {
			r.Notes = append(r.Notes, c.note)
		}
		if c.pending != nil {
			due = min(due, v.pace.scaled(time.Second))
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

// settled reports whether waiting is unlikely to improve a resource's first suspect.
func (v *Investigator) settled(resource string, list []story, leak bool) bool {
	early, gauge := v.pace.rounds < 2*quickRounds, isGauge(resource)
	counted := !gauge
	for _, c := range v.custom {
		if !c.explains(resource) || c.note != "" {
			continue
		}
		counted = true
		if early && (c.ledger.Len() < 3 || len(c.grown) > 0 && !c.grown[0].Steady) {
			return false // one of its groups may yet turn out to be the cause
		}
	}
	if len(list) == 0 {
		return !early || !counted
	}
	first := list[0]
	hopeful := v.tracer.running() || v.canTrace() && v.pace.fruitless == 0 && v.pace.solvent(leak)
	// A group of the user's may be first only until the built-in censuses have spoken.
	unsure := !first.steady || !gauge && !slices.ContainsFunc(list, func(s story) bool { return s.steady && !s.custom })
	improving := early && unsure || first.open && hopeful || first.cut && v.heap.deep
	return !improving
}
