package series

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/model"
)

// LeastMemory is under the footprint of any process. A smaller figure for
// memory is probably not in bytes, and a larger one is probably not a count.
const LeastMemory = 1 << 20

const (
	// mostMemory is more than nearly any process has, which settles what 200.000 MiB means.
	mostMemory = 64 << 30
	// mostGuessed is more than nearly any machine has, so a larger bare number is not memory.
	mostGuessed = 4 << 40
)

// CheckResource returns an error unless r is a built-in resource or a gauge.
func CheckResource(r model.Resource) error {
	builtin := model.Builtin()
	if slices.Contains(builtin[:], r) || (r.IsGauge() && r != model.GaugePrefix) {
		return nil
	}
	return fmt.Errorf("unknown resource %q: want memory, heap, offheap, fds, goroutines, threads, pids or app:NAME", r)
}

func inBytes(r model.Resource) bool { return r.Unit() == model.Bytes }

// choose keeps the series, or the columns, that are worth analysing when the
// user has not said which: those of the best rank.
func choose[T any](in *input, all []T, about func(T) (name string, h hint, first float64)) (kept []T, err error) {
	const never, unrelated, related, unknown, generic, resource, asked = 0, 1, 2, 3, 4, 5, 6
	levels, shares := map[model.Resource]bool{}, map[model.Resource]bool{}
	ofHost := slices.ContainsFunc(all, func(v T) bool { _, h, _ := about(v); return h.notUse != "" })
	for _, v := range all {
		if _, h, first := about(v); h.kind == share {
			shares[resourceIn(words(h.name))] = true
		} else if h.kind == level && !h.weak && !in.isDoubtful(h, first) {
			levels[h.resource] = true
		}
	}
	partOfMemory := levels[model.Heap] || shares[model.Memory]
	rank := func(_ string, h hint, first float64) int {
		switch w := words(h.name); {
		case h.kind == notLevel:
			return never
		case h.kind == other && h.resource == "":
			return unrelated
		case h.kind == other, h.kind == share && levels[resourceIn(w)], ofHost && is(h.name, "total totalmem totalmemory totalram"):
			return related
		case h.weak, in.isDoubtful(h, first) && (levels[h.resource] || shares[h.resource]):
			return unknown
		case h.resource != "" && h.resource == in.opts.Resource:
			return asked
		// Beside memory by name, other bytes are more likely traffic or files.
		case h.resource != "", h.kind == share, h.unit.Bytes && !levels[model.Memory] && (!partOfMemory || anyAmong(w, inUseWords+" sys")):
			return resource
		case is(h.name, genericColumns+" usage used"):
			return generic
		}
		return unknown
	}
	best := never
	for _, v := range all {
		best = max(best, rank(about(v)))
	}
	refuse := best == never && in.opts.Resource == ""
	var skipped []string
	for _, v := range all {
		// A name like a pod's may be of any resource, so it stays.
		if name, h, first := about(v); (rank(name, h, first) == best && !refuse) || (h.weak && h.kind == level && best < asked) {
			kept = append(kept, v)
		} else if !slices.Contains(skipped, name) {
			skipped = append(skipped, name)
		}
	}
	if refuse && len(skipped) > 0 {
		return nil, fmt.Errorf("found only counters, ids, scores or times, which cannot leak: %s; --series judges one all the same", List(skipped))
	} else if len(skipped) > 0 {
		in.note("left out %s; --series chooses any of them", List(skipped))
	}
	return kept, nil
}

// isDoubtful reports whether a name such as mem_gps begins like memory but goes
// on to something else, and has a figure too small for memory.
func (in *input) isDoubtful(h hint, first float64) bool {
	w := words(h.name)
	return inBytes(h.resource) && !h.unit.Bytes && !in.unit.Bytes && first < LeastMemory &&
		!endsIn(w, usageWords+" set") && resourceIn(w[len(w)-1:]) == ""
}

// identify settles each series' resource and unit, and notes what had to be guessed.
func (in *input) identify(drafts []*draft) {
	names := map[string][]string{}
	for _, d := range drafts {
		if !in.opts.Resource.IsGauge() {
			d.NotUse = d.hint.notUse
		}
		guess := in.settleResource(d)
		guess = cmp.Or(in.settleUnit(d), guess)
		names[guess] = append(names[guess], d.Name)
	}
	delete(names, "")
	for _, guess := range slices.Sorted(maps.Keys(names)) {
		in.note("took %s for %s", List(names[guess]), guess)
	}
}

func (in *input) settleResource(d *draft) (guess string) {
	h, first := d.hint, math.Abs(d.First())
	// A pod called thread-pool-1 does not have millions of threads.
	if !inBytes(h.resource) && (h.unit.Bytes || (h.weak && first >= LeastMemory)) {
		h.resource = ""
	}
	if h.unit.Percent && inBytes(in.opts.Resource) {
		h.kind = share // and no number of bytes
	} else if d.Resource = cmp.Or(in.opts.Resource, h.resource); d.Resource != "" {
		return ""
	}
	bare := h.kind == level && !h.counted
	switch {
	case h.kind == level && d.stated.Bytes:
		d.Resource = model.Memory
		return "memory, by the unit alone; --resource says otherwise"
	case h.kind == level && (h.unit.Bytes || in.unit.Bytes):
		d.Resource = model.Memory
		return ""
	case (bare || h.kind == share) && first >= LeastMemory && first < mostGuessed:
		d.Resource, d.UnitInDoubt = model.Memory, true
		return "memory in bytes, as a guess; --resource and --unit say otherwise"
	case h.kind == share && !h.unit.Percent && !slices.ContainsFunc(d.Points, func(p Point) bool { return p.Value > 1 }):
		d.Full, guess = 1, "a ratio that is full at 1; --limit says otherwise"
	case h.kind == share && first <= 100:
		d.Full, guess = 100, "a percentage that is full at 100; --limit says otherwise"
	case bare:
		guess = "a count, as a guess; --resource and --unit say otherwise"
	}
	d.Resource = model.Resource(model.GaugePrefix + d.gaugeName(len(in.byKey) == 1))
	return guess
}

func (in *input) settleUnit(d *draft) (guess string) {
	h := d.hint
	gaugeInBytes := d.Resource.IsGauge() && (h.unit.Bytes || (in.unit.Bytes && h.kind == level))
	if d.Unit = model.Bytes; !inBytes(d.Resource) && !gaugeInBytes {
		d.Unit = model.Count
	}
	switch {
	case d.Unit != model.Bytes || h.unit.Bytes:
	case in.unit.Bytes:
		scale := in.scale(in.unit)
		for i := range d.Points {
			d.Points[i].Value *= scale
		}
	case math.Abs(d.First()) < LeastMemory:
		d.UnitInDoubt = true
		return "bytes, though that is very little memory; --unit gives the real unit"
	case !inBytes(h.resource):
		d.UnitInDoubt = true
	}
	return ""
}

var metricName = regexp.MustCompile(`[\w:]+_\w+`)

// gaugeName names what a series measures, so that all series of a metric are one resource.
func (d *draft) gaugeName(alone bool) string {
	name := d.hint.name
	if !d.column || strings.Contains(name, "{") {
		// Of a query's words, the longest with an underscore is its metric.
		metrics := append(metricName.FindAllString(selectors.ReplaceAllString(name, " "), -1), "")
		name = cmp.Or(slices.MaxFunc(metrics, func(a, b string) int { return len(a) - len(b) }), selectors.ReplaceAllString(name, ""))
	}
	if name = strings.TrimSpace(name); (name == "" && len(d.Labels) > 0) || (podName.MatchString(name) && !d.hint.counted && !alone) {
		return "value"
	}
	return cmp.Or(name, d.Name)
}
