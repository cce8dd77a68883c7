package heapwalk

import (
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
)

type tinyNode struct{ next *tinyNode }

// Each of these has far more of one thing than a controller does.
var hugeShapes = []heapShape{
	{"paths", plain(func(int) any {
		leaf := func() *listNode { return new(listNode) }
		return forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(leaf))))))))))))))))()
	})},
	{"a list of 8-byte nodes", plain(func(size int) any {
		var head *tinyNode
		for range size / 8 {
			head = &tinyNode{head}
		}
		return head
	})},
	{"a slice of 8-byte nodes", plain(func(size int) any {
		var nodes []*tinyNode
		for range size / 8 {
			nodes = append(nodes, new(tinyNode))
		}
		return nodes
	})},
	{"bare goroutines", func(size int) (any, func()) {
		count := size / 200 // their stacks are ten times the size
		var started, ended sync.WaitGroup
		stop := make(chan struct{})
		started.Add(count)
		for range count {
			ended.Go(func() { node := &listNode{next: new(listNode)}; sink(node); started.Done(); <-stop; sink(node) })
		}
		started.Wait()
		return nil, func() { close(stop); ended.Wait() }
	}},
}

var sink = func(*listNode) {}

func TestAHugeProgramIsWalkedWhole(t *testing.T) {
	size := 1 << 20
	if full() {
		size = 100 << 20 // 13 million nodes, and 520,000 goroutines
	}
	for _, shape := range hugeShapes {
		t.Run(shape.name, func(t *testing.T) {
			f := newFinder(t)
			mustWalk(t, f) // the index is then a part of the live heap
			data, stop := shape.build(size)
			forked = data // a variable keeps its type
			defer func() { forked = nil }()
			defer debug.FreeOSMemory()
			defer stop()
			runtime.GC()
			runtime.GC()
			live := readMetric("/gc/heap/live:bytes")
			mustWalk(t, f)
			// The finder itself is not walked.
			const finderBytes = 512 << 10
			if reached := f.last.bytes - f.last.stacks; float64(reached+finderBytes) < 0.99*float64(live) || f.last.dropped > 0 {
				t.Errorf("reached %d of %d bytes: %+v", reached, live, f.last)
			}
			if shape.name == "paths" && f.last.nodes < 1<<17-1 {
				t.Errorf("%d nodes", f.last.nodes)
			}
		})
	}
}
