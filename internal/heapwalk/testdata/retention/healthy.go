package main

import (
	"context"
	"maps"
	"sync"
)

func healthy(walks int, start func(*Reconciler) (step func())) scenario {
	return scenario{walks: walks, start: func() func() { return start(newReconciler()) }}
}

func init() {
	maps.Copy(scenarios, map[string]scenario{
		"only caches": healthy(10, func(*Reconciler) func() { return each(func(*Pod) {}) }),
		"queue that drains into a map": healthy(5, func(r *Reconciler) func() {
			r.seen, r.events = map[UID]*Pod{}, make(chan *Pod, 8000)
			for range cap(r.events) {
				r.events <- decode()
			}
			return each(func(*Pod) { p := <-r.events; r.seen[p.UID] = p })
		}),
		"list that drains into a slice": healthy(5, func(r *Reconciler) func() {
			for range 8000 {
				r.history = &link{decode(), r.history}
			}
			return each(func(*Pod) { r.log, r.history = append(r.log, r.history.pod), r.history.next })
		}),
		"cache whose length wavers": healthy(10, func(r *Reconciler) func() {
			r.seen = map[UID]*Pod{}
			return func() {
				clear(r.seen)
				for range 4000 + random.IntN(200) {
					p := decode()
					r.seen[p.UID] = p
				}
			}
		}),
		"ring": healthy(6, func(r *Reconciler) func() {
			for range 2000 {
				r.log = append(r.log, decode())
			}
			return each(func(p *Pod) { r.log = append(r.log[1:], p) })
		}),
		"contexts that are cancelled": healthy(5, func(r *Reconciler) func() {
			r.parent = uncancelled(context.Background())
			return each(func(p *Pod) {
				_, cancel := context.WithCancel(context.WithValue(r.parent, podKey{}, p))
				cancel()
			})
		}),
		"pool of buffers": healthy(6, func(*Reconciler) func() {
			pool := &sync.Pool{}
			return each(func(*Pod) { pool.Put(new([1024]byte)) })
		}),
	})
}
