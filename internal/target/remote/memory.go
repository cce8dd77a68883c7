package remote

import (
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/heapwalk/scratch"
)

// The kernel's work is in finding each page, and not in copying from it. So a block is just large enough for a
// small object, and many are read in one call.
const (
	blockShift, constantBlockShift = 8, 10
	// constantsPerByte is how much larger the cache of constants is. A walk of Kubernetes reads several MiB of types again and again.
	constantsPerByte = 8
	// maxRuns is the most blocks that one system call reads.
	maxRuns = 256
	// blocksPerPage is the furthest that reading ahead goes: to the end of a page of the heap.
	blocksPerPage = rt.PageSize >> blockShift
)

// A run is the bytes at an address of the process.
type run struct {
	addr uint64
	data []byte
}

// An addressSpace is where a source gets its bytes.
type addressSpace struct {
	// read fills runs, in order, and returns how many bytes it read before one that it could not.
	read func(runs []run) int
	// constants are the code and types. readFile reads those that the executable has as they are mapped,
	// so that the process is not made to load their pages, and reports whether it did.
	constants rt.Range
	readFile  func(run) bool
}

// A cache is direct-mapped. A tag is a block's number, and the epoch in which it was read.
type cache struct {
	shift, epoch uint64
	tags         []uint64
	data         []byte
}

const firstEpoch = 1 << (48 - blockShift) // above the number of any block

// newCache takes a size that is a power of two.
func newCache(region *scratch.Region, size int, shift uint64) cache {
	return cache{shift, firstEpoch, scratch.Take[uint64](region, size>>shift), scratch.Take[byte](region, size)}
}

// slot spreads pages over the cache, since each has its bitmap in its last block.
func (c *cache) slot(block uint64) uint64 {
	return (block + block/blocksPerPage*0x9e3779b97f4a7c15>>40) & uint64(len(c.tags)-1)
}

func (c *cache) has(block uint64) bool { return c.tags[c.slot(block)] == block|c.epoch }

func (c *cache) run(block uint64) run {
	return run{block << c.shift, c.data[c.slot(block)<<c.shift:][:1<<c.shift]}
}

// A source is an [rt.Source] for one goroutine. Its caches are outside the heap, and exist from the first load until release.
type source struct {
	space *addressSpace
	size  int // of the cache of what changes

	region             *scratch.Region
	changing, constant cache
	// wanted are the blocks to read along with the next that is missed.
	wanted []uint64
	runs   []run
	// streams are where the latest reads ended, and how many blocks each had.
	streams [4]struct{ end, length uint64 }
	oldest  int
	joined  [8]byte
}

// release frees the caches. Its memory must have been expired.
func (s *source) release() {
	if s.region != nil {
		s.region.Unmap()
	}
	*s = source{space: s.space, size: s.size}
}

func (s *source) reserve() (ok bool) {
	take := func(region *scratch.Region) {
		s.changing, s.constant = newCache(region, s.size, blockShift), newCache(region, constantsPerByte*s.size, constantBlockShift)
	}
	var counter scratch.Region
	take(&counter)
	region, err := scratch.Map(counter.Used())
	if err == nil {
		s.region = region
		take(region)
	}
	return err == nil
}

// Expire implements [rt.Source].
func (s *source) Expire() {
	if s.changing.epoch += firstEpoch; s.changing.epoch == 0 {
		s.changing.epoch = firstEpoch
		clear(s.changing.tags)
	}
}

// Window implements [rt.Source].
func (s *source) Window(addr, size uint64) (start uint64, data []byte) {
	if addr>>48 != 0 || (s.region == nil && !s.reserve()) {
		return 0, nil
	}
	var r run
	if first := addr &^ (1<<constantBlockShift - 1); first >= s.space.constants.Start && first+1<<constantBlockShift <= s.space.constants.End {
		r = s.constantBlock(addr >> constantBlockShift)
	} else if block := addr >> blockShift; s.changing.has(block) || s.fetch(block) {
		r = s.changing.run(block)
	}
	if r.data == nil || addr+size <= r.addr+uint64(len(r.data)) {
		return r.addr, r.data
	}
	// The bytes lie across two blocks.
	var joined [8]byte
	n := copy(joined[:], r.data[addr-r.addr:])
	if _, rest := s.Window(addr+uint64(n), 1); rest != nil {
		copy(joined[n:], rest)
		s.joined = joined
		return addr, s.joined[:]
	}
	return 0, nil
}

func (s *source) constantBlock(block uint64) run {
	c := &s.constant
	r := c.run(block)
	if !c.has(block) {
		c.tags[c.slot(block)], s.runs = 0, append(s.runs[:0], r)
		if !s.space.readFile(r) && s.space.read(s.runs) < len(r.data) {
			return run{}
		}
		c.tags[c.slot(block)] = block | c.epoch
	}
	return r
}

// Want notes that some bytes will soon be loaded.
func (s *source) Want(addr, size uint64) {
	for block := addr >> blockShift; block <= (addr+size-1)>>blockShift && len(s.wanted) < maxRuns-blocksPerPage && addr>>48 == 0; block++ {
		s.wanted = append(s.wanted, block)
	}
}

// readAhead returns how many blocks to read from one. That doubles while loads go on where an earlier read ended.
func (s *source) readAhead(block uint64) (length uint64) {
	i, length := s.oldest, 1
	for j, stream := range s.streams {
		if stream.end == block {
			i, length = j, min(2*stream.length, blocksPerPage)
		}
	}
	if length == 1 {
		s.oldest = (i + 1) % len(s.streams)
	}
	count := min(length, blocksPerPage-block%blocksPerPage)
	s.streams[i].end, s.streams[i].length = block+count, length
	return count
}

// fetch reads a block, those ahead of it and those that are wanted, and reports whether it got the first.
func (s *source) fetch(block uint64) bool {
	c := &s.changing
	s.runs = s.runs[:0]
	add := func(b uint64) {
		if !c.has(b) && (b == block || c.slot(b) != c.slot(block)) {
			c.tags[c.slot(b)], s.runs = b|c.epoch, append(s.runs, c.run(b))
		}
	}
	for i := range s.readAhead(block) {
		add(block + i)
	}
	slices.Sort(s.wanted)
	for _, b := range s.wanted {
		add(b)
	}
	s.wanted = s.wanted[:0]
	for _, missed := range s.runs[s.space.read(s.runs)>>blockShift:] {
		c.tags[c.slot(missed.addr>>blockShift)] = 0
	}
	return c.has(block)
}
