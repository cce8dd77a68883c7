// Package cgroup says how near the calling process's control group is to its
// memory and task limits, on cgroup v1, v2 and a mix of both.
//
//	g, err := cgroup.Open()
//	if err != nil {
//		return err // not Linux, or no cgroup can be read
//	}
//	defer g.Close()
//	m, err := g.Memory()
//	if err == nil && m.Limited {
//		fmt.Println(m.Used, "of", m.Limit)
//	}
//
// The kernel's usage figure, and the kubelet's working set, include caches that
// the kernel drops before it kills anything: a healthy process that writes
// files sits at its limit by those measures. [Memory.Used] leaves them out.
//
// Above memory.high a process is throttled until it does no useful work, so that
// is a limit too. Memory that was swapped out counts as used, and swap adds no room.
//
// A limit can be set on any ancestor, and applies to all that is below it. Each
// reading is therefore of one level, the one with the least headroom, and pairs
// that level's limit with that level's usage. Limits are read afresh each time,
// since Kubernetes changes them in place.
//
// Readings use files that [Open] keeps open. They do not allocate, and they
// work with the descriptor table full.
//
// # What it cannot see
//
// A cgroup namespace hides the ancestors. The kubelet copies a pod's memory limit
// into each container that has none, so that limit is seen, but not what the pod's
// other containers use of it. A limit on an ancestor's tasks, such as the kubelet's
// podPidsLimit, is invisible on v1 and v2, and on v2 so is any other limit on an ancestor.
// Limited is then false; a program has to be told that limit some other way.
// A process that is moved to another cgroup after Open goes on reading the old one.
package cgroup
