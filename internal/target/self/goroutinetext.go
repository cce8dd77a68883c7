package self

import (
	"bytes"
	"context"
	"fmt"
	"runtime/metrics"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/allowance"
)

// What the runtime allocates for the profile as text, which is its cheapest form. TestPrices holds these to the runtime.
const (
	// It holds a copy of each goroutine's stack, and makes a string of it for a moment.
	goroutineHeap, frameHeap, frameGarbage = 48, 10, 42
	// Each distinct stack and set of labels is a record, which is printed with its functions' names.
	recordHeap, recordFrameHeap, recordGarbage, recordFrameGarbage = 160, 12, 300, 80
	// A goroutine's labels are printed to tell the records apart.
	labelGarbage = 200
	// Before a census, the frames are estimated from the size of the stacks.
	usualFrame, smallestFrame, fewestFrames = 96, 24, 4
	// unusedStack is the part of a stack that the runtime keeps free.
	unusedStack = 700
)

// A profileSize is what a profile had in it.
type profileSize struct {
	goroutines, frames float64
	// labelled counts the goroutines with labels, and labelledRecords their records. Other stacks repeat as goroutines multiply.
	labelled, labelledRecords float64
}

func (s profileSize) cost() (heap, garbage float64) {
	depth := s.frames / max(s.goroutines, 1)
	return s.goroutines*goroutineHeap + s.frames*frameHeap + s.labelledRecords*(recordHeap+depth*recordFrameHeap),
		s.frames*frameGarbage + s.labelled*labelGarbage + s.labelledRecords*(recordGarbage+depth*recordFrameGarbage)
}

// price is that of a profile of n goroutines. Those that came since this one
// are likely to be like the rest. At worst their frames are small, and each has a label of its own.
func (s profileSize) price(n float64) (p allowance.Price) {
	depth := func(stack, frame float64) float64 { return min(max(stack/frame, fewestFrames), maxFrames) }
	sizes := []metrics.Sample{{Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(sizes)
	full, scanned := float64(smallestFrame*maxFrames), float64(usualFrame*maxFrames)
	if sizes[0].Value.Kind() == metrics.KindUint64 && sizes[1].Value.Kind() == metrics.KindUint64 {
		full, scanned = float64(sizes[0].Value.Uint64())/n-unusedStack, float64(sizes[1].Value.Uint64())/n
	}
	p.Heap, p.Garbage = profileSize{goroutines: n, frames: n * depth(max(scanned, full/2), usualFrame)}.cost()
	known := min(s.goroutines, n)
	if known > 0 {
		heap, garbage := s.cost()
		p.Heap, p.Garbage = heap*n/s.goroutines, garbage*n/s.goroutines
	}
	gained := n - known
	heap, garbage := profileSize{gained, gained * depth(max(scanned, full/2), smallestFrame), gained, gained}.cost()
	p.WorstHeap, p.WorstGarbage = p.Heap*known/n+heap, p.Garbage*known/n+garbage
	return p
}

func (c *goroutineProfiler) readProfile(ctx context.Context) (*table, error) {
	var (
		t     = newTable()
		size  profileSize
		pcs   []uintptr
		count int
	)
	// A record's labels are on the line after its stack.
	err := scanProfile("goroutine", func(line []byte) (err error) {
		if count > 0 {
			var keys []string
			if list, ok := bytes.CutPrefix(line, []byte("# labels: ")); ok {
				keys = labelKeys(string(list))
				size.labelled, size.labelledRecords = size.labelled+float64(count), size.labelledRecords+1
			}
			size.frames += float64(count * len(pcs))
			t.add(pcs, keys, count)
			count = 0
		}
		var figures string
		var ok bool
		if figures, pcs, ok = splitRecord(line, pcs); !ok {
			return nil
		}
		if count, err = strconv.Atoi(figures); err != nil {
			return fmt.Errorf("unknown goroutine profile format: %w", err)
		}
		return ctx.Err()
	})
	if err == nil {
		size.goroutines = float64(t.total)
		c.profile = size
	}
	return t, err
}

// labelKeys turns {"a":"b", "c":"d"} into a and c.
func labelKeys(list string) (keys []string) {
	for rest := strings.TrimPrefix(list, "{"); ; {
		key, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return keys
		}
		keys, rest = append(keys, key[1:len(key)-1]), strings.TrimPrefix(rest[len(key):], ":")
		value, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return keys
		}
		rest = strings.TrimPrefix(rest[len(value):], ", ")
	}
}
