package main

import (
	"math/rand"
	"runtime/debug"
	"strconv"
)

type container struct {
	name, image string
	args        []string
	limits      map[string]*int64
}

type pod struct {
	name, namespace string
	labels          map[string]string
	containers      []container
	owner           any
	deadline        *int64
	_               [40]int64
	raw             []byte
}

type node struct {
	left, right *node
	_           uint64
}

//go:noinline
func newPod(i int) *pod {
	text := func(s string) string { return s + strconv.Itoa(i) }
	return &pod{
		name: text(secret + "-web-"), namespace: text("team-"), deadline: new(int64), raw: make([]byte, 200),
		labels: map[string]string{"app": text("a"), "version": text("v"), "hash": text("5d8f7c9b4-")},
		owner:  &container{name: text("owner-")},
		containers: []container{
			{name: text("main-"), image: text("web:"), args: []string{text("--port="), text("--id=")}},
			{name: text("sidecar-"), limits: map[string]*int64{"cpu": new(int64)}},
		},
	}
}

var shapes = map[string]func(c *controller, size int){
	"pods": func(c *controller, size int) {
		c.store = map[string]any{}
		for i := range size / 1700 {
			p := newPod(i)
			c.store[p.name] = p
		}
	},
	"strings": func(c *controller, size int) {
		c.counts = map[string]int{}
		for i := range size / 100 {
			c.counts["tenant-pipelines/nightly-export-of-billing-"+strconv.Itoa(i)] = i
		}
	},
	// No two nodes that are near in the tree are so in memory.
	"tree": func(c *controller, size int) {
		nodes := make([]*node, size/24)
		for i := range nodes {
			nodes[i] = new(node)
		}
		rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		for i := 0; 2*i+2 < len(nodes); i++ {
			nodes[i].left, nodes[i].right = nodes[2*i+1], nodes[2*i+2]
		}
		c.root = nodes[0]
	},
}

func (c *controller) fill(shape func(*controller, int), size int) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	shape(c, size)
	debug.FreeOSMemory()
}
