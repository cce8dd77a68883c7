package mark

// An item is work that waits. Its object is already marked, unless its task says otherwise.
type item struct {
	addr   uint64
	slot   uint64 // where the pointer to addr was
	count  uint32
	layout layoutID
	node   NodeID
	task   task
}

type task uint8

const (
	scanSmall      task = iota // an object of count bytes that holds one value
	scanSmallArray             // an object of count bytes that is full of values
	scanLarge                  // an object with a header
	scanValues                 // count values
	scanWords                  // count words, of which any may be a pointer
	scanMap                    // a map's tables, from number count on
	scanTrie                   // a node of a sync.Map
	identify                   // an unmarked object of unknown type, at position count of node
	readLocal                  // a slot of a stack, at position count of node
)

// A queue is a ring of items that is open at both ends.
type queue struct {
	items      []item
	head, size int
}

func (q *queue) full() bool { return q.size == len(q.items) }

func (q *queue) index(i int) int {
	if i += q.head; i >= len(q.items) {
		i -= len(q.items)
	}
	return i
}

// add appends an item for the caller to fill. The queue must not be full.
func (q *queue) add() *item {
	q.size++
	return &q.items[q.index(q.size-1)]
}

func (q *queue) addFirst(it item) {
	q.head = q.index(len(q.items) - 1)
	q.items[q.head] = it
	q.size++
}

func (q *queue) takeFirst() item {
	it := q.items[q.head]
	q.head = q.index(1)
	if q.size--; q.size == 0 {
		q.head = 0 // so that a short queue touches few pages
	}
	return it
}

// takeBatch fills batch with the oldest items, which gives the shortest paths.
// Once the queue is long it takes the newest, which keeps a wide tree from filling it.
func (q *queue) takeBatch(batch []item) []item {
	batch = batch[:min(len(batch), q.size)]
	from := 0
	if q.size > len(q.items)/4 {
		from = q.size - len(batch)
	}
	n := copy(batch, q.items[q.index(from):])
	copy(batch[n:], q.items)
	if from == 0 {
		q.head = q.index(len(batch))
	}
	if q.size -= len(batch); q.size == 0 {
		q.head = 0
	}
	return batch
}
