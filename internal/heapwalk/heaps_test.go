package heapwalk

import (
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"strconv"
	"sync"
	"testing"
)

type (
	container struct {
		name, image string
		args        []string
		limits      map[string]*int64
	}
	pod struct {
		name, namespace string
		labels          map[string]string
		containers      []container
		owner           any
		deadline        *int64
		_               [40]int64
		raw             []byte
	}
	treeNode struct {
		left, right *treeNode
		key         uint64
	}
	listNode struct {
		next  *listNode
		value *int64
	}
)

func newPod(i int) *pod {
	text := func(s string) string { return s + strconv.Itoa(i) }
	return &pod{
		name: text("web-frontend-"), namespace: text("team-"), deadline: new(int64), raw: make([]byte, 200),
		labels: map[string]string{"app": text("a"), "version": text("v"), "hash": text("5d8f7c9b4-")},
		owner:  &container{name: text("owner-")},
		containers: []container{
			{name: text("main-"), image: text("registry.example/web:"), args: []string{text("--port="), text("--id=")}},
			{name: text("sidecar-"), limits: map[string]*int64{"cpu": new(int64)}},
		},
	}
}

// A heapShape builds a heap of about so many bytes. stop ends its goroutines.
type heapShape struct {
	name  string
	build func(size int) (data any, stop func())
}

func plain(build func(size int) any) func(int) (any, func()) {
	return func(size int) (any, func()) { return build(size), func() {} }
}

var heapShapes = []heapShape{
	{"pods", plain(func(size int) any {
		store := map[string]any{}
		for i := range size / 1700 {
			p := newPod(i)
			store[p.name] = p
		}
		return store
	})},
	{"strings", plain(func(size int) any {
		failures := map[string]int{}
		for i := range size / 100 {
			failures["tenant-pipelines/nightly-export-of-billing-"+strconv.Itoa(i)] = i
		}
		return failures
	})},
	{"tree", plain(func(size int) any {
		// Neighbours in the tree are far apart in memory, as after inserts in random order.
		nodes := make([]*treeNode, size/24)
		for i := range nodes {
			nodes[i] = &treeNode{key: uint64(i)}
		}
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		for i := 0; 2*i+2 < len(nodes); i++ {
			nodes[i].left, nodes[i].right = nodes[2*i+1], nodes[2*i+2]
		}
		return nodes[0]
	})},
	{"list", plain(func(size int) any {
		var head *listNode
		for range size / 24 {
			head = &listNode{head, new(int64)}
		}
		return head
	})},
	{"syncmap", plain(func(size int) any {
		m := new(sync.Map)
		for i := range size / 150 {
			m.Store(i+1000, &listNode{})
		}
		return m
	})},
	{"buffers", plain(func(size int) any {
		buffers := make([][]byte, size/(16<<10))
		for i := range buffers {
			buffers[i] = make([]byte, 16<<10)
			buffers[i][0] = 1
		}
		return buffers
	})},
	{"goroutines", func(size int) (any, func()) {
		var started, ended sync.WaitGroup
		stop := make(chan struct{})
		for i := range size / 5000 {
			started.Add(1)
			p := newPod(i)
			ended.Go(func() { started.Done(); <-stop; runtime.KeepAlive(p) })
		}
		started.Wait()
		return nil, func() { close(stop); ended.Wait() }
	}},
}

func mustWalk(t testing.TB, f *Finder) []Holder {
	t.Helper()
	holders, err := f.Walk(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return holders
}

func readMetric(name string) uint64 {
	s := []metrics.Sample{{Name: name}}
	metrics.Read(s)
	return counter(s[0])
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
