// Package contain runs other people's functions so that one which blocks,
// panics or exits its goroutine harms nothing, and piles up no goroutines.
package contain

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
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
// goroutine of its own. When ctx ends, it abandons that goroutine. Of the
// function's error, only the text is returned.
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
			// Its methods are foreign code too, so only its text leaves this goroutine.
			out.err = errors.New(fmt.Sprint(out.err))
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
			after(fmt.Errorf("%w: %v%s", ErrCrashed, value, panicSite()))
		default:
			after(fmt.Errorf("%w or exited its goroutine", ErrCrashed))
		}
	}()
	fn()
	returned = true
}

// panicSite names the line that panicked. Only Run's deferred function may call it.
func panicSite() string {
	var pcs [16]uintptr
	const skip = 3 // Callers, panicSite and the deferred function
	frames := runtime.CallersFrames(pcs[:runtime.Callers(skip, pcs[:])])
	for more := true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); f.Function != "" && !strings.HasPrefix(strings.TrimPrefix(f.Function, "internal/"), "runtime") {
			return fmt.Sprintf(" (%s, %s:%d)", path.Base(f.Function), path.Base(f.File), f.Line)
		}
	}
	return ""
}
