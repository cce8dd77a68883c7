//go:build linux

package mark

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// The types of the fake process.
type (
	leaf struct{ _ [100]uint64 } // 800 bytes, with no pointers
	pair struct{ First, Second []*leaf }
	box  struct{ Content *leaf }
	link struct {
		Next *link
		Leaf *leaf
	}
	boxes      struct{ All []*box }
	containers struct {
		Small, Large map[uint64]*leaf
		Queue        chan *leaf
		List         []*leaf
		Text         string
	}
)

func (f *fake) leaves(n int) (addrs []uint64) {
	for range n {
		addrs = append(addrs, value[leaf](f))
	}
	return addrs
}

func eachLayout(t *testing.T, test func(*testing.T, *fake)) {
	if reflect.TypeFor[*leaf]().Size() != word {
		t.Skip("the fake takes its types from this program, which has narrower pointers")
	}
	for _, l := range layout.All() {
		t.Run(l.Release+"-"+l.Arch, func(t *testing.T) { test(t, newFake(l)) })
	}
}

func (f *fake) config() Config {
	r := &rt.Runtime{Process: rt.Process{Memory: rt.NewMemory(f), Layout: f.l, Functions: f}, Tables: f.tables}
	return Config{
		Runtime: r, Index: rt.NewIndex(r, func() {}), Extent: Extent{Spans: f.heap - heapStart, Mapped: f.heap - heapStart},
		IsUser: func(path string) bool { return path == "main" }, Granted: 1 << 30, Pause: func() (uint64, error) { return 0, nil },
	}
}

// A walked is a copy of a walk's result.
type walked struct {
	Result
	rt *rt.Runtime
}

func walk(config Config) (walked, error) {
	w, err := New(config)
	if err != nil {
		return walked{}, err
	}
	defer w.Close()
	r, err := w.Run()
	r.Nodes, r.Samples, r.Watched, r.Shared = slices.Clone(r.Nodes), slices.Clone(r.Samples), slices.Clone(r.Watched), slices.Clone(r.Shared)
	return walked{r, config.Runtime}, err
}

func mustWalk(t *testing.T, config Config) walked {
	t.Helper()
	w, err := walk(config)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// path spells the way to a node, as in "var0 > mark.pair > First".
func (w walked) path(id NodeID) string {
	n := &w.Nodes[id]
	var step string
	switch addr := n.Edge.Address(w.rt); n.Edge.Step() {
	case StepVariable:
		return fmt.Sprint("var", (addr-w.rt.Globals[0].Start)/(2*word))
	case StepFrame:
		return w.rt.FuncName(addr)
	case StepValue:
		step = w.rt.Name(n.Type)
	case StepField:
		step = w.rt.Name(rt.Type(addr))
		for i := range w.rt.Fields(rt.Type(addr)) {
			if f := w.rt.Field(rt.Type(addr), i); f.Offset <= n.Edge.Offset() {
				step = w.rt.FieldName(f)
			}
		}
	case StepFound:
		step = "found"
	default:
		step = "untyped"
	}
	if n.Parent == Root {
		return step
	}
	return w.path(n.Parent) + " > " + step
}

// A total is what a test expects of a node.
type total struct {
	kind          Kind
	entries, size uint64
}

func (w walked) expect(t *testing.T, path string, want total) Node {
	t.Helper()
	var tree []string
	for id := NodeID(1); int(id) < len(w.Nodes); id++ {
		n := w.Nodes[id]
		got := total{n.Kind, n.Entries, n.Size}
		if w.path(id) == path && got == want {
			return n
		}
		tree = append(tree, fmt.Sprintf("%s: %+v", w.path(id), got))
	}
	t.Fatalf("want %s: %+v, in\n%s", path, want, strings.Join(tree, "\n"))
	return Node{}
}

func (f *fake) addContainers() {
	const textLen = 2000
	words := []uint64{f.newMap(f.leaves(3)...), f.newMap(f.leaves(16)...), f.newChan(f.leaves(4)...)}
	words = append(words, slice[leaf](f, f.leaves(200)...)...)
	variable[containers](f, value[containers](f, append(words, array[byte](f, textLen), textLen)...))
	variable[box](f, 0)
	f.set(f.data-2*word, 0, f.newSyncMap(f.leaves(5)...))
}

func TestAContainerIsChargedItsPartsAndItsEntries(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		f.addContainers()
		w := mustWalk(t, f.config())
		const groupSize = 144
		m, trie := f.l.Map, f.l.SyncMap
		w.expect(t, "var0 > mark.containers > Small", total{Map, 3, m.Header.Size + groupSize + 3*800})
		w.expect(t, "var0 > mark.containers > Large", total{Map, 16, m.Header.Size + 2*(word+m.Table.Size+groupSize) + 16*800})
		w.expect(t, "var0 > mark.containers > Queue", total{Chan, 4, f.l.Chan.Header.Size + 4*(word+800)})
		w.expect(t, "var0 > mark.containers > List", total{Slice, 200, layout.HeaderSize + 200*(word+800)})
		w.expect(t, "var0 > mark.containers > Text", total{Bytes, 2000, 2000})
		w.expect(t, "var1 > found", total{SyncMap, 5, trie.Branch.Size + 5*(trie.Entry.Size+800)})
		if w.Faults+w.Dropped > 0 {
			t.Errorf("%d faults, and %d objects dropped", w.Faults, w.Dropped)
		}
	})
}

func TestARingFoldsIntoOneNode(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		const links = 500
		last := value[link](f, 0, value[leaf](f))
		head := last
		for range links - 1 {
			head = value[link](f, head, value[leaf](f))
		}
		f.set(last, head)
		variable[link](f, head)
		w := mustWalk(t, f.config())
		if n := w.expect(t, "var0 > mark.link", total{Object, links, links * (16 + 800)}); !n.Recursive || n.Last != last || len(w.Nodes) != 3 {
			t.Errorf("got %+v, among %d nodes", n, len(w.Nodes))
		}
	})
}

func TestARankedContainerIsChargedOnlyWhatItAloneRetains(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		leaves := f.leaves(6)
		variable[pair](f, value[pair](f, slices.Concat(slice[leaf](f, leaves...), slice[leaf](f, leaves[:4]...))...))
		config := f.config()
		w := mustWalk(t, config)
		first := w.expect(t, "var0 > mark.pair > First", total{Slice, 6, 6 * (word + 800)})
		w.expect(t, "var0 > mark.pair > Second", total{Slice, 4, 4 * word})

		config.Ranks = map[uint64]Rank{first.Place(): 1}
		w = mustWalk(t, config)
		w.expect(t, "var0 > mark.pair > First", total{Slice, 6, 6*word + 2*800})
		w.expect(t, "var0 > mark.pair > Second", total{Slice, 4, 4 * (word + 800)})
	})
}

func TestAStalePointersTypeIsNotBelieved(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		// Where a link has its next, this has a number that only looks like a pointer.
		variable[link](f, f.set(f.shaped(layout.Shape{Size: 16, Mask: 0b10}), value[link](f), value[leaf](f)))
		if got := mustWalk(t, f.config()).Nodes[Root].Size; got != 16+800 {
			t.Errorf("reached %d bytes, want the object and its leaf", got)
		}
	})
}

func TestAMapIsNotLongerThanItsTablesAllow(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		small, large := f.newMap(f.leaves(3)...), f.newMap(f.leaves(16)...)
		f.set(small+f.l.Map.Used, 9)
		f.set(large+f.l.Map.Used, heapStart) // its memory now holds a pointer
		variable[containers](f, value[containers](f, small, large))
		for _, n := range mustWalk(t, f.config()).Nodes {
			if n.Kind == Map && n.Entries > 0 {
				t.Errorf("got %+v", n)
			}
		}
	})
}

func TestFramesAreChargedToTheirFunctions(t *testing.T) {
	for _, state := range []string{"runnable", "in a system call", "running"} {
		t.Run(state, func(t *testing.T) {
			eachLayout(t, func(t *testing.T, f *fake) {
				status := map[string]uint64{"runnable": f.l.Status.Runnable, "in a system call": f.l.Status.Syscall, "running": f.l.Status.Running}[state]
				f.goroutine(f.l.Status.Dead, call{"main.recurse", []uint64{value[leaf](f), 0}})
				shared, own := value[leaf](f), value[leaf](f)
				variable[leaf](f, shared)
				unallocated := own + 800
				f.goroutine(status,
					call{"main.outer", []uint64{0, f.function("main.callback")}},
					call{"main.recurse", []uint64{shared, unallocated}}, call{"main.recurse", []uint64{own, 0}},
					call{"main.inner", []uint64{0, 0}}, call{"runtime.gopark", []uint64{0, 0}})
				w := mustWalk(t, f.config())
				const frameSize = 4 * word
				if n := w.expect(t, "main.recurse", total{Frame, 2, 2*frameSize + 800}); n.Used != 2*frameSize {
					t.Errorf("the frames have %d bytes", n.Used)
				}
				w.expect(t, "var0", total{Link, 0, 800})
			})
		})
	}
}

func TestWhichGoroutineOwnsWhatSeveralUse(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		first, second := value[leaf](f), value[leaf](f)
		for _, g := range []struct {
			id    uint64
			calls []call
		}{
			{9, []call{{"main.passing", []uint64{first, second}}}},
			{1, []call{{"example.com/queue.loop", []uint64{first, second}}, {"main.handler", []uint64{first, second}}}},
			{2, []call{{"k8s.io/apimachinery/pkg/util/wait.Until", []uint64{0, 0}}, {"main.worker", []uint64{first, 0}}}},
		} {
			f.set(f.goroutine(f.l.Status.Runnable, g.calls...)+f.l.G.ID, g.id)
		}
		config := f.config()
		config.Earlier.Goroutine = 5
		w := mustWalk(t, config)
		for function, want := range map[string]uint64{"main.worker": 800, "example.com/queue.loop": 800, "main.handler": 0, "main.passing": 0} {
			i := slices.IndexFunc(w.Nodes, func(n Node) bool { return n.Kind == Frame && w.rt.FuncName(n.Edge.Address(w.rt)) == function })
			if got := w.Nodes[i].Size - w.Nodes[i].Used; got != want {
				t.Errorf("%s owns %d bytes, want %d", function, got, want)
			}
		}
	})
}

func TestAFaultLosesOnlyOneObject(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		lost := array[*box](f, 100)
		variable[boxes](f, value[boxes](f, lost, 100, 100))
		variable[box](f, value[box](f, value[leaf](f)))
		config := f.config()
		f.unreadable[lost/fakePage] = true
		w := mustWalk(t, config)
		if w.expect(t, "var1 > mark.box", total{Object, 1, word + 800}); w.Faults == 0 {
			t.Error("the fault was not counted")
		}
	})
}

// addBoxes adds a slice that takes several pauses to walk, and returns its array.
func (f *fake) addBoxes(n int) uint64 {
	var all []uint64
	for range n {
		all = append(all, value[box](f))
	}
	words := slice[box](f, append(all, 0)...)
	words[1]-- // a slice that is full has its values counted first
	variable[boxes](f, value[boxes](f, words...))
	return words[0]
}

func TestWhatACollectionFreesIsNotScannedFurther(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		const n = 3 * stepsPerPause
		all, config := f.addBoxes(n), f.config()
		for _, free := range []bool{false, true} {
			var collections uint64
			config.Pause = func() (uint64, error) {
				if collections++; free && collections == 2 {
					f.freeSpan(all)
				}
				return collections, nil
			}
			f.expiries = 0
			w := mustWalk(t, config)
			if got := w.Nodes[len(w.Nodes)-1].Entries; got == 0 || (got < n) != free {
				t.Errorf("freed %v: reached %d of %d boxes", free, got, n)
			}
			if uint64(f.expiries) != collections {
				t.Errorf("the memory expired %d times in %d pauses", f.expiries, collections)
			}
		}
	})
}

func TestACallerCanEndAWalk(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		stop := errors.New("stop")
		paused, refused := f.config(), f.config()
		paused.Pause = func() (uint64, error) { return 0, stop }
		refused.Granted, refused.Ask = 0, func(float64) error { return stop }
		for name, config := range map[string]Config{"Pause": paused, "Ask": refused} {
			if _, err := walk(config); !errors.Is(err, stop) {
				t.Errorf("an error from %s gave %v", name, err)
			}
		}
	})
}

func TestSkipWatchAndSamples(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		const bucket = 0xb0
		sampled, skipped := value[leaf](f), value[box](f, value[leaf](f))
		variable[box](f, value[box](f, sampled))
		variable[box](f, skipped)
		special := take(&f.offHeap, 64)
		f.setSized(special+f.l.Special.Kind, 1, f.l.Special.KindProfile)
		f.set(special+f.l.Special.Bucket, bucket)
		f.set(f.spans[sampled>>rt.PageShift]+f.l.Span.Specials, special)

		config := f.config()
		config.Skip, config.Watch = skipped, func(l rt.Leaf) bool { return config.Runtime.Name(l.Owner) == "mark.box" }
		w := mustWalk(t, config)
		if got := w.Nodes[Root].Size; got != 2*word+800 {
			t.Errorf("reached %d bytes, want two boxes and one leaf", got)
		}
		if !slices.Equal(w.Watched, []uint64{sampled}) {
			t.Errorf("watched %#x, want %#x", w.Watched, sampled)
		}
		if len(w.Samples) != 1 || w.Samples[0].Bucket != bucket || w.Samples[0].Size != 800 || w.path(w.Samples[0].Node) != "var0 > mark.box" {
			t.Errorf("the samples are %+v", w.Samples)
		}
	})
}

func TestCorruptMemoryGivesATreeOrAnError(t *testing.T) {
	eachLayout(t, func(t *testing.T, f *fake) {
		f.addContainers()
		f.goroutine(f.l.Status.Runnable, call{"main.main", slices.Concat(slice[leaf](f, f.leaves(200)...), f.leaves(1))})
		config := f.config()
		intact := mustWalk(t, config).Nodes[Root].Size
		var used []uint64
		for _, page := range slices.Sorted(maps.Keys(f.pages)) {
			for addr := page * fakePage; addr < (page+1)*fakePage; addr += word {
				if f.get(addr) != 0 {
					used = append(used, addr)
				}
			}
		}
		random, changed := rand.New(rand.NewPCG(1, 2)), 0
		pick := func() uint64 { return used[random.IntN(len(used))] }
		for range 100 {
			before := map[uint64]uint64{}
			for range 20 {
				before[pick()] = 0
			}
			for _, addr := range slices.Sorted(maps.Keys(before)) {
				before[addr] = f.get(addr)
				f.set(addr, [...]uint64{0, random.Uint64(), before[addr] ^ 1<<random.IntN(48), f.get(pick())}[random.IntN(4)])
			}
			w, err := walk(config)
			if err != nil || w.Nodes[Root].Size != intact {
				changed++
			}
			for id, n := range w.Nodes {
				if id > 0 && int(n.Parent) >= id {
					t.Fatalf("node %d comes before its parent", id)
				}
			}
			for addr, v := range before {
				f.set(addr, v)
			}
		}
		if changed < 50 {
			t.Errorf("only %d walks met the corruption", changed)
		}
	})
}
