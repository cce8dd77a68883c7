package sample

import "github.com/leakguard/go-leakguard/internal/model"

const (
	// manyInotify is the share of their limit from which inotify instances are watched. Most programs have one or two.
	manyInotify = 1.0 / 16
	// probeGap is the seconds, before Speedup, between two tries at making an instance.
	probeGap = 60
	// inotifySpeedup is the most that counts are sped up. Each reads every descriptor's link, which no Speedup makes cheaper.
	inotifySpeedup = 10
	// mostInotify is the share of the limit that a process must hold to be blamed for using it up.
	mostInotify = 0.5
)

// An inotifyCounter is a [target.Process].
type inotifyCounter interface {
	CountInotify() (int, error)
	InotifyLimit() (int, error)
	NoInotifyLeft() bool
}

// An inotifyMeter counts inotify instances, which run out long before descriptors do.
type inotifyMeter struct {
	pacer pacer
	// counted is how many descriptors there were at the last count. While that holds, no count is needed.
	counted float64
	last    model.Reading
	many    bool
	// lastFree is when an instance was last left, or other processes had used them up.
	lastFree float64

	// The limit is shared by all of a user's processes, and only a try at making an instance tells what they have left.
	gap float64
	// probed is when the last try was made, or the count last changed.
	probed float64
	// rose is set if the count has risen since a try last succeeded, and exhausted if the last one failed.
	rose, exhausted bool
}

// read returns a reading that is not Known until there have been many instances, or where they cannot be counted.
func (m *inotifyMeter) read(t float64, p inotifyCounter, descriptors float64, freeSlots int) model.Inotify {
	if !m.many && descriptors == m.counted {
		return model.Inotify{}
	}
	sysctl, err := p.InotifyLimit()
	limit := float64(sysctl)
	if err != nil || limit == 0 || (!m.many && descriptors < manyInotify*limit) {
		m.counted = descriptors
		return model.Inotify{}
	}
	r := m.count(t, p, descriptors, limit)
	if m.many = m.many || r.Value >= manyInotify*limit; !m.many || !r.Known {
		m.lastFree = t
		return model.Inotify{}
	}
	// A try fails in the same way when the table is full, and must not take its last slot.
	if t-m.probed >= m.gap && r.Value < limit && freeSlots > mostFree {
		m.probed, m.exhausted = t, p.NoInotifyLeft()
		m.rose = m.rose && m.exhausted
	}
	// A lower limit would make a leak of any recent rise, so it is kept if other processes have used up the instances.
	if tookTheLast := m.exhausted && m.rose && r.Value >= mostInotify*limit; tookTheLast {
		r.Limit = min(limit, r.Value)
	} else if r.Value < limit {
		m.lastFree = t
	}
	r.FullFor = t - m.lastFree
	return model.Inotify{Reading: r, UserLimit: limit, Exhausted: m.exhausted && r.Value > 0}
}

func (m *inotifyMeter) count(t float64, p inotifyCounter, descriptors, limit float64) model.Reading {
	if descriptors == m.counted && limit == m.last.Limit {
		return m.last
	}
	m.pacer.items = descriptors
	r := m.pacer.read(t, limit, p.CountInotify)
	if !r.Fresh {
		return r
	}
	if r.Value != m.last.Value {
		m.probed, m.rose, m.exhausted = t, r.Value > m.last.Value, false
	}
	m.last, m.counted = r, descriptors
	return r
}
