// Probe is the program whose DWARF describes the runtime. It links all that a layout is about.
package main

import (
	"context"
	"runtime/pprof"
	"sync"
)

var m sync.Map

func main() {
	m.Store(0, 0)
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("key", "value")))
}
