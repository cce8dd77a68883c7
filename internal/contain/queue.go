package contain

import (
	"context"
	"slices"
	"sync"
)

// queueLength is far more than a working consumer ever falls behind.
const queueLength = 128

// A Queue hands values to one function, in order, and never blocks the sender.
// It has a goroutine only while there is something to deliver.
type Queue[T any] struct {
	deliver func(T)
	crashed func(error)

	mu      sync.Mutex
	waiting []T
	idle    chan struct{} // nil when idle; closed on becoming so
	closed  bool
}

// NewQueue returns a queue for deliver. Each time that panics, crashed is told.
func NewQueue[T any](deliver func(T), crashed func(error)) *Queue[T] {
	return &Queue[T]{deliver: deliver, crashed: crashed}
}

// Push queues v. If the queue is full it drops the oldest value, and says so.
func (q *Queue[T]) Push(v T) (dropped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	if dropped = len(q.waiting) == queueLength; dropped {
		q.waiting = slices.Delete(q.waiting, 0, 1)
	}
	q.waiting = append(q.waiting, v)
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.deliverNext()
	}
	return dropped
}

// deliverNext takes a new goroutine for each value, since the function may end its own.
func (q *Queue[T]) deliverNext() {
	q.mu.Lock()
	if len(q.waiting) == 0 {
		close(q.idle)
		q.waiting, q.idle = nil, nil
		q.mu.Unlock()
		return
	}
	v := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	q.mu.Unlock()

	Run(func() { q.deliver(v) }, func(crash error) {
		if crash != nil {
			q.crashed(crash)
		}
		go q.deliverNext()
	})
}

// Wait returns when everything queued has been delivered, or ctx ends.
func (q *Queue[T]) Wait(ctx context.Context) {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
}

// Close drops what is waiting, and all later values.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting, q.closed = nil, true
}
