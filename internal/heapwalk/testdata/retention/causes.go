package main

import (
	"maps"
	"runtime"
	"strconv"
	"sync"
	"time"
)

// A ring is as long as its capacity, and clears what it gives out.
type ring struct {
	slots       []*Pod
	head, count int
}

func (r *ring) push(p *Pod) {
	if r.count == len(r.slots) {
		grown := make([]*Pod, max(16, 8*r.count))
		copy(grown[copy(grown, r.slots[r.head:]):], r.slots[:r.head])
		r.slots, r.head = grown, 0
	}
	r.slots[(r.head+r.count)%len(r.slots)] = p
	r.count++
}

func (r *ring) pop() *Pod {
	p := r.slots[r.head]
	r.slots[r.head], r.head, r.count = nil, (r.head+1)%len(r.slots), r.count-1
	return p
}

type (
	client  struct{ session *session }
	session struct {
		client *client
		pod    *Pod
	}
)

func (c *client) close() { c.session = nil }

func release(*Pod)            {}
func releaseSession(*session) {}

func dial(*Pod) {
	c := &client{&session{pod: decode()}}
	c.session.client = c
	runtime.SetFinalizer(c, (*client).close)
}

//go:noinline
func dialWithClosure(p *Pod) {
	c := &client{&session{pod: p}}
	runtime.SetFinalizer(c, func(*client) { c.close() })
}

func dialWithCleanup(p *Pod) {
	c := new(client)
	runtime.AddCleanup(c, releaseSession, &session{c, p})
}

func releaseLater(r *Reconciler, p *Pod) { runtime.AddCleanup(r, release, p) }

func hang(*Pod) { select {} }

func expireLater(p *Pod) { time.AfterFunc(time.Hour, func() { p.Raw = nil }) }

//go:noinline
func forward(r *Reconciler, out chan *Pod) {
	for p := range r.events {
		out <- p
	}
}

//go:noinline
func flush(r *Reconciler, mu *sync.Mutex) {
	for {
		mu.Lock()
		r.ring.pop()
	}
}

// A struct that is a variable has no descriptor in the binary.
var directory struct {
	name   string
	shards struct{ first, second shard }
}

//go:noinline
func enter(p *Pod) {
	if directory.shards.second.items == nil {
		directory.shards.second.items = map[UID]*Pod{}
	}
	directory.shards.second.items[p.UID] = p
}

// lookUp leaves a pointer to the reconciler in its frame, where it is dead.
//
//go:noinline
func lookUp(r *Reconciler, wake chan int) {
	time.Sleep(time.Microsecond)
	wake <- len(r.seen)
	<-wake
}

// A pooled is in sync's list of pools, by a pointer into it.
type pooled struct {
	buffers sync.Pool
	pods    map[UID]*Pod
}

type server struct{ store *pooled }

func (*server) Run() {}

func (s scenario) sharing(other string) scenario    { s.SharedWith = other; return s }
func (s scenario) stuckIn(function string) scenario { s.Stuck = function; return s }
func (s scenario) inBytes() scenario                { s.Entries, s.walks = false, 7; return s }

// step replaces what a scenario of a field does between walks.
func (s scenario) step(start func(*Reconciler) (step func())) scenario {
	s.start = func() func() { return start(newReconciler()) }
	return s
}

func root(name, element, setIn string, keep func(*Pod)) scenario {
	return scenario{Name: name, Element: element, SetIn: setIn, Entries: true, Site: "main.decode", start: func() func() { return each(keep) }}
}

func queued(element string, attach func(*Pod)) scenario {
	s := root("the runtime's queue of finalizers and cleanups", element, "", nil).stuckIn("main.hang").after(4)
	s.start = func() func() {
		drop := each(attach)
		return func() { drop(); runtime.GC() }
	}
	return s
}

func init() {
	const r, podMap = "main.Reconciler.", "map[main.UID]*main.Pod"
	growingRing := field("main.ring.slots", "[]*main.Pod", nil, nil).step(func(r *Reconciler) func() {
		return func() {
			for range 1100 {
				r.ring.push(decode())
			}
		}
	})
	growingRing.Total = 3300
	timers := root("the runtime's timers", "runtime.timerWhen", "", expireLater).behind("main.expireLater")
	timers.Type = "[]runtime.timerWhen"

	maps.Copy(scenarios, map[string]scenario{
		"pointers into lists": field(r+"seen", podMap, nil, nil).inBytes().pinning().step(func(r *Reconciler) func() {
			r.seen = map[UID]*Pod{}
			changed := 300
			return func() {
				for range 5 {
					items := make([]Pod, 300)
					for i := range items {
						items[i] = *decode()
					}
					for ; len(r.seen) < len(items); changed++ {
						r.seen[UID(strconv.Itoa(changed%300))] = &items[changed%300]
					}
					changed++
					r.seen[UID(strconv.Itoa(changed%300))] = &items[changed%300]
				}
			}
		}),
		"pieces of ever more buffers": field(r+"frames", "[][]uint8", nil, nil).of("[]uint8").inBytes().pinning().step(func(r *Reconciler) func() {
			first, replaced := make([]byte, 256<<10), 0
			for range 201 {
				r.frames = append(r.frames, first[:8])
			}
			return func() {
				for range 6 {
					replaced++
					r.frames[replaced] = make([]byte, 256<<10)[:8]
				}
			}
		}),
		"ring buffer": growingRing,
		"hash table": field(r+"log", "[]*main.Pod", func(r *Reconciler) { r.log = make([]*Pod, 1<<16) },
			func(r *Reconciler, p *Pod) { r.log[2+random.IntN(len(r.log)-2)] = p }),

		"stuck receiver": field(r+"events", "chan *main.Pod", func(r *Reconciler) {
			r.events = make(chan *Pod, 1<<14)
			go forward(r, make(chan *Pod))
		}, func(r *Reconciler, p *Pod) {
			if r.events <- p; len(r.events)%1000 == 500 {
				runtime.GC()
			}
		}).stuckIn("main.forward").after(4),
		"stuck reader of a ring": field("main.ring.slots", "[]*main.Pod", func(r *Reconciler) {
			mu := new(sync.Mutex)
			mu.Lock()
			go flush(r, mu)
		}, func(r *Reconciler, p *Pod) {
			if r.ring.push(p); r.ring.count%1000 == 500 {
				runtime.GC()
			}
		}).stuckIn("main.flush").after(4),

		"finalizer on a cycle":         root("the finalizer main.(*client).close", "*main.client", "main.dial", dial),
		"finalizer that is a closure":  root("the finalizer a closure in main.dialWithClosure", "*main.client", "main.dialWithClosure", dialWithClosure),
		"cleanup that keeps its owner": root("the cleanup main.releaseSession", "", "main.dialWithCleanup", dialWithCleanup),
		"cleanups of one object": root("the cleanup main.release", "", "main.releaseLater", nil).step(func(r *Reconciler) func() {
			return each(func(p *Pod) { releaseLater(r, p) })
		}),
		"blocked finalizer": queued("", func(p *Pod) { runtime.SetFinalizer(p, hang) }),
		"blocked cleanup":   queued("", func(p *Pod) { runtime.AddCleanup(new(client), hang, p) }),
		"timers":            timers,

		"two maps of the same pods": field(r+"seen", podMap, func(r *Reconciler) { r.seen, r.byName = map[UID]*Pod{}, map[string]*Pod{} },
			func(r *Reconciler, p *Pod) { r.seen[p.UID], r.byName[string(p.UID)] = p, p }).sharing(r + "byName"),
		"a list and a sync.Map of the same pods": field(r+"byUID", "sync.Map", nil,
			func(r *Reconciler, p *Pod) { r.history = &link{p, r.history}; r.byUID.Store(p.UID, p) }).sharing(r + "history"),

		"global with nested fields": variable("main.enter", podMap, enter),
		"dead word on an older stack": field(r+"seen", podMap, nil, nil).via("main.serve").withoutMain(func(in chan *Pod) {
			r, wake := &Reconciler{seen: map[UID]*Pod{}}, make(chan int)
			go lookUp(r, wake)
			<-wake
			go serve(&Manager{[]Runnable{r}})
			go fill(&r.seen, in)
		}),
		"struct with a pool": field("main.pooled.pods", podMap, nil, nil).via("main.server.store").withoutMain(func(in chan *Pod) {
			store := &pooled{pods: map[UID]*Pod{}}
			go serve(&Manager{[]Runnable{&server{store}}})
			go func() {
				for p := range in {
					store.buffers.Put(store.buffers.Get())
					store.pods[p.UID] = p
				}
			}()
		}),
	})
}

// withoutMain has goroutines keep the pods, which the main one only sends.
func (s scenario) withoutMain(start func(in chan *Pod)) scenario {
	s.start = func() func() {
		in := make(chan *Pod)
		start(in)
		return each(func(p *Pod) { in <- p })
	}
	return s
}

//go:noinline
func fill(pods *map[UID]*Pod, in chan *Pod) {
	for p := range in {
		(*pods)[p.UID] = p
	}
}
