// Probe is the program whose DWARF describes the runtime. It links all that a layout is about.
package main

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"weak"
)

var m sync.Map

func main() {
	p := new(*int)
	m.Store(0, weak.Make(p))
	runtime.SetFinalizer(p, func(**int) {})
	runtime.AddCleanup(p, func(int) {}, 0)
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("key", "value")))
}
