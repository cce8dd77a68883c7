package rt

import (
	"runtime"
	"unsafe"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
)

// Supported returns nil if there is a layout for this Go version and platform.
func Supported() error {
	_, err := ownLayout()
	return err
}

func ownLayout() (*layout.Layout, error) {
	return layout.For(runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
}

// ownFunctions is this process's table of functions.
type ownFunctions struct{}

func (ownFunctions) Entry(pc uint64) uint64 {
	if f := runtime.FuncForPC(uintptr(pc)); f != nil {
		return uint64(f.Entry())
	}
	return 0
}

func (ownFunctions) Name(pc uint64) string { return runtime.FuncForPC(uintptr(pc)).Name() }

func (ownFunctions) Calls(pc uint64) (calls []Call) {
	// The runtime inserts inlined calls only before another counter, and skips one that is in no function.
	frames := runtime.CallersFrames([]uintptr{uintptr(pc + 1), 0})
	for f, _ := frames.Next(); f.Function != ""; f, _ = frames.Next() {
		calls = append(calls, Call{f.Function, f.File, f.Line})
	}
	return calls
}

// AddressOf returns p as a number, which does not keep its object alive.
func AddressOf[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

// IsCallers reports whether s is the stack of the goroutine that asks.
func (r *Runtime) IsCallers(s *Stack) bool {
	var local byte
	return r.self && s.Has(AddressOf(&local))
}
