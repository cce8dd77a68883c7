package model

import (
	"cmp"
	"slices"
)

// An Explanation is what is known of the causes of one resource's growth. Its fields go into the [Finding].
type Explanation struct {
	Suspects    []Suspect
	Unexplained float64
	SearchNote  string
}

// Explanations has one for each resource that has been looked at.
type Explanations map[Resource]Explanation

// Site is the suspect's line. It is zero if that is unknown.
func (s Suspect) Site() Frame { return Frame{Function: s.Function, File: s.File, Line: s.Line} }

// SameCause reports whether two suspects have one holder, lead to one line or, having none, name the same thing.
func (s Suspect) SameCause(other Suspect) bool {
	if s.Holder != nil && other.Holder != nil {
		return s.Holder.Name == other.Holder.Name && s.Holder.Type == other.Holder.Type
	}
	return s.Site() == other.Site() && (s.Function != "" || s.What == other.What)
}

// GroupByCause groups the items whose suspects have the same cause, in the order of each group's first.
func GroupByCause[T any](items []T, suspect func(T) Suspect) (groups [][]T) {
	for _, item := range items {
		i := slices.IndexFunc(groups, func(group []T) bool { return suspect(group[0]).SameCause(suspect(item)) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Site is the line of the first suspect that has one. It is zero if that suspect is weak.
func (f Finding) Site() Frame {
	i := slices.IndexFunc(f.Suspects, func(s Suspect) bool { return s.Function != "" })
	if i < 0 || f.Suspects[i].Weak {
		return Frame{}
	}
	return f.Suspects[i].Site()
}

// SameCause reports whether two findings lead to one holder or line. Where a firm line is
// missing, it reports whether one resource is by definition part of the other.
func (f Finding) SameCause(other Finding) bool {
	if len(f.Suspects) > 0 && len(other.Suspects) > 0 {
		if first := f.Suspects[0]; (first.Function != "" || first.Holder != nil) && first.SameCause(other.Suspects[0]) {
			return true
		}
	}
	if a, b := f.Site(), other.Site(); a != (Frame{}) && b != (Frame{}) {
		return a == b
	}
	partOf := map[Resource]Resource{Heap: Memory, Offheap: Memory, Threads: PIDs}
	return f.Resource == other.Resource || partOf[f.Resource] == other.Resource || partOf[other.Resource] == f.Resource
}

// CompareSpecific orders resources by how much they say about a cause: a leak of
// sockets shows in memory too, but is best told as one of descriptors. Gauges come last.
func CompareSpecific(a, b Resource) int {
	order := []Resource{Memory, Offheap, Heap, Goroutines, PIDs, Threads, FDs}
	return cmp.Compare(slices.Index(order, b), slices.Index(order, a))
}

// Cause mirrors the public type.
type Cause struct {
	Suspect  Suspect   `json:"suspect,omitzero"`
	Findings []Finding `json:"findings"`
}

// Causes groups the findings that are rising by their cause, the gravest first.
func Causes(findings []Finding) (causes []Cause) {
	rising := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return !f.Verdict.Rising() })
	gravest := []Verdict{Leak, Spike, Growing}
	slices.SortStableFunc(rising, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(gravest, a.Verdict), slices.Index(gravest, b.Verdict)), CompareSpecific(a.Resource, b.Resource))
	})
	for _, f := range rising {
		i := slices.IndexFunc(causes, func(c Cause) bool { return slices.ContainsFunc(c.Findings, f.SameCause) })
		if i < 0 {
			i, causes = len(causes), append(causes, Cause{})
		}
		c := &causes[i]
		c.Findings = append(c.Findings, f)
		if c.Suspect.What == "" && len(f.Suspects) > 0 {
			c.Suspect = f.Suspects[0]
		}
	}
	return causes
}
