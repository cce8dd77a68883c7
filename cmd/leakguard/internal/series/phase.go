package series

import (
	"cmp"
	"maps"
	"slices"
)

// jumpFactor is a change from one sample to the next that suggests another process.
const jumpFactor = 1.5

// joinPhases joins the series that differ only in some labels, if those are phases of one process, such as warm-up and load.
func (in *input) joinPhases(drafts []*draft, labels []string) []*draft {
	groups := map[string][]*draft{}
	without := func(d *draft) map[string]string {
		rest := maps.Clone(d.Labels)
		maps.DeleteFunc(rest, func(name, _ string) bool { return slices.Contains(labels, name) })
		return rest
	}
	for _, d := range drafts {
		key := keyOf(d.metric+" "+d.hint.name, without(d))
		groups[key] = append(groups[key], d)
	}
	for _, group := range groups {
		if points := inTurns(group); points != nil {
			for _, d := range group {
				d.Points = nil
			}
			group[0].Points, group[0].Labels = points, without(group[0])
			in.note("took %s for phases of one process; --by keeps them apart", List(labels))
		}
	}
	return slices.DeleteFunc(drafts, func(d *draft) bool { return d.Points == nil })
}

// inTurns returns the points of several series as one, if each comes in stretches that
// no other interrupts, and most begin near the value before them. Otherwise it returns nil.
func inTurns(group []*draft) (all []Point) {
	if len(group) < 2 || group[0].Points[0].Time == group[1].Points[0].Time {
		return nil
	}
	for _, d := range group {
		all = append(all, d.Points...)
	}
	slices.SortFunc(all, byTime)
	jumps := 0
	for _, d := range group {
		stretches, last := 0, -2
		for _, p := range d.Points {
			i, _ := slices.BinarySearchFunc(all, p, byTime)
			if before := all[max(i-1, 0)].Value; last < 0 && max(before, p.Value) > jumpFactor*min(before, p.Value) {
				jumps++
			}
			if i != last+1 {
				stretches++
			}
			last = i
		}
		if stretches > max(1, len(d.Points)/2) || 2*jumps >= len(group) {
			return nil
		}
	}
	return slices.CompactFunc(all, func(a, b Point) bool { return a.Time == b.Time })
}

func byTime(a, b Point) int { return cmp.Compare(a.Time, b.Time) }
