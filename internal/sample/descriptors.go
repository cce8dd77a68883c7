package sample

import (
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// A leak ends when the call that leaks finds too few slots: two for a pipe, and about eight to start a child.
	// So a table is full with fewer than fewFree left. One that has climbed there is full with fullShare of it left, up to mostFree.
	fewFree, mostFree, fullShare = 2, 8, 0.01
	// A climb is this many new highs after the start-up. A pool that is opened at once has fewer.
	leastHighs = 3
	// turnoverGap is the seconds, before Speedup, between two looks at a full table.
	turnoverGap = 60
	// A look covers lookedAt descriptors. They have turned over once more than turnedOver of them have changed.
	lookedAt, turnedOver = 256, 0.02
)

// descriptors also returns how many slots of the table are free.
func (s *Sampler) descriptors(t float64) (r model.Reading, free int) {
	if s.kernel.Process == nil {
		return model.Reading{Err: s.kernel.ProcessErr}, 0
	}
	rlimit, err := s.kernel.Process.DescriptorLimit()
	if err != nil {
		return model.Reading{Err: err}, 0
	}
	limit := tighter(float64(rlimit), s.budgets[model.FDsIndex])
	if s.kernel.Process.CountIsCheap() {
		n, err := s.kernel.Process.CountDescriptors()
		if err != nil {
			return model.Reading{Err: err}, 0
		}
		r = model.NewReading(float64(n), limit)
	} else {
		r = s.fds.read(t, limit, s.kernel.Process.CountDescriptors)
	}
	r.FullFor = s.turnover.fullFor(t, s.kernel.Process, int(r.Value), rlimit)
	return r, rlimit - int(r.Value)
}

// A linkReader is a [target.Process].
type linkReader interface {
	DescriptorLink(fd int) (string, error)
}

// A turnoverMeter tells a table that a leak has filled from one that is full of work, whose descriptors come and go.
// Files are told apart only by their paths, so the same paths reopened in the same slots look like a leak.
type turnoverMeter struct {
	// gap is turnoverGap, and startUp the end of that, in real seconds.
	gap, startUp float64

	// high is the most that were open lately, and highs counts its rises by more than mostFree.
	high, highs int
	// links are what some descriptors referred to at since, and still did at looked. It is nil unless the table is full.
	links         []string
	since, looked float64
}

// fullFor returns the seconds for which the table has been seen full of the same descriptors.
// Any sample with room starts the count again: a leak soon takes the slots that the guard's own files leave.
func (m *turnoverMeter) fullFor(t float64, p linkReader, open, limit int) float64 {
	full := fewFree - 1
	if m.climbed(t, open, limit) {
		full = min(max(fewFree, int(fullShare*float64(limit))), mostFree)
	}
	if open == 0 || limit-open > full {
		m.links = nil
		return 0
	}
	if m.links == nil || t-m.looked >= m.gap {
		links := readLinks(p, limit)
		if m.looked = t; !sameLinks(m.links, links) {
			m.links, m.since = links, t
		}
	}
	return m.looked - m.since
}

// climbed reports whether the table has grown to its level, in the upper half of it.
func (m *turnoverMeter) climbed(t float64, open, limit int) bool {
	switch {
	case t < m.startUp || open < limit/2:
		m.high, m.highs = open, 0
	case open > m.high+mostFree:
		m.high, m.highs = open, m.highs+1
	}
	return m.highs >= leastHighs
}

// readLinks reads the links of descriptors all over the table, which needs no free slot.
// A socket's or a pipe's link has its inode. One that cannot be read is "".
func readLinks(p linkReader, limit int) []string {
	links := make([]string, min(limit, lookedAt))
	for i := range links {
		fd := int64(i) * int64(limit) / int64(len(links))
		links[i], _ = p.DescriptorLink(int(fd))
	}
	return links
}

func sameLinks(before, now []string) bool {
	if len(before) != len(now) {
		return false
	}
	changed, unread := 0, 0
	for i, link := range now {
		if link != before[i] {
			changed++
		}
		if link == "" {
			unread++
		}
	}
	return unread <= mostFree && float64(changed) <= max(fewFree, turnedOver*float64(len(now)))
}
