package series

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// A topRow is a line of "kubectl top", such as "shop widget-v2 9m 195Mi".
type topRow struct {
	before []string // the names, perhaps after a time
	memory number
}

func parseTopRow(fields []string) (topRow, bool) {
	for i := 1; i+1 < len(fields); i++ {
		cores, isMilli := strings.CutSuffix(fields[i], "m")
		if _, ok := quantity.ParseDigits(cores); !ok || !isMilli {
			continue
		}
		at := i + 1
		if strings.HasSuffix(fields[at], "%") && at+1 < len(fields) { // top nodes
			at++
		}
		if n, ok := quantity.ParseNumber(fields[at]); ok && n.Unit.Binary {
			return topRow{fields[:i], n}, true
		}
	}
	return topRow{}, false
}

// isTop reports whether the head has rows of "kubectl top".
func isTop(head string) bool {
	n := 0
	for line := range strings.Lines(head) {
		n++
		if n > searchRows {
			break
		}
		if _, ok := parseTopRow(strings.Fields(Tidy(line))); ok && !strings.ContainsAny(line, ";|") && !strings.Contains(line, "m,") {
			return true
		}
	}
	return false
}

// A topLog is the output of "kubectl top" run in a loop, while it is being read.
type topLog struct {
	*input
	labels  []string // from the latest header
	byNames map[string]*draft
	seen    map[*draft]bool // since the latest time
	now     float64
	timed   bool

	skipped, firstSkipped int
}

func (in *input) readTop(from *text) error {
	l := topLog{input: in, byNames: map[string]*draft{}, seen: map[*draft]bool{}}
	b := bufio.NewReaderSize(from, chunk)
	for line, idle := 1, 0; ; line++ {
		from.allow(MaxLine)
		s, readErr := b.ReadString('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("line %d: %w", line, readErr)
		}
		sampled, err := l.read(Tidy(s), line)
		switch {
		case err != nil:
			return fmt.Errorf("line %d: %w", line, err)
		case readErr != nil:
			if l.skipped > 0 {
				in.note("skipped %s with neither a time nor a sample, first line %d", plural(l.skipped, "line"), l.firstSkipped)
			}
			return nil
		case sampled:
			idle = line
		case line-idle > maxIdleLines:
			return fmt.Errorf("line %d: %w", line, errIdle)
		}
	}
}

func (l *topLog) read(s string, line int) (sampled bool, err error) {
	fields := strings.Fields(s)
	if r, ok := parseTopRow(fields); ok {
		return true, l.sample(r)
	}
	if end := slices.Index(fields, "CPU(cores)"); end > 0 {
		start := max(slices.IndexFunc(fields[:end], func(f string) bool { return among(f, "NAMESPACE POD NAME") }), 0)
		l.labels = topLabels(fields[start:end])
		return false, l.tick(strings.Join(fields[:start], " "))
	}
	when := strings.Trim(s, "-=#*[]: ")
	if i := strings.LastIndex(when, ": "); i >= 0 && !looksLikeTime(when) { // "Time: ..."
		when = when[i+2:]
	}
	if looksLikeTime(when) {
		return false, l.tick(when)
	}
	if !isDecoration(s) {
		l.skipped++
		if l.skipped == 1 {
			l.firstSkipped = line
		}
	}
	return false, nil
}

func looksLikeTime(s string) bool {
	_, ok := anyStamp(s)
	return ok || isTimeLike(s)
}

func topLabels(header []string) (labels []string) {
	for _, h := range header {
		switch {
		case h != "NAME":
			labels = append(labels, strings.ToLower(h))
		case slices.Contains(header, "POD"):
			labels = append(labels, "container")
		default:
			labels = append(labels, "pod")
		}
	}
	return labels
}

func (l *topLog) tick(when string) (err error) {
	if when == "" {
		return nil
	}
	if l.now, err = l.clock.parse(when); err != nil {
		return fmt.Errorf("%s %w", quote(when), err)
	}
	l.timed = true
	clear(l.seen)
	return nil
}

func (l *topLog) sample(r topRow) error {
	// The longest start of the line that is a time, is one.
	const mostTimeFields = 7
	names := r.before
	for n := min(len(names)-max(len(l.labels), 1), mostTimeFields); n > 0; n-- {
		if when := strings.TrimRight(strings.Join(names[:n], " "), ":,"); looksLikeTime(when) {
			if err := l.tick(when); err != nil {
				return err
			}
			names = names[n:]
			break
		}
	}
	d, err := l.draftOf(names)
	switch {
	case d == nil:
		return err
	case !l.timed && l.opts.Step == 0 && l.skipped > 0:
		return fmt.Errorf("a sample before any time, as line %d cannot be read as one; log date -u +%%FT%%TZ, or give the time between calls with --step", l.firstSkipped)
	case !l.timed && l.opts.Step == 0:
		return errors.New("kubectl top prints no times; run date before each call, or give the time between calls with --step")
	case l.seen[d] && l.timed:
		return fmt.Errorf("%s comes twice under one time; the line with its time is missing or cannot be read", quote(strings.Join(names, " ")))
	case l.seen[d]:
		l.now += l.opts.Step.Seconds()
		clear(l.seen)
	}
	l.seen[d] = true
	return l.add(d, l.now, r.memory.Value*l.scale(r.memory.Unit))
}

func (l *topLog) draftOf(names []string) (*draft, error) {
	key := strings.Join(names, " ")
	if d, ok := l.byNames[key]; ok {
		return d, nil
	}
	kinds := l.labels
	if len(kinds) != len(names) {
		usual := [][]string{{"pod"}, {"namespace", "pod"}, {"namespace", "pod", "container"}}
		if len(names) > len(usual) {
			return nil, fmt.Errorf("%s is neither a pod's name nor a time and a name", quote(key))
		}
		kinds = usual[len(names)-1]
	}
	labels := map[string]string{}
	for i, kind := range kinds {
		labels[kind] = strings.Clone(names[i])
	}
	d, err := l.open("memory", labels, hintOf("memory (bytes)"))
	if len(l.byNames) < 2*l.maxSeries {
		l.byNames[strings.Clone(key)] = d
	}
	return d, err
}
