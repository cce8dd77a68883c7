// Package contain runs other people's functions so that one which blocks,
// panics or exits its goroutine harms nothing, and piles up no goroutines.
package contain

import (
	"context"
	"errors"
	"fmt"
)

// ErrStuck is the error of a call that did not return in time.
var ErrStuck = errors.New("did not return in time")

// ErrCrashed is wrapped by the error of a call that panicked or exited its goroutine.
var ErrCrashed = errors.New("panicked")

// A Func guards one function. At most one call of it runs at a time.
type Func[T any] struct {
	fn   func(context.Context) (T, error)
	slot chan struct{}
}

// NewFunc guards fn.
func NewFunc[T any](fn func(context.Context) (T, error)) *Func[T] {
	return &Func[T]{fn: fn, slot: make(chan struct{}, 1)}
}

// Call waits for any earlier call to return, then runs the function on a
// goroutine of its own. When ctx ends, it abandons that goroutine.
func (f *Func[T]) Call(ctx context.Context) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var zero T
	select {
	case f.slot <- struct{}{}:
	case <-ctx.Done():
		return zero, ErrStuck
	}
	done := make(chan outcome, 1)
	var out outcome
	go Run(func() {
		out.value, out.err = f.fn(ctx)
		if out.err != nil {
			// Its Error method is foreign code too, so it is called in here.
			out.err = fmt.Errorf("%w", out.err)
		}
	}, func(crash error) {
		if crash != nil {
			out = outcome{err: crash}
		}
		<-f.slot
		done <- out
	})
	select {
	case got := <-done:
		return got.value, got.err
	case <-ctx.Done():
		return zero, ErrStuck
	}
}

// Run calls fn and then after, whose argument is not nil if fn panicked or
// called runtime.Goexit. In the second case Run does not return.
func Run(fn func(), after func(crash error)) {
	returned := false
	defer func() {
		switch value := recover(); {
		case returned:
			after(nil)
		case value != nil:
			after(fmt.Errorf("%w: %v", ErrCrashed, value))
		default:
			after(fmt.Errorf("%w or exited its goroutine", ErrCrashed))
		}
	}()
	fn()
	returned = true
}
