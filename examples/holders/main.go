// Holders plays a leak that a heap profile cannot explain: pods are indexed by UID and
// removed by name, so they stay. Speedup makes an hour pass in 12 seconds.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
)

const speedup = 300

// A Pod stands for an object from the API server.
type Pod struct{ UID, Name, Spec string }

// A Reconciler keeps an index of the pods that exist.
type Reconciler struct{ index map[string]*Pod }

func (r *Reconciler) added(pod *Pod)   { r.index[pod.UID] = pod }
func (r *Reconciler) deleted(pod *Pod) { delete(r.index, pod.Name) } // this is the leak

type handler interface {
	added(*Pod)
	deleted(*Pod)
}

// An informer decodes a new pod each second, and tells its handlers that the pod came and went.
type informer struct{ handlers []handler }

func (i *informer) run(ctx context.Context) {
	spec := strings.Repeat("x", 8<<10)
	for n, began := 0, time.Now(); ctx.Err() == nil; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / speedup)))
		pod := decode(fmt.Appendf(nil, `{"UID": "uid-%d", "Name": "web", "Spec": "%s"}`, n, spec))
		for _, h := range i.handlers {
			h.added(pod)
			h.deleted(pod)
		}
	}
}

func decode(event []byte) *Pod {
	pod := new(Pod)
	if err := json.Unmarshal(event, pod); err != nil {
		log.Fatal(err)
	}
	return pod
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	guard, err := leakguard.Start(ctx, leakguard.Options{
		Holders: heapguard.New(),
		Limits:  map[leakguard.Resource]float64{leakguard.Heap: 128 << 20},
		Speedup: speedup,
		Logger:  slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer guard.Stop()

	fmt.Printf("Replacing a pod each second, at %d times real speed...\n", speedup)
	pods := &informer{handlers: []handler{&Reconciler{index: map[string]*Pod{}}}}
	go pods.run(ctx)

	for ctx.Err() == nil {
		time.Sleep(time.Minute / speedup)
		runtime.GC() // the runtime's own timer for this is not sped up
		heap, _ := guard.Status().Finding(leakguard.Heap)
		if heap.Verdict == leakguard.Leak && len(heap.Suspects) > 0 && heap.Suspects[0].Holder != nil {
			show(heap)
			return nil
		}
	}
	return fmt.Errorf("no holder was found:\n%s", guard.Status().Markdown())
}

func show(f leakguard.Finding) {
	s := f.Suspects[0]
	fmt.Printf("\n%s: %s\n  %s\n", f.Resource, f.Verdict, f.Reason)
	fmt.Printf("  suspect: %s\n  made in: %s, %s:%d\n", s.What, s.Function, filepath.Base(s.File), s.Line)
}
