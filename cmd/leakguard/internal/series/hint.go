package series

import (
	"regexp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/quantity"
)

// vocabulary lists the words that name each resource, the most
// specific first. A word may have lost its accented letters to [Tidy].
var vocabulary = []struct {
	resource model.Resource
	words    string
}{
	{model.Offheap, "offheap nonheap"},
	{model.Heap, "heap heapalloc heapinuse alloc"},
	{model.Goroutines, "goroutines goroutine"},
	{model.FDs, "fds fd descriptors descriptor filedescriptors openfiles openfds handles handlecount"},
	{model.Threads, "threads thread nlwp"},
	{model.PIDs, "pids processes"},
	{model.Memory, "memory mem memstats memusage memused memperc pmem rss vmrss pss uss wss workingset resident ram swap anon privatebytes " +
		"speicher arbeitsspeicher mémoire memoire mmoire memoria memória memria geheugen память 内存 メモリ"},
}

// Words that say what kind of number a name stands for.
const (
	// These are no level, even beside a resource's name.
	notLevelWords = "score scores zscore anomaly counter cumulative totalalloc totalallocated mallocs frees lookups faults failures failcnt pgfault pgmajfault minflt majflt " +
		"refault oom evictions swapin swapout secondscount bytescount"
	// As a name's last word, these count what has happened to a resource, as in threads_created.
	eventEndings = "created started spawned closed freed allocations collections cycles runs ins outs"
	idWords      = "id uid uuid gid ppid tid itemid hostid userid jobid runid taskid nodeid podid containerid inode port checksum hash serial"
	// These are no level, unless a resource or something countable is named too.
	flowWords = "net network io netio blockio blkio blk block rx tx read reads write writes written sent received recv receive transmit transmitted " +
		"uploaded downloaded packets syscall errors restarts processed numgc gccount seq sequence iteration " +
		"requests hits misses views switches transferred traffic ingress egress " +
		"time timestamp ts date epoch uptime elapsed created started updated lastseen"
	flowEndings = "in out up down sum bucket no nr number"
	// These are levels that cannot leak, even if they are about a resource.
	otherWords = "cpu rate latency duration seconds network disk fs filesystem volume logsize filesize vsz vms virt virtual " +
		"limit limits request requests max peak capacity quota idle released bandwidth throughput " +
		"forecast predicted expected baseline threshold delta diff"
	// These are the room that is left, and with memory, what the kernel takes back when it needs room.
	freeWords  = "free available avail memfree memavailable"
	cacheWords = "buffers buff cached pagecache memorycache inactivefile activefile reclaimable sreclaimable"
	// With a unit of bytes and no resource, these are of data that is stored or moved.
	dataWords  = "upload download payload response wal log logs file files storage dbsize"
	countWords = "count num objects entries items keys rows length depth queue backlog pending buffer buffers sockets connections conns sessions watches active inflight"

	inUseWords   = "usage used inuse current"
	usageWords   = inUseWords + " size value"
	percentWords = "percent percentage pct perc memperc pmem"
	shareWords   = "ratio fraction util utilization utilisation"
)

// A kind is what sort of number a series holds.
type kind int

const (
	level    kind = iota // what is in use now
	share                // a resource as a part of its limit
	other                // a level that cannot leak, such as CPU or a limit
	notLevel             // no level at all: a counter, an id, a score or a time
)

// A hint is what a name says about its series.
type hint struct {
	name     string
	resource model.Resource // or empty
	kind     kind
	unit     unit
	notUse   string // see [Series]
	counted  bool   // it names things, not bytes, however many
	weak     bool   // the name may be a pod's, which has its words by chance
}

var (
	lastBracket = regexp.MustCompile(`[(\[]([^()\[\]]*)[)\]][^(\[]*$`)
	// sarPrefix is the unit in kbmemused.
	sarPrefix   = regexp.MustCompile(`^kb([a-z]{4})`)
	podName     = regexp.MustCompile(`^[a-z0-9./: ]*-[a-z0-9./: -]*$`)
	subtraction = regexp.MustCompile(`\PL-`)
	// selectors are the parts of a query that say nothing about its quantity.
	selectors = regexp.MustCompile(`(?s)\{.*\}|\bmax( by|\()|\b(by|without) ?\([^)]*\)`)
)

func hintOf(name string) hint {
	h := hint{name: name}
	name = strings.TrimSpace(selectors.ReplaceAllString(name, " ") + " " + labelsIn(name)["__name__"])
	w := words(sarPrefix.ReplaceAllString(name, "kb $1"))
	h.resource, h.counted = resourceIn(w), anyAmong(w, countWords)
	// net-in and mem-usage have hyphens too, but begin and end in a measurement's words.
	measures := len(w) > 1 && (resourceIn(w[:1]) != "" || anyAmong(w[:1], flowWords+" "+otherWords)) &&
		endsIn(w, "in out i o free available usage used bytes total rx tx read write sent received "+percentWords)
	h.weak = (podName.MatchString(name) && !measures) || (len(w) == 0 && h.name != "")
	if h.weak && h.resource == "" {
		return h
	}
	u := unitInName(name, w)
	h.unit = u
	// Prometheus ends a counter's name in _total. In mem_total and MemTotal_bytes it is a capacity.
	i := slices.Index(w, "total")
	capacity := i > 0 && resourceIn(w[i-1:i]) != "" && !anyAmong(w[i:], usageWords+" rss inactive active")
	counter := i > 0 && i == len(w)-1 && !capacity && !strings.Contains(name, " ")
	events := len(w) > 1 && (endsIn(w, eventEndings) || slices.Contains(w, "allocs")) && !anyAmong(w, inUseWords+" live active outstanding")
	unplaced := h.resource == "" && !h.counted
	switch {
	case h.weak, anyAmong(w, inUseWords+" total without minus excl"), subtraction.MatchString(name):
	case anyAmong(w, freeWords):
		h.notUse = "is what is free, which falls in a leak; give what is in use, such as the total less this"
	case anyAmong(w, cacheWords) && (h.resource == model.Memory || is(name, "buffers cached buffcache")):
		h.notUse = "is the kernel's cache, which grows until the memory is needed; give a process's resident memory"
	}
	switch {
	case h.weak:
	case counter, anyAmong(w, notLevelWords), endsIn(w, idWords), events, unplaced && anyAmong(w, flowWords), unplaced && len(w) > 1 && endsIn(w, flowEndings):
		h.kind, h.resource = notLevel, ""
	case u.Other, !u.Bytes && anyAmong(w, shareWords):
		h.measureIn(unit{Other: true, Percent: u.Percent}, u.Percent || !u.Other)
	case capacity, h.notUse != "", anyAmong(w, otherWords), unplaced && u.Bytes && anyAmong(w, dataWords):
		h.kind = other
	}
	if inBytes(h.resource) && !u.Bytes && anyAmong(w, "objects entries items count") {
		h.resource = ""
	}
	return h
}

// measureIn takes in a unit that is neither bytes nor a count, and may be a part of a whole.
func (h *hint) measureIn(u unit, part bool) {
	switch {
	case h.kind == notLevel, h.kind == share && part:
	case part && h.resource != "" && h.notUse == "" && !anyAmong(words(h.name), "cpu request requests pressure growth change hit fragmentation"):
		h.kind = share
	default:
		h.kind = other
	}
	h.unit, h.resource = u, ""
}

func resourceIn(words []string) model.Resource {
	for _, v := range vocabulary {
		if anyAmong(words, v.words) {
			return v.resource
		}
	}
	return ""
}

// metricHint reads a metric's name, or else the query that it came from.
func metricHint(name, query string) hint {
	if name != "" {
		h := hintOf(name)
		// A metric named in Prometheus's way says so if it is in bytes, unless it is as vague as this.
		h.counted = h.counted || (metricName.MatchString(name) && !anyAmong(words(name), usageWords))
		return h
	}
	h := hintOf(query)
	h.weak = query == ""
	if strings.Contains(query[strings.LastIndex(query, "}")+1:], "*") && h.unit.Bytes {
		h.unit = unit{} // arithmetic may have changed it
	}
	return h
}

// unitInName finds the unit of "Memory (MiB)", "rss_kb" or "heapBytes".
func unitInName(name string, words []string) unit {
	if m := lastBracket.FindStringSubmatch(name); m != nil {
		if u, _ := quantity.ParseUnit(strings.TrimSpace(m[1])); u != (unit{}) {
			return u
		}
	}
	if strings.Contains(name, "%") || anyAmong(words, percentWords) {
		return unit{Other: true, Percent: true}
	}
	for _, w := range slices.Backward(words) {
		// Outside brackets a single letter is no unit, and "go" is not gigaoctets.
		if u, _ := quantity.ParseUnit(w); u.Bytes && len(w) > 1 && !strings.HasSuffix(w, "o") {
			if u.Power == 0 && strings.Contains(name, "/") {
				break // a query that divides bytes by something
			}
			return u
		}
	}
	return unit{}
}
