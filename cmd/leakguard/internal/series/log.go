package series

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// programs are those whose output is read, each with a line that gives it away.
var programs = []struct {
	name string
	line *regexp.Regexp
}{
	{"kubectl top", regexp.MustCompile(`(?m)^[^;|\n]*\S[ \t]+\d+m[ \t]+(\d+%[ \t]+)?[\d.]+[KMGT]i\b[^;|\n]*$`)},
	{"docker stats", regexp.MustCompile(`(?m)^[^;|,\t\n]* MEM USAGE / LIMIT`)},
	{"pidstat", regexp.MustCompile(` PID .* majflt/s +VSZ +RSS `)},
	{"top", regexp.MustCompile(`\bPID .* RES .*COMMAND`)},
	{"ps", regexp.MustCompile(`\bPID (.* )?RSS (.* )?(COMMAND|CMD)`)},
}

// programOf names the program that printed the head, if any.
func programOf(head string) string {
	head = Tidy(head[:min(len(head), chunk)])
	for _, p := range programs {
		if p.line.MatchString(head) {
			return p.name
		}
	}
	return ""
}

var (
	// dockerHeader gives docker's header as many fields as its rows.
	dockerHeader = strings.NewReplacer("CONTAINER ID", "ID", " %", "%", "MEM USAGE", "RSS", " I/O", " / O")
	labelColumns = map[string]string{
		"NAMESPACE": "namespace", "POD": "pod", "NAME": "pod", "CONTAINER": "container",
		"PID": "pid", "COMMAND": "process", "Command": "process", "CMD": "process",
	}
)

// A programLog is the output of a program run in a loop, while it is being read.
type programLog struct {
	*input
	program     string
	header      []string // the latest, without its time
	memory, pid int      // columns; pid may be -1
	labels      []int
	byNames     map[string]*draft

	when  string // the latest time, as written
	now   float64
	round int // counts the times
	seen  map[*draft]int

	skipped, firstSkipped int
}

func (in *input) readLog(from *text, program string) error {
	l := programLog{input: in, program: program, byNames: map[string]*draft{}, seen: map[*draft]int{}, round: 1}
	b := bufio.NewReaderSize(from, chunk)
	for line := 1; ; line++ {
		s, err := b.ReadString('\n')
		if err == nil || errors.Is(err, io.EOF) {
			sampled, bad := l.read(Tidy(s), line)
			if err = cmp.Or(bad, err); sampled {
				from.allow(MaxLine)
			}
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("%s output, line %d: %w", program, line, err)
		}
	}
	// top and pidstat always print summaries.
	if l.skipped > 0 && l.pid < 0 {
		in.note("skipped %s with neither a time nor a sample, first line %d", plural(l.skipped, "line"), l.firstSkipped)
	}
	return nil
}

func (l *programLog) read(s string, line int) (sampled bool, err error) {
	fields := strings.Fields(s)
	if l.header == nil && l.program == "kubectl top" {
		l.supplyHeader(fields)
	}
	if l.header != nil && len(fields) >= len(l.header) {
		when, row := l.cutTime(fields, len(fields)-len(l.header))
		if v, ok := l.memoryIn(row); ok {
			return true, cmp.Or(l.tick(when), l.sample(row, v))
		}
	}
	header := fields
	if l.program == "docker stats" {
		header = strings.Fields(dockerHeader.Replace(s))
	}
	if start := slices.IndexFunc(header, func(f string) bool { return labelColumns[f] != "" || among(f, "ID UID USER") }); start >= 0 {
		when := strings.Join(header[:start], " ")
		if l.setHeader(header[start:]); looksLikeTime(when) {
			return false, l.tick(when)
		} else if strings.HasSuffix(when, ":") { // pidstat's "Average:"
			l.header = nil
		}
		return false, nil
	}
	when := strings.Trim(s, "-=#*[]: ")
	if rest, ok := strings.CutPrefix(s, "top - "); ok {
		when, _, _ = strings.Cut(rest, " ")
	} else if i := strings.LastIndex(when, ": "); i >= 0 && !looksLikeTime(when) { // "Time: ..."
		when = when[i+2:]
	}
	if looksLikeTime(when) {
		return false, l.tick(when)
	}
	if !isDecoration(s) {
		l.skipped, l.firstSkipped = l.skipped+1, cmp.Or(l.firstSkipped, line)
	}
	return false, nil
}

func (l *programLog) setHeader(header []string) {
	l.header, l.pid, l.labels = header, slices.Index(header, "PID"), nil
	l.memory = slices.IndexFunc(header, func(f string) bool { return among(f, "MEMORY(bytes) RES RSS") })
	for i, f := range header {
		if labelColumns[f] != "" {
			l.labels = append(l.labels, i)
		}
	}
	if l.memory < 0 {
		l.header = nil
	}
}

// supplyHeader stands in for the header that kubectl top --no-headers leaves out.
func (l *programLog) supplyHeader(fields []string) {
	cpu := slices.IndexFunc(fields, func(f string) bool { return f != "m" && strings.TrimLeft(f, "0123456789") == "m" })
	if cpu < 1 || cpu+1 == len(fields) {
		return
	}
	_, names := l.cutTime(fields[:cpu], cpu-1)
	header := map[int]string{1: "NAME", 2: "NAMESPACE NAME", 3: "NAMESPACE POD NAME"}[len(names)]
	if strings.HasSuffix(fields[cpu+1], "%") { // top nodes
		header += " CPU%"
	}
	if len(names) <= 3 {
		l.setHeader(strings.Fields(header + " CPU MEMORY(bytes)"))
	}
}

// cutTime takes off the longest time, of at most some fields, that begins a row.
func (l *programLog) cutTime(fields []string, most int) (when string, row []string) {
	const longest = 7
	for n := min(most, longest); n > 0; n-- {
		if when = strings.Trim(strings.Join(fields[:n], " "), ":,[]"); when == l.when || looksLikeTime(when) {
			return when, fields[n:]
		}
	}
	return "", fields
}

// memoryIn reads a row's memory in bytes. Programs that list processes count in KiB.
func (l *programLog) memoryIn(row []string) (float64, bool) {
	cell := row[l.memory]
	if l.pid < 0 {
		n, ok := parseNumber(cell)
		return n.Value * n.Unit.Scale(true), ok && n.Unit.Bytes
	}
	if !isDigit(cell[len(cell)-1]) {
		cell += "i" // top's 1.2g
	}
	n, ok := parseNumber(cell)
	return n.Value * cmp.Or(n.Unit, l.unit, unit{Power: 1, Binary: true}).Scale(false), ok && strings.Trim(row[l.pid], "0123456789") == ""
}

func (l *programLog) tick(when string) (err error) {
	if when == "" {
		return nil
	}
	if when != l.when {
		if st, ok := parseStamp(when); ok && !st.hasDate() && l.when != "" && l.clock.kind != timeOfDay {
			return nil // the program's own time of day, after that of date(1)
		}
		if l.now, err = l.clock.parse(when); err != nil {
			return fmt.Errorf("%s %w", quote(when), err)
		}
	}
	l.when, l.round = when, l.round+1
	return nil
}

func (l *programLog) sample(row []string, memory float64) error {
	key := ""
	for _, i := range l.labels {
		key += row[i] + " "
	}
	d, known := l.byNames[key]
	if !known {
		labels := map[string]string{}
		for _, i := range l.labels {
			label := labelColumns[l.header[i]]
			if l.header[i] == "NAME" && (l.program == "docker stats" || slices.Contains(l.header, "POD")) {
				label = "container"
			}
			labels[label] = strings.Clone(row[i])
		}
		var err error
		if d, err = l.open("memory", labels, hintOf("memory (bytes)")); err != nil {
			return err
		}
		l.byNames[key] = d
	}
	switch {
	case d == nil, memory == 0 && l.pid >= 0: // or a kernel thread
		return nil
	case l.when == "" && l.opts.Step == 0 && l.skipped > 0:
		return fmt.Errorf("a sample before any time, as line %d cannot be read as one; log date -u +%%FT%%TZ, or give the time between calls with --step", l.firstSkipped)
	case l.when == "" && l.opts.Step == 0:
		return fmt.Errorf("%s prints no times; run date before each call, or give the time between calls with --step", l.program)
	case l.seen[d] == l.round && l.when != "":
		return fmt.Errorf("%s comes twice under one time; the line with its time is missing or cannot be read", quote(strings.TrimSpace(key)))
	case l.seen[d] == l.round:
		l.now, l.round = l.now+l.opts.Step.Seconds(), l.round+1
	}
	l.seen[d] = l.round
	return l.add(d, l.now, memory)
}
