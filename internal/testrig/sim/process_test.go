package sim

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/sample"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// outsideHeap is the runtime's other memory, and the kernel's.
	outsideHeap = 6 * mib
	// forcedCollection is the seconds after which the runtime collects at the latest.
	forcedCollection = 120
)

// A process is a model of a Go program's memory, at the default GOGC.
type process struct {
	procstat.Runtime
	limit float64
	// trigger is the share of the way to its goal at which a collection ends.
	trigger float64
	// reachable is the live heap now, objects adds the garbage, and resident the free pages.
	reachable, objects, resident float64
	// retained is what the scavenger leaves resident.
	retained       float64
	now, collected float64
	peak           float64
	// unlucky, if set, has each step of the slice come with up to that much garbage, and start a collection, as it may by chance.
	unlucky float64
	// floating is the most garbage that a collection takes for live, as a share of the heap.
	floating float64
	random   gen
	// length and capacity are those of its one large slice.
	length, capacity float64
}

func newProcess(limit, trigger, floating float64) *process {
	return &process{Runtime: procstat.Runtime{GOGC: 100, HeapGoal: 4 * mib}, limit: limit, trigger: trigger, floating: floating, random: newGen(1, "", int(limit*trigger))}
}

// allocate makes small objects, of which some are kept.
func (p *process) allocate(bytes, kept float64) {
	for left := bytes; left > 0; {
		piece := min(left, max(1, p.start()-p.objects))
		left, p.reachable = left-piece, p.reachable+kept*piece/bytes
		p.add(piece)
	}
}

// start is the size of the heap at which it is collected.
func (p *process) start() float64 {
	return float64(p.LiveHeap) + p.trigger*float64(p.HeapGoal-p.LiveHeap)
}

func (p *process) add(bytes float64) {
	p.Allocated, p.objects = p.Allocated+uint64(bytes), p.objects+bytes
	p.resident = max(p.resident, p.objects)
	if p.peak = max(p.peak, p.used()); p.objects >= p.start() {
		p.collect()
	}
}

// appendTo grows the slice as append does. A collection that the copy starts finds both arrays live.
func (p *process) appendTo(bytes float64) {
	for p.length += bytes; p.length > p.capacity; {
		old := p.capacity
		if p.unlucky > 0 {
			p.allocate(min(p.unlucky-(p.objects-p.reachable), p.start()-p.objects-1), 0)
		}
		p.capacity = max(64<<10, 1.25*old)
		p.LargeAllocated, p.LargeAllocations = p.LargeAllocated+uint64(p.capacity), p.LargeAllocations+1
		p.reachable, p.resident = p.reachable+p.capacity, p.capacity+min(p.resident, p.objects+0.1*float64(p.HeapGoal))
		if p.add(p.capacity); p.unlucky > 0 {
			p.collect()
		}
		p.reachable -= old
	}
}

func (p *process) collect() {
	p.retained, p.objects, p.collected = 1.1*p.objects, min(p.objects, p.reachable*(1+p.random.between(0, p.floating))), p.now
	p.LiveHeap, p.HeapGoal, p.GCCycles = uint64(p.objects), uint64(max(4*mib, 2*p.objects)), p.GCCycles+1
}

// tick ends a second.
func (p *process) tick() {
	if p.now++; p.now-p.collected >= forcedCollection {
		p.collect()
	}
	p.resident -= max(0, p.resident-max(p.retained, p.objects)) / minute
}

func (p *process) used() float64 { return p.resident + outsideHeap }

func (p *process) read() (procstat.Runtime, sample.Usage) {
	p.HeapObjects, p.HeapFree, p.Mapped = uint64(p.objects), uint64(max(0, p.resident-p.objects)), uint64(p.used()-mib)
	return p.Runtime, sample.Usage{Used: p.used(), Limit: p.limit, Offheap: model.OffheapParts{Kernel: mib}}
}

// A filling adds to a process what takes its content from one size to another.
type filling func(p *process, from, to float64)

func fillCache(p *process, from, to float64) { p.allocate(to-from, to-from) }

func fillSlice(p *process, from, to float64) { p.appendTo(to - from) }

// fillInformer decodes each object, and replaces the stored ones about once an hour.
func fillInformer(p *process, from, to float64) { p.allocate(3*(to-from+p.reachable/hour), to-from) }

// fillMap has tables that each split in two at a slightly different time, whenever the content has doubled.
func fillMap(first float64) filling {
	const spread = 0.033 // of a table of 896 entries
	size := func(content float64) (bytes float64) {
		for at := first; at < 2*content; at *= 2 {
			bytes += at * math.Erfc((1-content/at)/spread/math.Sqrt2) / 2
		}
		return bytes
	}
	return func(p *process, from, to float64) {
		gained := size(to) - size(from)
		p.allocate(2*gained, gained)
	}
}
