package mark

import (
	"cmp"
	"errors"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/heapwalk/scratch"
)

// Config is what one walk needs.
type Config struct {
	Runtime *rt.Runtime
	Index   *rt.Index
	Extent  Extent
	IsUser  func(pkgPath string) bool
	// IsGuard, if set, tells the packages whose objects and frames refer to the program's only to watch them.
	IsGuard func(pkgPath string) bool

	// Earlier is the Moment of the walk before this one, if there was one.
	Earlier Moment

	// Ranks gives containers, by their Place or Path, a rank.
	Ranks map[uint64]Rank

	// Watch, if set, chooses the fields whose pointers are wanted, whoever claims what they point to.
	Watch func(rt.Leaf) bool

	// Skip is the address of an object to keep out of.
	Skip uint64

	// Granted is how much of its mapping the walk may write. Ask is for more, and its error ends the walk unless that was only to go faster.
	Granted uint64
	Ask     func(bytes float64) error

	// Pause is called often. It returns the number of collections so far, or an error that ends the walk.
	Pause func() (collections uint64, err error)
}

// A Result is valid until its walker is closed.
type Result struct {
	Nodes   []Node
	Samples []Sample
	Dropped int // objects that were not scanned because a queue was full
	Faults  int
	Stacks  uint64 // the part of the root's size that is stacks
	Moment  Moment
	// Shared estimates, for the numbers of two ranks, how many of the objects that the first refers to are charged to the second.
	Shared [][MaxRanks + 1]float32
	// Watched are the addresses in the fields that Config.Watch chose.
	Watched []uint64
}

// A Moment is when a walk took place, as the goroutines show it.
type Moment struct {
	Goroutine uint64 // the highest of their IDs
	Wait      uint64 // the latest of the times since which they wait
}

// A Sample is an object that the heap profile sampled.
type Sample struct {
	Bucket rt.Bucket
	Size   uint64
	Node   NodeID
}

// A Walker makes one walk.
type Walker struct {
	config Config
	rt     *rt.Runtime
	region *scratch.Region

	heap    heap
	nodes   []Node
	table   table
	types   []typeInfo
	slots   []slot
	samples []Sample
	watched []uint64
	calls   []callSite
	sharing sharing
	sorter  sorter
	moment  Moment

	ready   queue // objects of known type
	untyped queue // they wait, since a typed pointer to them may yet be found
	large   queue // the contents of large containers
	ranked  queue // the contents of containers that have a rank
	chains  queue // the rest of lists and trees that start near a root
	locals  queue // slots of stacks that hold containers
	guards  queue // the guard's own objects and frames
	unowned queue // other pointers from stacks, and the runtime's own

	helpers, newcomers []uint64 // goroutines that wait for their turn: a library's, and new ones

	nearRoots  bool  // no large container has been entered yet
	guardsTurn bool  // what is the guard's waits no longer
	rank       uint8 // containers of up to this rank are being walked

	batch      [batchSize]item
	pending    []item // the rest of the batch
	prefetched uint64 // keeps the compiler from dropping the loads of prefetch
	frames     [frameBatch]rt.Frame
	frameSites [frameBatch]*callSite

	steps, nextPause, stacks uint64
	lastStale                uint64 // the step at which an item from before a collection was last taken
	dropped, faults          int
}

const (
	batchSize     = 32
	stepsPerPause = 4096
	typeCost      = 16 // the steps that parsing a field or trying a type stands for
	maxFaults     = 4096
)

// An abort is a panic that ends a walk with an error.
type abort struct{ err error }

// New maps a walker's memory. The caller must call Close.
func New(config Config) (*Walker, error) {
	region, err := scratch.Map(scratchSize(config.Extent))
	if err != nil {
		return nil, err
	}
	w := &Walker{config: config, rt: config.Runtime, region: region}
	w.reserve(region, config.Extent)
	w.heap.rt = w.rt
	w.nodes = append(w.nodes, Node{})
	w.types = append(w.types, typeInfo{})
	w.calls = append(w.calls, callSite{})
	w.table.buckets = w.table.buckets[:leastBuckets]
	return w, nil
}

// Close frees the walker's memory.
func (w *Walker) Close() {
	region := w.region
	*w = Walker{} // the collector must not find pointers into memory that it may map later
	region.Unmap()
}

// Run walks the heap, except the stack of its own goroutine, which must have called debug.SetPanicOnFault.
//
// Its roots are the collector's. It has no write barrier, so it misses an object whose only pointer moves to a place
// that it has already read.
//
// What is likely to last claims an object before what is likely to pass: variables, then structs on stacks, then the
// contents of containers, then local containers. After them come those that refer to much and own little: timers, the
// guard, the runtime's own lists and the other words of stacks. Finalizers and cleanups get what nothing else reaches.
func (w *Walker) Run() (result Result, err error) {
	defer func() {
		if r := recover(); r != nil {
			a, ok := r.(abort)
			if !ok {
				panic(r)
			}
			err = a.err
		}
	}()
	w.pause()
	w.nearRoots = true
	w.markNonOwners()
	w.scanVariables(false)
	w.scanStacks()
	w.nearRoots = false
	w.drainContainers()
	w.finish(&w.locals)
	w.scanTimers()
	w.guardsTurn = true
	w.finish(&w.guards)
	w.scanGoroutines()
	w.scanProcessors()
	w.scanVariables(true)
	w.finish(&w.unowned)
	w.scanSpecials()
	w.finish(&w.unowned)
	w.sumSizes()
	return Result{
		Nodes: w.nodes, Samples: w.samples, Watched: w.watched, Shared: w.sharing.counts,
		Dropped: w.dropped, Faults: w.faults, Stacks: w.stacks, Moment: w.moment,
	}, nil
}

// spend must be called by every loop whose bound was read from memory.
func (w *Walker) spend(steps uint64) {
	if w.steps += steps; w.steps >= w.nextPause {
		w.pause()
	}
}

func (w *Walker) pause() {
	if w.steps > w.config.Extent.stepBudget() {
		panic(abort{errors.New("the walk took more steps than the heap has bytes")})
	}
	collections, err := w.config.Pause()
	if err = cmp.Or(err, w.stayWithinGrant()); err != nil {
		panic(abort{err})
	}
	w.rt.Expire()
	w.heap.setCycle(collections)
	if w.nextPause = w.steps + stepsPerPause; w.rt.Batches() {
		w.nextPause = w.steps + stepsPerPause/4 // its steps take longer, and its copies of memory grow old meanwhile
	}
}

// try runs f, and reports whether it ended without a fault.
func (w *Walker) try(f func()) bool {
	if rt.Try(f) {
		return true
	}
	if w.faults++; w.faults > maxFaults {
		panic(abort{errors.New("too many loads faulted")})
	}
	return false
}

// claim marks an object and charges it to a node.
func (w *Walker) claim(o *object, node NodeID) {
	w.heap.mark(o)
	n := &w.nodes[node]
	if n.Size += o.Size; n.Rank != 0 {
		w.sharing.claimed(o.Base, n.Rank)
	}
	if o.maybeSampled() {
		w.noteSample(o, node)
	}
}

// noteSample looks for the record that the heap profile attaches to the span of each object that it samples.
func (w *Walker) noteSample(o *object, node NodeID) {
	if b := w.rt.BucketOf(o.Object); b != 0 && len(w.samples) < cap(w.samples) {
		w.samples = append(w.samples, Sample{b, o.Size, node})
	}
}

// findNew is find for an object that is not yet marked.
func (w *Walker) findNew(addr uint64, o *object) bool {
	return w.heap.find(addr, o) && !w.heap.marked(o)
}
