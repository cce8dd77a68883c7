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

	// Ranks gives containers, by their Place or Path, a rank from 1 up. They are walked after the rest, in that
	// order, so that each is charged only what nothing before it retains.
	Ranks map[uint64]uint8

	// Watch, if set, chooses the fields whose pointers are wanted, whoever claims what they point to.
	Watch func(rt.Leaf) bool

	// Skip is the address of an object to keep out of.
	Skip uint64

	// Granted is how much of its mapping the walk may write. Ask is for more, and its error ends the walk.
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
	// Watched are the addresses in the fields that Config.Watch chose.
	Watched []uint64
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

	ready   queue // objects of known type
	untyped queue // they wait, since a typed pointer to them may yet be found
	large   queue // the contents of large containers
	ranked  queue // the contents of containers that have a rank
	chains  queue // the rest of lists and trees that start near a root
	locals  queue // slots of stacks that hold containers
	unowned queue // other pointers from stacks, and the runtime's own

	nearRoots bool  // no large container has been entered yet
	rank      uint8 // containers of up to this rank are being walked

	batch      [batchSize]item
	pending    []item // the rest of the batch
	prefetched uint64 // keeps the compiler from dropping the loads of prefetch
	frames     [frameBatch]rt.Frame

	steps, nextPause         uint64
	dropped, faults, lookups int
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
// Its roots are the collector's, but for finalizers and cleanups. It has no write barrier, so it misses an object
// whose only pointer moves to a place that it has already read.
//
// What is likely to last claims an object before what is likely to pass: variables, then structs on stacks, then the
// contents of containers, then local containers, and last any other word of a stack.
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
	w.scanVariables()
	w.scanStacks()
	w.nearRoots = false
	w.drainContainers()
	w.drainQueue(&w.locals)
	w.drainContainers()
	w.scanGoroutines()
	for w.unowned.size > 0 {
		w.drainQueue(&w.unowned)
		w.drainContainers()
	}
	w.sumSizes()
	return Result{w.nodes, w.samples, w.dropped, w.faults, w.watched}, nil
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
	w.nextPause = w.steps + stepsPerPause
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
	w.nodes[node].Size += o.Size
	if o.flags&pageHasSpecials != 0 {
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
