// Probe is the program whose DWARF describes the runtime. It links all that a layout is about.
package main

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
)

var m sync.Map

func main() {
	p := new(*int)
	m.Store(0, p)
	runtime.SetFinalizer(p, func(**int) {})
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("key", "value")))
	runtime.MemProfile(nil, true)
}
