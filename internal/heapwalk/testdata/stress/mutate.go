package main

import (
	"container/list"
	"context"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

type record struct {
	name   string
	labels map[string]string
	next   *record
	extra  any
}

// state is changed by one goroutine, apart from leaked, which belongs to the main one.
type state struct {
	table     map[int]*record
	shared    sync.Map
	queue     chan *record
	order     list.List
	torn      any
	slice     []*record
	callback  func() *record
	ctx       context.Context
	leaked    map[int]*[1024]byte
	mutations atomic.Int64
}

// startMutators sleeps for rest after each hundred changes.
func startMutators(seed uint64, rest time.Duration) *state {
	s := &state{table: map[int]*record{}, queue: make(chan *record, 100), ctx: context.Background()}
	go func() {
		random := rand.New(rand.NewPCG(seed, 0))
		for {
			s.mutate(random)
			if s.mutations.Add(1)%100 == 0 {
				time.Sleep(rest)
			}
		}
	}()
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			debug.FreeOSMemory()
		}
	}()
	return s
}

// leak grows a map for a few walks, so that holders are found and named. It reports whether it began again.
func (s *state) leak(walk int) (restarted bool) {
	if restarted = walk%4 == 0; restarted {
		s.leaked = map[int]*[1024]byte{}
	}
	for range 70 {
		s.leaked[len(s.leaked)] = new([1024]byte)
	}
	return restarted
}

func (s *state) mutate(random *rand.Rand) {
	key := random.IntN(200)
	r := &record{name: strconv.Itoa(key + 1000), labels: map[string]string{"a": "b"}}
	switch random.IntN(16) {
	case 0:
		if key == 0 {
			s.table = map[int]*record{}
		}
		delete(s.table, key)
	case 1, 2, 3:
		s.table[key] = r
	case 4:
		s.shared.Store(key%50, r)
		s.shared.Delete(random.IntN(50))
	case 5:
		select {
		case s.queue <- r:
		default:
			<-s.queue
		}
	case 6:
		if s.order.PushFront(r); s.order.Len() > 50 {
			s.order.Remove(s.order.Back())
		}
	case 7:
		s.torn = []any{r, r.labels, key, *r, s.slice, s.queue, s.callback, struct{ r *record }{r}}[key%8]
	case 8:
		s.slice = make([]*record, key*random.IntN(30))
	case 9:
		s.slice = append(s.slice[:min(len(s.slice), key)], r)
	case 10:
		s.callback = func() *record { return r }
	case 11:
		if s.ctx = context.WithValue(s.ctx, r, key); key < 10 {
			s.ctx = context.Background()
		}
	case 12:
		r.next, r.extra = r, reflect.New(reflect.ArrayOf(70+key%4, reflect.TypeFor[*record]())).Interface()
		s.torn = r
	case 13:
		if key < 8 && runtime.NumGoroutine() < 30 {
			go recurse(key*20, r) // stacks that grow, move and die
			runtime.Gosched()
		}
	case 14:
		s.torn = make([]byte, key*key)
	}
}

//go:noinline
func recurse(depth int, r *record) int {
	var pad [16]*record
	if pad[depth%len(pad)] = r; depth == 0 {
		runtime.Gosched()
		return len(r.name)
	}
	return recurse(depth-1, pad[depth%len(pad)]) + 1
}
