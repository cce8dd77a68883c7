// Retention runs one kind of leak, or of healthy program, beside larger caches under churn.
//
//	retention              lists the scenarios and what each expects, as JSON
//	retention NAME SEED    runs one, and prints the holders of each walk as JSON
package main

import (
	"context"
	"encoding/json"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A scenario's exported fields describe the first holder of its last walk. A healthy one has no Name.
type scenario struct {
	Name, Type, Element string
	Via                 string // is in the path
	Entries             bool   // are counted
	Pins, Stack         bool
	Site                string // is on the stack of the largest site
	Closure             string
	Others              bool    // may follow it
	SharedWith          string  // has the same objects
	SetIn               string  // sets the finalizer or the cleanup
	Stuck               string  // is where the nearest goroutine that refers to it, and is stuck, has stopped
	Total               float64 // entries, if that is known

	walks int // 3 if unset
	start func() (step func())
}

var (
	scenarios = map[string]scenario{}
	random    *rand.Rand // for the main goroutine
)

type report struct {
	heapwalk.Holder
	Functions []string // of the largest site
}

func main() {
	out := json.NewEncoder(os.Stdout)
	if len(os.Args) < 3 {
		check(out.Encode(scenarios))
		return
	}
	runtime.MemProfileRate = 32 << 10
	seed, err := strconv.ParseUint(os.Args[2], 10, 64)
	check(err)
	random = rand.New(rand.NewPCG(seed, 0))
	s := scenarios[os.Args[1]]
	startNeighbours(seed)
	step := s.start()

	finder := heapwalk.New(heapwalk.Config{Duty: 0.5})
	var walks [][]report
	for range max(s.walks, 3) {
		step()
		holders, err := finder.Walk(context.Background())
		check(err)
		var reports []report
		for _, h := range holders {
			reports = append(reports, report{h, functions(h.Sites)})
		}
		walks = append(walks, reports)
	}
	runtime.KeepAlive(step)
	check(out.Encode(walks))
}

func functions(sites []model.AllocationSite) (names []string) {
	if len(sites) == 0 {
		return nil
	}
	frames := runtime.CallersFrames(sites[0].PCs)
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		names = append(names, f.Function)
	}
	return names
}

// each returns a step that calls f for about a thousand new pods.
func each(f func(*Pod)) func() {
	return func() {
		for range 1000 + random.IntN(400) {
			f(decode())
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
