package series

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/leakguard"
)

// GaugePrefix begins the resource of a series that is none of the built-in ones.
const GaugePrefix = "app:"

// LeastMemory is under the footprint of any process. A smaller figure for
// memory is probably not in bytes, and a larger one is probably not a count.
const LeastMemory = 1 << 20

// mostMemory is more than nearly any process has, which settles what 200.000 MiB means.
const mostMemory = 64 << 30

type resourceWords struct {
	resource leakguard.Resource
	words    string
}

// vocabulary lists the words that name each resource, the most specific first.
func vocabulary() []resourceWords {
	return []resourceWords{
		{leakguard.Offheap, "offheap nonheap"},
		{leakguard.Heap, "heap heapalloc heapinuse alloc"},
		{leakguard.Goroutines, "goroutines goroutine"},
		{leakguard.FDs, "fds fd descriptors descriptor filedescriptors openfiles openfds handles"},
		{leakguard.Threads, "threads thread nlwp"},
		{leakguard.PIDs, "pids processes"},
		{leakguard.Memory, "memory mem memstats rss vmrss pss uss wss workingset resident ram " +
			"speicher arbeitsspeicher mémoire memoire memoria memória geheugen память 内存 メモリ"},
	}
}

// otherWords mark a quantity that cannot leak, even if it is about a resource.
const otherWords = "cpu rate ratio percent pct utilization latency duration seconds uptime network syscall " +
	"sent received transmit disk vsz virtual limit limits request requests max free available"

// CheckResource returns an error unless r is a built-in resource or a gauge.
func CheckResource(r leakguard.Resource) error {
	known := slices.ContainsFunc(vocabulary(), func(v resourceWords) bool { return v.resource == r })
	if known || len(r) > len(GaugePrefix) && strings.HasPrefix(string(r), GaugePrefix) {
		return nil
	}
	return fmt.Errorf("unknown resource %q: want memory, heap, offheap, fds, goroutines, threads, pids or app:NAME", r)
}

func inBytes(r leakguard.Resource) bool {
	return r == leakguard.Memory || r == leakguard.Heap || r == leakguard.Offheap
}

// A hint is what a name says about its series.
type hint struct {
	name     string
	resource leakguard.Resource // or empty
	unit     unit
	other    bool // a quantity that cannot leak, such as CPU or a limit
	weak     bool // the name may be a pod's, which has its words by chance
}

func hintOf(name string) hint {
	h := hint{name: name}
	// Label values say nothing about the quantity.
	if before, rest, ok := strings.Cut(name, "{"); ok {
		name = before + " " + rest[strings.LastIndex(rest, "}")+1:] + " " + labelsIn(name)["__name__"]
	}
	name = strings.ReplaceAll(strings.ReplaceAll(name, "max by", ""), "max(", "(")
	w := words(name)
	h.weak = strings.Contains(name, "-") && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-./: ") == ""
	h.weak = h.weak || len(w) == 0 && h.name != "" // only labels
	for _, v := range vocabulary() {
		if anyAmong(w, v.words) {
			h.resource = v.resource
			break
		}
	}
	if h.weak && h.resource == "" {
		return h
	}
	h.unit = unitInName(name, w)
	counter := strings.HasSuffix(strings.TrimSpace(name), "_total")
	h.other = !h.weak && (h.unit.Other || counter || anyAmong(w, otherWords))
	if h.unit.Other || anyAmong(w, "objects percent pct ratio") {
		h.resource = ""
	}
	return h
}

// choose keeps the series, or the columns, that are worth analysing when the
// user has not said which.
func choose[T any](in *input, all []T, about func(T) (string, hint)) []T {
	const unrelated, related, unknown, resource, asked = 0, 1, 2, 3, 4
	rank := func(h hint) int {
		switch {
		case h.other && h.resource == "":
			return unrelated
		case h.other:
			return related
		case h.weak || h.resource == "" && !h.unit.Bytes:
			return unknown
		case h.resource != "" && h.resource == in.opts.Resource:
			return asked
		}
		return resource
	}
	best := unrelated
	for _, v := range all {
		_, h := about(v)
		best = max(best, rank(h))
	}
	var kept []T
	var skipped []string
	for _, v := range all {
		// A name like a pod's may be of any resource, so it stays.
		if name, h := about(v); rank(h) == best || h.weak && !h.other && best < asked {
			kept = append(kept, v)
		} else if !slices.Contains(skipped, name) {
			skipped = append(skipped, name)
		}
	}
	if len(skipped) > 0 {
		in.note("left out %s; --series chooses any of them", List(skipped))
	}
	return kept
}

// identify settles each series' resource and unit.
func (in *input) identify(drafts []*draft) {
	var guessed, small []string
	for _, d := range drafts {
		h, large := d.hint, math.Abs(d.First()) >= LeastMemory
		d.Resource = h.resource
		if h.weak && large || h.unit.Bytes {
			if !inBytes(d.Resource) {
				d.Resource = ""
			}
		}
		switch {
		case in.opts.Resource != "":
			d.Resource = in.opts.Resource
		case d.Resource != "":
		case !h.other && (h.unit.Bytes || in.unit.Bytes):
			d.Resource = leakguard.Memory
		case !h.other && large:
			d.Resource, d.UnitInDoubt = leakguard.Memory, true
			guessed = append(guessed, d.Name)
		default:
			d.Resource = leakguard.Resource(GaugePrefix + d.Name)
		}

		d.Unit = leakguard.Count
		gauge := strings.HasPrefix(string(d.Resource), GaugePrefix)
		if inBytes(d.Resource) || gauge && (h.unit.Bytes || in.unit.Bytes && !h.other) {
			d.Unit = leakguard.Bytes
		}
		switch {
		case d.Unit != leakguard.Bytes || h.unit.Bytes:
		case in.unit.Bytes:
			scale := in.scale(in.unit)
			for i := range d.Points {
				d.Points[i].Value *= scale
			}
		case !large:
			d.UnitInDoubt = true
			small = append(small, d.Name)
		case !inBytes(h.resource):
			d.UnitInDoubt = true
		}
	}
	if len(guessed) > 0 {
		in.note("took %s for memory in bytes; --resource and --unit say otherwise", List(guessed))
	}
	if len(small) > 0 {
		in.note("took %s for bytes, though that is very little memory; --unit gives the real unit", List(small))
	}
}
