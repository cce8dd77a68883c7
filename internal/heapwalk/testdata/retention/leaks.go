package main

import (
	"bytes"
	"container/heap"
	"container/list"
	"context"
	"fmt"
	"maps"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type Runnable interface{ Run() }

type Manager struct{ runnables []Runnable }

// A Reconciler is behind a manager's interface, as in a controller.
type Reconciler struct {
	seen     map[UID]*Pod
	byValue  map[UID]Pod
	names    map[string]struct{}
	counts   map[int64]int64
	log      []*Pod
	events   chan *Pod
	byUID    sync.Map
	history  *link
	waiting  list.List
	ordered  *treeNode
	prefixes *trieNode
	ctx      context.Context
	parent   context.Context
	hook     func(*Pod)
	hooks    []func() *Pod
	tenants  map[string]*tenant
	shards   [32]shard
	output   bytes.Buffer
	text     string
	excluded []net.IP
	titles   []string
	snapshot atomic.Pointer[map[UID]*Pod]
	due      podHeap
	lastErr  error
	store    Store
	lru      lru
	stats    struct{ failures map[UID]*Pod }
	queue    *retryQueue[UID]
	batch    []*Pod
}

func (*Reconciler) Run() {}

func newReconciler() *Reconciler {
	r := new(Reconciler)
	go serve(&Manager{[]Runnable{r}})
	return r
}

//go:noinline
func serve(m *Manager) {
	for {
		time.Sleep(time.Hour)
		m.runnables[0].Run()
	}
}

type (
	link struct {
		pod  *Pod
		next *link
	}
	treeNode struct {
		key         uint64
		pod         *Pod
		left, right *treeNode
	}
	trieNode struct {
		pod      *Pod
		children map[byte]*trieNode
	}
	tenant struct{ audit []*Pod }
	shard  struct {
		sync.Mutex
		items map[UID]*Pod
	}
	lru struct {
		order *list.List
		items map[UID]*list.Element
	}
	retryQueue[K comparable] struct{ failures map[K]*Pod }

	Store    interface{ Add(string, any) }
	mapStore struct{ items map[string]any }

	podHeap []*Pod
	podKey  struct{}

	podError struct {
		pod   *Pod
		cause error
	}
)

func (s *mapStore) Add(key string, v any) { s.items[key] = v }
func (h podHeap) Len() int                { return len(h) }
func (h podHeap) Less(i, j int) bool      { return h[i].UID < h[j].UID }
func (h podHeap) Swap(i, j int)           { h[i], h[j] = h[j], h[i] }
func (h *podHeap) Push(p any)             { *h = append(*h, p.(*Pod)) }
func (h *podHeap) Pop() any               { panic("never") }
func (e *podError) Error() string         { return string(e.pod.UID) }

var (
	registry = map[UID]*Pod{}
	journal  []*Pod
	sessions sync.Map
	tracker  = &struct{ pods map[UID]*Pod }{map[UID]*Pod{}}
)

func remember(p *Pod)    { registry[p.UID] = p }
func record(p *Pod)      { journal = append(journal, p) }
func openSession(p *Pod) { sessions.Store(p.UID, p) }
func trackPod(p *Pod)    { tracker.pods[p.UID] = p }

//go:noinline
func newHook() func(*Pod) {
	captured := map[UID]*Pod{}
	return func(p *Pod) { captured[p.UID] = p }
}

//go:noinline
func mapWorker(in chan *Pod) {
	pending := map[UID]*Pod{} // does not escape, so its header is on the stack
	for p := range in {
		pending[p.UID] = p
	}
}

//go:noinline
func sliceWorker(in chan *Pod) int {
	var pending []*Pod
	for p := range in {
		pending = append(pending, p)
	}
	return len(pending)
}

//go:noinline
func poll(turns chan int) int {
	var reply [64]int
	reply[<-turns%len(reply)]++
	return poll(turns) + reply[len(turns)]
}

//go:noinline
func awaitReply(p *Pod, reply chan UID) { reply <- p.UID }

func addHook(r *Reconciler, p *Pod) { r.hooks = append(r.hooks, func() *Pod { return p }) }

//go:noinline
func deferringWorker(in chan *Pod) {
	for p := range in {
		defer func() { p.Raw = nil }()
	}
}

// The linker lays out a bus, and the package's initializer makes its map.
type bus struct {
	name string
	pods map[UID]*Pod
}

func newBus() *bus { return &bus{name: "default", pods: make(map[UID]*Pod)} }

var defaultBus = newBus()

//go:noinline
func publish(p *Pod) { defaultBus.pods[p.UID] = p }

// field makes a scenario in which pods pile up under a field of the reconciler.
func field(name, typ string, setUp func(*Reconciler), keep func(*Reconciler, *Pod)) scenario {
	return scenario{Name: name, Type: typ, Element: "*main.Pod", Entries: true, Site: "main.decode", start: func() func() {
		r := newReconciler()
		if setUp != nil {
			setUp(r)
		}
		return each(func(p *Pod) { keep(r, p) })
	}}
}

func (s scenario) of(element string) scenario { s.Element = element; return s }
func (s scenario) via(step string) scenario   { s.Via = step; return s }
func (s scenario) behind(f string) scenario   { s.Closure = f; return s }
func (s scenario) after(walks int) scenario   { s.walks = walks; return s }
func (s scenario) withOthers() scenario       { s.Others = true; return s }
func (s scenario) anySite() scenario          { s.Site = ""; return s }
func (s scenario) ofBytes() scenario          { s.Element, s.Entries, s.Site = "", false, ""; return s }
func (s scenario) pinning() scenario          { s.Pins, s.Site = true, ""; return s }

func variable(user, typ string, keep func(*Pod)) scenario {
	return scenario{
		Name: "a package variable used by " + user, Type: typ, Element: "*main.Pod", Entries: true,
		start: func() func() { return each(keep) },
	}
}

func worker(name, typ string, run func(chan *Pod)) scenario {
	return scenario{Name: name, Type: typ, Element: "*main.Pod", Entries: true, start: func() func() {
		in := make(chan *Pod)
		go run(in)
		return each(func(p *Pod) { in <- p })
	}}
}

func init() {
	const r, podMap = "main.Reconciler.", "map[main.UID]*main.Pod"
	maps.Copy(scenarios, map[string]scenario{
		"map": field(r+"seen", podMap, func(r *Reconciler) { r.seen = map[UID]*Pod{} },
			func(r *Reconciler, p *Pod) { r.seen[p.UID] = p }).via("main.main"),
		"map of values": field(r+"byValue", "map[main.UID]main.Pod", func(r *Reconciler) { r.byValue = map[UID]Pod{} },
			func(r *Reconciler, p *Pod) { r.byValue[p.UID] = *p }).of("main.Pod").anySite(),
		"set": field(r+"names", "map[string]struct {}", func(r *Reconciler) { r.names = map[string]struct{}{} },
			func(r *Reconciler, p *Pod) { r.names[strings.Repeat(string(p.UID), 10)] = struct{}{} }).of("string").anySite(),
		"map without pointers": field(r+"counts", "map[int64]int64", func(r *Reconciler) { r.counts = map[int64]int64{} },
			func(r *Reconciler, _ *Pod) {
				for range 20 {
					r.counts[random.Int64()]++
				}
			}).of("int64").anySite(),
		"slice": field(r+"log", "[]*main.Pod", nil, func(r *Reconciler, p *Pod) { r.log = append(r.log, p) }),
		"backlog": field(r+"log", "[]*main.Pod", nil, func(r *Reconciler, p *Pod) {
			r.log = append(r.log, p, decode())[1:]
		}).after(5),
		"channel": field(r+"events", "chan *main.Pod", func(r *Reconciler) { r.events = make(chan *Pod, 1<<14) },
			func(r *Reconciler, p *Pod) { r.events <- p }),
		"sync.Map": field(r+"byUID", "sync.Map", nil, func(r *Reconciler, p *Pod) { r.byUID.Store(p.UID, p) }),
		"list": field(r+"history", "*main.link", nil,
			func(r *Reconciler, p *Pod) { r.history = &link{p, r.history} }).of("*main.link"),
		"container/list": field(r+"waiting", "*list.Element", nil,
			func(r *Reconciler, p *Pod) { r.waiting.PushBack(p) }).of("*list.Element"),
		"linked backlog": field(r+"waiting", "*list.Element", nil, func(r *Reconciler, p *Pod) {
			r.waiting.PushBack(p)
			r.waiting.PushBack(decode())
			r.waiting.Remove(r.waiting.Front())
		}).of("*list.Element").after(5),
		"tree": field(r+"ordered", "*main.treeNode", nil, func(r *Reconciler, p *Pod) {
			at, key := &r.ordered, random.Uint64()
			for *at != nil {
				if key < (*at).key {
					at = &(*at).left
				} else {
					at = &(*at).right
				}
			}
			*at = &treeNode{key: key, pod: p}
		}).of("*main.treeNode"),
		"tree of maps": field("main.trieNode.children", "map[uint8]*main.trieNode", func(r *Reconciler) { r.prefixes = new(trieNode) },
			func(r *Reconciler, p *Pod) {
				at := r.prefixes
				for _, b := range []byte(p.UID) {
					if at.children == nil {
						at.children = map[byte]*trieNode{}
					}
					if at.children[b] == nil {
						at.children[b] = new(trieNode)
					}
					at = at.children[b]
				}
				at.pod = p
			}).of("*main.trieNode").via(r + "prefixes"),
		"chain of contexts": field(r+"ctx", "*context.valueCtx", func(r *Reconciler) { r.ctx = context.Background() },
			func(r *Reconciler, p *Pod) { r.ctx = context.WithValue(r.ctx, podKey{}, p) }).of("*context.valueCtx"),
		"children of a context": field(r+"parent", "map[context.canceler]struct {}", func(r *Reconciler) { r.parent = uncancelled(context.Background()) },
			func(r *Reconciler, p *Pod) { uncancelled(context.WithValue(r.parent, podKey{}, p)) },
		).of("*context.cancelCtx").via("context.cancelCtx.children"),
		"chain of errors": field(r+"lastErr", "*main.podError", nil,
			func(r *Reconciler, p *Pod) { r.lastErr = &podError{p, r.lastErr} }).of("*main.podError"),
		"captured map": field(r+"hook", podMap, func(r *Reconciler) { r.hook = newHook() },
			func(r *Reconciler, p *Pod) { r.hook(p) }).via("main.newHook.func1"),
		"callbacks": field(r+"hooks", "[]func() *main.Pod", nil, addHook).of("func() *main.Pod").behind("main.addHook.func1"),
		"slices in a map": field("main.tenant.audit", "[]*main.Pod", func(r *Reconciler) {
			r.tenants = map[string]*tenant{}
			for i := range 5 {
				r.tenants[fmt.Sprint(i)] = new(tenant)
			}
		}, func(r *Reconciler, p *Pod) {
			t := r.tenants[fmt.Sprint(random.IntN(5))]
			t.audit = append(t.audit, p)
		}).via(r + "tenants"),
		"shards": field("main.shard.items", podMap, func(r *Reconciler) {
			for i := range r.shards {
				r.shards[i].items = map[UID]*Pod{}
			}
		}, func(r *Reconciler, p *Pod) { r.shards[random.IntN(len(r.shards))].items[p.UID] = p }).via(r + "shards"),
		"buffer": field(r+"output", "[]uint8", nil, func(r *Reconciler, p *Pod) { r.output.Write(p.Raw) }).ofBytes(),
		"string": field(r+"text", "string", nil, func(r *Reconciler, _ *Pod) {
			if random.IntN(50) == 0 {
				r.text += strings.Repeat(secret, 1000)
			}
		}).ofBytes(),
		"pieces of buffers": field(r+"excluded", "[]net.IP", nil, func(r *Reconciler, _ *Pod) {
			r.excluded = append(r.excluded, make([]byte, 2048)[16:20])
		}).of("net.IP").pinning(),
		"pieces of strings": field(r+"titles", "[]string", nil, func(r *Reconciler, p *Pod) {
			r.titles = append(r.titles, strings.Repeat(string(p.UID), 200)[:12])
		}).of("string").pinning(),
		"copy on write": field(r+"snapshot", podMap, func(r *Reconciler) { r.snapshot.Store(&map[UID]*Pod{}) },
			func(r *Reconciler, p *Pod) {
				if r.batch = append(r.batch, p); len(r.batch) == 500 {
					next := maps.Clone(*r.snapshot.Load())
					for _, p := range r.batch {
						next[p.UID] = p
					}
					r.snapshot.Store(&next)
					r.batch = nil
				}
			}).after(5).withOthers(),
		"priority queue": field(r+"due", "main.podHeap", func(r *Reconciler) {
			r.due = podHeap{{}, {}}
		}, func(r *Reconciler, p *Pod) { heap.Push(&r.due, p) }).after(5),
		"store of interfaces": field("main.mapStore.items", "map[string]interface {}", func(r *Reconciler) { r.store = &mapStore{map[string]any{}} },
			func(r *Reconciler, p *Pod) { r.store.Add(string(p.UID), p) }).via(r + "store"),
		"LRU without a bound": field("main.lru.items", "map[main.UID]*list.Element", func(r *Reconciler) { r.lru = lru{list.New(), map[UID]*list.Element{}} },
			func(r *Reconciler, p *Pod) { r.lru.items[p.UID] = r.lru.order.PushFront(p) }).of("*list.Element"),
		"unnamed struct": field(r+"stats.failures", podMap, func(r *Reconciler) { r.stats.failures = map[UID]*Pod{} },
			func(r *Reconciler, p *Pod) { r.stats.failures[p.UID] = p }),
		"generic type": field("main.retryQueue.failures", podMap, func(r *Reconciler) { r.queue = &retryQueue[UID]{map[UID]*Pod{}} },
			func(r *Reconciler, p *Pod) { r.queue.failures[p.UID] = p }),

		"global map":      variable("main.remember", podMap, remember),
		"global slice":    variable("main.record", "[]*main.Pod", record),
		"global sync.Map": variable("main.openSession", "sync.Map", openSession),
		"global struct":   variable("main.trackPod", podMap, trackPod),
		"local map":       worker("main.mapWorker", podMap, mapWorker),
		"local slice":     worker("main.sliceWorker", "[]*main.Pod", func(in chan *Pod) { sliceWorker(in) }),

		"global made by a constructor": variable("main.newBus", podMap, publish),
		"deferred calls":               worker("the runtime", "*runtime._defer", deferringWorker).of("*runtime._defer").behind("main.deferringWorker.func1"),
		"recursion": {Name: "main.poll", Stack: true, Entries: true, start: func() func() {
			turns := make(chan int)
			go poll(turns)
			return each(func(*Pod) { turns <- 1 })
		}},
		"blocked goroutines": {Name: "main.awaitReply", Stack: true, Entries: true, start: func() func() {
			return each(func(p *Pod) { go awaitReply(p, make(chan UID)) })
		}},
		"beside a store that empties": {
			Name: r + "seen", Type: podMap, Element: "*main.Pod", Entries: true, Others: true, walks: 6,
			start: func() func() {
				r, walk := newReconciler(), 0
				r.seen = map[UID]*Pod{}
				fill := each(func(p *Pod) { r.seen[p.UID], r.log = p, append(r.log, decode(), decode(), decode()) })
				return func() {
					if walk++; walk == 3 {
						r.log = nil
					}
					fill()
				}
			},
		},
	})
}

// uncancelled derives a context and drops the function that cancels it.
func uncancelled(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	_ = cancel
	return ctx
}
