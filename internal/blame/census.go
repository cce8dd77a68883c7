package blame

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"maps"
	"runtime/pprof"
	"slices"
	"strconv"

	"github.com/leakguard/go-leakguard/internal/blame/ledger"
)

const (
	// maxGrowers is how many growing groups of a census are described. An
	// informer, the widest leak we know, has about ten stacks.
	maxGrowers = 20
	// maxCounted bounds the groups of one census while it is being taken.
	maxCounted = 2048
	// countGrain is the least growth of a count that tells anything.
	countGrain = 2
)

// A moment is when a census is taken, in seconds since the first step.
type moment struct {
	time     float64
	baseline bool
}

// A series is one kind of census over time. D describes a group.
type series[D any] struct {
	ledger ledger.Ledger
	grown  []grower[D]
	// total is the number of items at the last census.
	total int
}

// A grower is a group that grew.
type grower[D any] struct {
	ledger.Growth
	group D
}

// update records a census, and describes only the groups that grew.
func (s *series[D]) update(at moment, amounts map[uint64]float64, describe func(key uint64) D) {
	s.grown = nil
	if at.baseline {
		s.ledger.Baseline(at.time, amounts)
		return
	}
	s.ledger.Record(at.time, amounts)
	for _, g := range s.ledger.Grown() {
		if len(s.grown) == maxGrowers {
			break
		}
		s.grown = append(s.grown, grower[D]{g, describe(g.Key)})
	}
}

func (s *series[D]) reset() {
	s.ledger.Reset()
	s.grown, s.total = nil, 0
}

// refocus starts the comparison afresh, unless some group is growing steadily
// and the series is not the one in question.
func (s *series[D]) refocus(inQuestion bool) {
	if inQuestion || !slices.ContainsFunc(s.grown, func(g grower[D]) bool { return g.Steady }) {
		s.ledger.Refocus()
	}
}

// worthTaking reports whether a costly census of n items could tell anything.
func (s *series[D]) worthTaking(at moment, n int) bool {
	if s.ledger.Len() == 0 {
		return true
	}
	if at.baseline {
		// A stable process is spared: its last baseline is still true.
		const drift = 8
		return max(n-s.total, s.total-n) > drift+s.total/16
	}
	return n > s.total || len(s.grown) > 0
}

// A tally collects one census. It keeps a sample of each group to describe it by.
type tally[S any] struct {
	amounts map[uint64]float64
	samples map[uint64]S
}

func newTally[S any]() tally[S] {
	return tally[S]{make(map[uint64]float64), make(map[uint64]S)}
}

// add counts amount, and reports whether the group is new and wants a sample.
func (t tally[S]) add(key uint64, amount float64) (first bool) {
	_, known := t.amounts[key]
	if !known && len(t.amounts) >= maxCounted {
		return false
	}
	t.amounts[key] += amount
	return !known
}

func (t tally[S]) sample(key uint64) S { return t.samples[key] }

func (t tally[S]) largestFirst() []uint64 {
	return slices.SortedFunc(maps.Keys(t.amounts), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(t.amounts[b], t.amounts[a]), cmp.Compare(a, b))
	})
}

// scanProfile streams a runtime profile's text form to line, which stops it by
// returning an error.
func scanProfile(name string, line func([]byte) error) error {
	w := &lineWriter{line: line}
	buffered := bufio.NewWriter(w)
	return errors.Join(pprof.Lookup(name).WriteTo(buffered, 1), buffered.Flush())
}

type lineWriter struct {
	line    func([]byte) error
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	const longest = 16 << 10 // more than a full stack; only labels can exceed it
	for rest := p; ; {
		text, after, whole := bytes.Cut(rest, []byte("\n"))
		w.partial = append(w.partial, text[:min(len(text), longest-len(w.partial))]...)
		if !whole {
			return len(p), nil
		}
		if err := w.line(w.partial); err != nil {
			return 0, err
		}
		w.partial, rest = w.partial[:0], after
	}
}

// splitRecord reads a profile's line of the form "figures @ 0x1 0x2".
func splitRecord(line []byte, pcs []uintptr) (figures string, stack []uintptr, ok bool) {
	if len(line) == 0 || line[0] < '0' || line[0] > '9' {
		return "", pcs, false
	}
	head, tail, ok := bytes.Cut(line, []byte(" @"))
	pcs = pcs[:0]
	for field := range bytes.FieldsSeq(tail) {
		if pc, err := strconv.ParseUint(string(field), 0, 64); err == nil {
			pcs = append(pcs, uintptr(pc))
		}
	}
	return string(head), pcs, ok
}
