package sample

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// A table with no more than fewFree slots is full: a pipe or an accept takes them for a moment.
	fewFree = 2
	// turnoverGap is the seconds, before Speedup, between two looks at a full table.
	turnoverGap = 60
	// A look covers lookedAt descriptors. They have turned over once more than turnedOver of them have changed.
	lookedAt, turnedOver = 256, 0.02

	// manyInotify is the share of their limit from which inotify instances are watched. Most programs have one or two.
	manyInotify = 1.0 / 16
)

func (s *Sampler) descriptors(t float64) (r model.Reading) {
	if s.process == nil {
		return model.Reading{Err: s.processErr}
	}
	rlimit, err := s.process.DescriptorLimit()
	if err != nil {
		return model.Reading{Err: err}
	}
	limit := tighter(float64(rlimit), s.budgets[model.FDsIndex])
	if s.process.CountIsCheap() {
		n, err := s.process.CountDescriptors()
		if err != nil {
			return model.Reading{Err: err}
		}
		r = model.NewReading(float64(n), limit)
	} else {
		r = s.fds.read(t, limit, s.process.CountDescriptors)
	}
	r.FullFor = s.turnover.fullFor(t, int(r.Value), rlimit)
	return r
}

// A turnoverMeter tells a table that a leak has filled from one that is full of work, whose descriptors come and go.
type turnoverMeter struct {
	dir string
	gap float64

	// targets are what some descriptors referred to at since, and still did at looked. It is nil unless the table is full.
	targets       []string
	since, looked float64
}

// fullFor returns the seconds for which the table has been seen full of the same descriptors.
func (m *turnoverMeter) fullFor(t float64, open, limit int) float64 {
	if open == 0 || limit-open > fewFree {
		m.targets = nil
		return 0
	}
	if m.targets == nil || t-m.looked >= m.gap {
		targets := m.look(limit)
		if m.looked = t; !sameTargets(m.targets, targets) {
			m.targets, m.since = targets, t
		}
	}
	return m.looked - m.since
}

// look reads the links of descriptors all over the table, which needs no free slot.
// A socket's or a pipe's link has its inode. One that cannot be read is "".
func (m *turnoverMeter) look(limit int) []string {
	targets := make([]string, min(limit, lookedAt))
	for i := range targets {
		fd := int64(i) * int64(limit) / int64(len(targets))
		targets[i], _ = os.Readlink(filepath.Join(m.dir, strconv.FormatInt(fd, 10)))
	}
	return targets
}

func sameTargets(before, now []string) bool {
	if len(before) != len(now) {
		return false
	}
	changed := 0
	for i, target := range now {
		if target == "" || target != before[i] {
			changed++
		}
	}
	return float64(changed) <= max(fewFree, turnedOver*float64(len(now)))
}

// An inotifyMeter counts inotify instances, which run out long before descriptors do.
type inotifyMeter struct {
	pacer pacer
	// counted is how many descriptors there were at the last count. While that holds, no count is needed.
	counted float64
	last    model.Reading
	many    bool
	// lastFree is when an instance was last left.
	lastFree float64
}

// read returns a reading that is not Known until there have been many instances, or where they cannot be counted.
func (m *inotifyMeter) read(t float64, p *procstat.Process, descriptors float64) model.Reading {
	if !m.many && descriptors == m.counted {
		return model.Reading{}
	}
	sysctl, err := p.InotifyLimit()
	limit := float64(sysctl)
	if err != nil || limit == 0 || (!m.many && descriptors < manyInotify*limit) {
		m.counted = descriptors
		return model.Reading{}
	}
	r := m.last
	if descriptors != m.counted || limit != r.Limit {
		m.pacer.items = descriptors
		if r = m.pacer.read(t, limit, p.CountInotify); r.Fresh {
			m.last, m.counted = r, descriptors
		}
	}
	if r.Value < limit {
		m.lastFree = t
	}
	if m.many = m.many || r.Value >= manyInotify*limit; !m.many || !r.Known {
		return model.Reading{}
	}
	r.FullFor = t - m.lastFree
	return r
}
